"""`appliance setup`. `run` reads top to bottom: the `own_server` or another, a key for each host, and a `trial`."""
