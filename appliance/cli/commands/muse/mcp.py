import signal
import sys
from contextlib import suppress
from pathlib import Path

import click

from appliance.cli import collection_options, options
from appliance.cli.output import report
from appliance.client.muse import Muse
from appliance.config import environment
from appliance.protocol.errors import BadUsage


@click.command("mcp")
@click.option("--memory-only", is_flag=True, help="Offer only the tools for private memory.")
@click.option("--read-only", is_flag=True, help="Offer only the tools that change nothing.")
@click.option(
    "--collection",
    "collections",
    type=collection_options.NAME,
    multiple=True,
    help="Use only this collection of memory. Repeat it for several; new memories go to the first.",
)
@click.option("--http", "address", metavar="[HOST:]PORT", help="Serve Streamable HTTP at /mcp. Default host: loopback.")
@click.option(
    "--allow-host", "allowed_hosts", metavar="NAME", multiple=True, help="A name by which clients reach --http."
)
@options.identity
@options.as_json
def command(
    memory_only: bool,
    read_only: bool,
    collections: tuple[str, ...],
    address: str | None,
    allowed_hosts: tuple[str, ...],
    identity: Path,
    as_json: bool,
) -> None:
    """Serve MCP on standard input and output, signing with this identity's key.

    In a project, the tools read its collection and general, and write to the first.

    With --http, clients must send a bearer token: APPLIANCE_MCP_TOKEN, or else one that is made in a private file
    beside the identity.
    """
    if allowed_hosts and address is None:
        raise BadUsage("--allow-host goes with --http.")
    with Muse.load(identity):  # A host shows a failure to start, but buries a failure in a tool.
        pass

    # The SDK takes longer to load than most commands take to run.
    from appliance.mcp import http, token
    from appliance.mcp.server import create_server
    from appliance.mcp.workspace import Workspace

    workspace = None if collections or address is not None else Workspace()
    server = create_server(
        identity, read_only=read_only, memory_only=memory_only, collections=collections, workspace=workspace
    )
    if address is None:
        if sys.stdin.isatty():
            click.echo("Waiting for an MCP host on standard input; Ctrl-D ends it.", err=True)
        server.run("stdio")
        return
    given = environment.variable(http.TOKEN_VARIABLE)
    token_file = None if given else token.file_beside(identity)
    listener, access = http.listen(address, token.kept_in(token_file) if token_file else given, allowed_hosts)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises the signal again once it has stopped.
    with listener, suppress(KeyboardInterrupt):
        url = http.url_of(listener)
        where = f"Clients send `Authorization: Bearer TOKEN`, with the token in {token_file or http.TOKEN_VARIABLE}"
        report(as_json, {"url": url, "token_file": token_file and str(token_file)}, f"Serving MCP at {url}", where)
        http.serve(server, listener, access)
