"""Where `appliance install` keeps an instance."""

from pathlib import Path

STATE = Path("/var/lib/musespace")
DATA = STATE / "data"
