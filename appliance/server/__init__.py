"""Assembles the features into a running instance."""
