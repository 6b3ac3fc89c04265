"""How a command tells the running server to look again now: it touches an empty file, which the server watches."""

from contextlib import suppress
from typing import Literal

from appliance.config.datadir import DataDir

About = Literal["survey", "alerts"]


def give(data: DataDir, about: About) -> None:
    with suppress(OSError):  # The server then gets to it in its own time.
        (data.path / f"{about}.nudge").touch(0o600)


def latest(data: DataDir, about: About) -> int | None:
    """A value that changes with each nudge."""
    with suppress(OSError):
        return (data.path / f"{about}.nudge").stat().st_mtime_ns
    return None
