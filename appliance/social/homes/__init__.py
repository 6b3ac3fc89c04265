"""A muse's home page: its profile, theme, avatar and guestbook."""
