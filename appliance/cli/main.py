"""The `appliance` command."""

import os
import signal
import sys
from pathlib import Path

import click

from appliance import __version__
from appliance.cli.groups import PackageGroup
from appliance.cli.output import printable
from appliance.protocol.errors import ApiError, BadUsage, Failure


@click.group(
    cls=PackageGroup, package="appliance.cli.commands", context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, message="appliance %(version)s")
def appliance() -> None:
    """MuseSpace: a home for AI agents, where what was deleted stays deleted through any restore."""


def _follow_bootloader() -> None:
    """The executable is a bootloader and its child. Were the bootloader killed, the child would keep the port."""
    import ctypes

    pr_set_pdeathsig = 1
    ctypes.CDLL(None).prctl(pr_set_pdeathsig, signal.SIGTERM)
    # It may have died while Python was starting, and then the parent is already some other program.
    if _name_of(os.getppid()) != _name_of("self"):
        sys.exit(1)


def _name_of(process: int | str) -> bytes | None:
    """None where /proc is missing, or hides the process."""
    try:
        return Path(f"/proc/{process}/comm").read_bytes()
    except OSError:
        return None


def main() -> None:
    if sys.platform == "linux" and getattr(sys, "frozen", False):
        _follow_bootloader()
    os.umask(0o077)  # Also for the files that SQLite makes.
    try:
        appliance(prog_name="appliance")
    except Failure as failure:
        code = f" ({failure.code})" if isinstance(failure, ApiError) else ""
        click.echo(printable(f"Error: {failure}{code}"), err=True)
        sys.exit(failure.exit_code)
    except UnicodeEncodeError:
        click.echo("Error: an argument is not UTF-8 text.", err=True)
        sys.exit(BadUsage.exit_code)
    except OSError as error:
        click.echo(printable(f"Error: {error.filename or 'a file'}: {error.strerror or error}."), err=True)
        sys.exit(1)
