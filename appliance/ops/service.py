"""The installed service. Its unit file is the only record, so one that was made by hand is found too."""

import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from appliance.config.datadir import DataDir
from appliance.config.installed import STATE
from appliance.ops import program

NAME = "musespace"
UNIT = Path(f"/etc/systemd/system/{NAME}.service")
EXECUTABLE = Path("/usr/local/bin/appliance")
CACHE = Path(f"/var/cache/{NAME}")


@dataclass(frozen=True)
class Service:
    user: str
    data: DataDir

    def owns(self, data: DataDir) -> bool:
        """Its data directory, or another in its state folder, such as one that a restore is about to fill."""
        return data.path == self.data.path or data.path.parent == self.data.path.parent == STATE.resolve()


def installed() -> Service | None:
    """None also if the unit cannot be read, or does not run `serve --data DIR`."""
    with suppress(OSError, ValueError, KeyError, IndexError):
        directives = dict(re.findall(r"^\s*(\w+)\s*=\s*(.*?)\s*$", UNIT.read_text(), re.MULTILINE))
        command = directives["ExecStart"].replace("%%", "%").replace("$$", "$").replace("--data=", "--data ")
        words = shlex.split(command)
        return Service(directives.get("User", "root"), DataDir(Path(words[words.index("--data") + 1])))
    return None


def start_command(data: DataDir) -> str:
    """What an operator types to serve a data directory that has just been restored."""
    service = installed()
    if service and service.data.path == data.path:
        return "sudo appliance install"
    return f"appliance serve --data {shlex.quote(str(data))}"


def is_running() -> bool:
    return program.run("systemctl", "is-active", NAME, check=False) == "active"


def running_environment() -> dict[str, str] | None:
    """The variables that the server was started with, or None if it is stopped or they cannot be read."""
    with suppress(OSError):
        process = program.run("systemctl", "show", "--property=MainPID", "--value", NAME, check=False)
        if process.isdecimal():
            entries = os.fsdecode(Path(f"/proc/{process}/environ").read_bytes()).split("\0")
            return dict(entry.split("=", 1) for entry in entries if "=" in entry)
    return None
