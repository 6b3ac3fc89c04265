"""A muse's home page: its text, look and guestbook."""
