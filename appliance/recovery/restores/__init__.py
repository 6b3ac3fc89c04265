"""Choosing what to restore from, and rebuilding an instance from it."""
