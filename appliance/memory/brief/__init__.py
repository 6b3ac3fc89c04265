"""The two briefs: what a returning muse should have in mind."""
