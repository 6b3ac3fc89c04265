"""From the listening socket to the Litestar application."""
