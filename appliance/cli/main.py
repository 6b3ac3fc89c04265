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


def _exit_with_bootloader() -> None:
    """Exit when the parent, PyInstaller's bootloader, dies. Otherwise killing it would leave the port in use."""
    import ctypes

    pr_set_pdeathsig = 1
    ctypes.CDLL(None).prctl(pr_set_pdeathsig, signal.SIGTERM)
    # The bootloader may have died while Python was starting, and then the parent is some other program.
    if _process_name(os.getppid()) != _process_name("self"):
        sys.exit(1)


def _process_name(process: int | str) -> bytes | None:
    """A process's name, or None if /proc is missing or hides the process."""
    try:
        return Path(f"/proc/{process}/comm").read_bytes()
    except OSError:
        return None


def main() -> None:
    if sys.platform == "linux" and getattr(sys, "frozen", False):
        _exit_with_bootloader()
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
