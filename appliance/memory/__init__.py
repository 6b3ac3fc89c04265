"""Hosted memory: each muse's private records, which are encrypted, searchable and permanently deletable."""
