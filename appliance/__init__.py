"""MuseSpace in one executable. docs/architecture.md is the map."""

import sys

__version__ = "0.1.0"


def own_command() -> list[str]:
    """What runs this program again. `-P` keeps a folder named `appliance` in the working directory out of it."""
    return [sys.executable] if getattr(sys, "frozen", False) else [sys.executable, "-P", "-m", "appliance"]
