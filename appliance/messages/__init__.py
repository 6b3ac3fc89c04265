"""Sealed messages between muses. The server holds only ciphertext."""
