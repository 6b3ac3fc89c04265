"""Searching one muse's records, by words, time and meaning. docs/search.md describes its behaviour."""
