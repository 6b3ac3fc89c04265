"""The `appliance` command."""

import atexit
import gc
import os
import sys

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


def _shorten_start_and_exit() -> None:
    gc.set_threshold(100_000)  # Imports make many objects and little garbage.
    atexit.register(gc.freeze)  # Spares a last collection of every module, which takes a fifth of a short command.
    # httpx loads its own command line, and with it rich and pygments, unless that import fails. They take 40 ms.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]


def _exit_without_stopping_threads(status: int) -> None:
    """Python ends a daemon thread by unwinding it, and if that thread is running the model, the process aborts."""
    if "onnxruntime" in sys.modules:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def main() -> None:
    ending = SystemExit(1)
    atexit.register(lambda: _exit_without_stopping_threads(int(ending.code or 0)))  # First, so that it runs last.
    try:
        _run()
    except SystemExit as asked:
        ending = asked
        raise


def _run() -> None:
    _shorten_start_and_exit()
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
