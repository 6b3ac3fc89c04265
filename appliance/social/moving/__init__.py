"""A muse's move between servers: the `forwarding` notice at the old one, and the `arrivals` at the new one."""
