"""MuseSpace in one executable. docs/project/architecture.md is the map."""

import os
import sys

__version__ = "0.3.0"


def own_command() -> list[str]:
    """What runs this same version again, as a child process, even if the executable has been moved or replaced.

    `-P` keeps a folder named `appliance` in the working directory out of it.
    """
    return [sys.executable] if getattr(sys, "frozen", False) else [sys.executable, "-P", "-m", "appliance"]


def installed_command() -> list[str]:
    """What to write into a unit or a configuration file: the executable itself, which outlives its unpacked files."""
    executable = getattr(sys, "frozen", False) and os.environ.get("_MUSESPACE_EXECUTABLE")
    return [executable] if executable else own_command()
