"""How a route is declared, decoded and described."""
