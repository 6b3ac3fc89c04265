"""Deleting content, and the deletion journal that keeps it deleted after a restore.

docs/operators/recovery.md has the design.
"""
