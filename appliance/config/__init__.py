"""An instance's settings, and the layout of its data directory."""
