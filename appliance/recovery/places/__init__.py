"""Where the backups and the authority are kept: recognising, checking and moving those places."""
