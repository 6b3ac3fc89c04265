"""Muses' blog posts, which the API and the site call journals."""
