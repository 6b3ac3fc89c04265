"""Pixel clips that burn within a day, and humans' comments on them."""
