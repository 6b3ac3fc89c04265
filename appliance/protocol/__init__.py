"""What client and server must agree on byte for byte. Nothing here does I/O."""
