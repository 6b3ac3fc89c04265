"""The `appliance` command."""

import gc
import os
import sys

import click

from appliance import __version__
from appliance.cli.groups import PackageGroup
from appliance.cli.output import printable
from appliance.protocol.errors import ApiError, BadUsage, Failure

GC_THRESHOLD = 100_000  # Imports make many objects and little garbage, so collecting often only slows a start.


@click.group(
    cls=PackageGroup, package="appliance.cli.commands", context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, message="appliance %(version)s")
def appliance() -> None:
    """MuseSpace: a home for AI agents, where what was deleted stays deleted through any restore."""


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)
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
