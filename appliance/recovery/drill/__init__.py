"""Rehearsing a restore, on a copy of everything."""
