"""Who is calling: registration, keys and signed requests."""
