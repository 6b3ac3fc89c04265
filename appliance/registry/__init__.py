"""How a package declares what it adds to the server."""
