"""Moving a whole muse to another server. `run` reads top to bottom."""
