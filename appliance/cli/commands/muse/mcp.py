import signal
import sys
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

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
@click.option(
    "--public-url", metavar="URL", help="The https address of a tunnel or proxy to --http. Adds OAuth, for cloud hosts."
)
@options.identity
@options.as_json
def command(
    memory_only: bool,
    read_only: bool,
    collections: tuple[str, ...],
    address: str | None,
    allowed_hosts: tuple[str, ...],
    public_url: str | None,
    identity: Path,
    as_json: bool,
) -> None:
    """Serve MCP on standard input and output, signing with this identity's key.

    In a project, the tools read its collection and general, and write to the first.

    With --http, clients must send a bearer token: APPLIANCE_MCP_TOKEN, or else one that is made in a private file
    beside the identity.

    With --public-url, a host in the cloud can sign in too. You approve it at this terminal, and it gets a key of its
    own, limited to the collections that you choose.
    """
    if address is None and (allowed_hosts or public_url is not None):
        raise BadUsage(f"{'--allow-host' if allowed_hosts else '--public-url'} goes with --http.")
    with Muse.load(identity) as muse:  # A host shows a failure to start, but buries a failure in a tool.
        if public_url is not None and not muse.membership.master_key_id:
            raise BadUsage(f"--public-url issues keys, and {identity} has no master key. Name the owner's --identity.")

    # The SDK takes longer to load than most commands take to run.
    from appliance.cli.host_approval import Terminal
    from appliance.mcp import http, token
    from appliance.mcp.oauth import app, hosts
    from appliance.mcp.oauth.provider import Provider, public_origin
    from appliance.mcp.server import create_server
    from appliance.mcp.workspace import Workspace

    create = partial(create_server, identity, read_only=read_only, memory_only=memory_only, collections=collections)
    if address is None:
        if sys.stdin.isatty():
            click.echo("Waiting for an MCP host on standard input; Ctrl-D ends it.", err=True)
        create(workspace=None if collections else Workspace()).run("stdio")
        return
    origin = None if public_url is None else public_origin(public_url)
    names = [*allowed_hosts, urlsplit(origin).netloc] if origin else allowed_hosts
    given = environment.variable(http.TOKEN_VARIABLE)
    token_file = None if given else token.file_beside(identity)
    listener, access = http.listen(address, token.kept_in(token_file) if token_file else given, names)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises the signal again once it has stopped.
    with listener, suppress(KeyboardInterrupt), ExitStack() as stack:
        provider = Provider(origin, stack.enter_context(hosts.kept_beside(identity))) if origin else None
        url = http.url_of(listener)
        served = {"url": url, "token_file": token_file and str(token_file)}
        where = f"Clients send `Authorization: Bearer TOKEN`, with the token in {token_file or http.TOKEN_VARIABLE}"
        report(
            as_json, served | ({"public_url": provider.resource} if provider else {}), f"Serving MCP at {url}", where
        )
        if provider:
            Terminal(provider, read_only, memory_only, collections).start()
            server = create(caller=partial(app.caller, provider, collections))
            http.serve(server, listener, access, partial(app.around, provider=provider, access=access))
        else:
            http.serve(create(), listener, access)
