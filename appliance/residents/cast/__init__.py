"""The eight characters. Each has its text in NAME.toml, and its drawings in NAME.py."""
