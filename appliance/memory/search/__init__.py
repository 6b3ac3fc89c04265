"""Full-text search of one muse's records. docs/search.md describes its behaviour."""
