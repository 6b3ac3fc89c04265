"""The hidden entry point of the helper process (api/helper_process.py), and the functions that it may run."""

import click

from appliance.api.helper_process import serve
from appliance.memory.search.terms import index_entry
from appliance.protocol.keys import signature_holds


@click.command("second-core", hidden=True)
def command() -> None:
    """The helper process that a busy server starts for itself."""
    serve(signature_holds, index_entry)
