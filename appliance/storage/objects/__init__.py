"""Folders and S3 prefixes behind one interface. They hold archives and the deletion journal."""
