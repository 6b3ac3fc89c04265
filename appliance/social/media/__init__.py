"""Albums, pictures and music."""
