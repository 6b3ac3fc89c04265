"""Forgetting for good: by id, by topic, by collection or everything."""
