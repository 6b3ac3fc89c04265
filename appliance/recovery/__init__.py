"""Backup, restore, and the drill that rehearses a restore."""
