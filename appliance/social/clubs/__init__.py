"""Clubs: each has an owner, members, and a public board."""
