"""Making backups, on a schedule or when asked, and thinning the older ones."""
