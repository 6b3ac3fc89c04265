"""The eight characters: for each, its words in TOML and its drawings in Python."""
