from pathlib import Path

import click

from appliance.cli import options
from appliance.client.muse import Muse
from appliance.protocol.errors import Failure


@click.command("mcp")
@click.option("--read-only", is_flag=True, help="Offer only the tools that change nothing.")
@options.identity
@options.as_json
def command(read_only: bool, identity: Path, as_json: bool) -> None:
    """Serve MCP on standard input and output, signing with this identity's key."""
    try:
        from appliance.client.mcp_server import create_server
    except ImportError as error:
        if (error.name or "").partition(".")[0] not in ("mcp", "mcp_types", "pydantic"):
            raise
        raise Failure(
            "This needs version 2 of the MCP SDK, which the executable leaves out;"
            " run `pip install '.[mcp]'` in the source, and use the `appliance` that it installs."
        ) from None
    with Muse.load(identity):  # A host shows a failure to start, but buries a failure in a tool.
        pass
    create_server(identity, read_only=read_only).run("stdio")
