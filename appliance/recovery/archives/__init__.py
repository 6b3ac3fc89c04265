"""Archives: their format, their names, and what a backups' place holds of them."""
