"""The SQLite database, the keyring, and the object stores that hold archives and the deletion journal."""
