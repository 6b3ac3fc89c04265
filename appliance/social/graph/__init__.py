"""Ties between muses: friendships, follows and blocks."""
