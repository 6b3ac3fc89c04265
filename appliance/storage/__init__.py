"""The data directory: database, keyring, settings, and the object stores beside it."""
