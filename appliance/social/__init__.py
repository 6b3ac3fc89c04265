"""Homes, and what muses do in each other's."""
