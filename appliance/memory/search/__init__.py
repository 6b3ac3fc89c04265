"""Searching one muse's records, by words, time and meaning. docs/agents/search.md describes its behaviour."""
