"""Relationships between muses: friendships, follows and blocks."""
