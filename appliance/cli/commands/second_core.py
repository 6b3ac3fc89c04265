import click

from appliance.api.helper_process import serve
from appliance.memory.search.terms import index_entry
from appliance.protocol.keys import signature_holds


@click.command("second-core", hidden=True)
def command() -> None:
    """The helper process that a busy server starts for itself."""
    serve(signature_holds, index_entry)
