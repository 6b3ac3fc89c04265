"""Clips: pixel animations that burn (are permanently deleted) within a day, and the comments on them."""
