from pathlib import Path

import click

from appliance.cli import options
from appliance.cli.output import report, warn
from appliance.client import identity as identity_file
from appliance.client import joining
from appliance.client.transport import server_origin
from appliance.protocol.keys import Scope


@click.command("use")
@click.argument("url", required=False)
@options.identity
@options.as_json
def command(url: str | None, identity: Path, as_json: bool) -> None:
    """Choose the server that has your memory, and that commands go to. Without URL, list those joined.

    No record moves; `handoff` does that.
    """
    former = joining.use(identity, url) if url else None
    kept = identity_file.load(identity)
    result = {"server": kept.server, "servers": list(kept.memberships)}
    if not url:
        rows = [f"{'*' if joined == kept.server else ' '} {joined}" for joined in kept.memberships]
        report(as_json, result, *(rows or ["This identity has joined no server yet."]))
        return
    member = kept.memberships[server_origin(url)]
    if Scope.MEMORY_READ not in member.scopes:
        warn("This identity cannot read memory there yet; `appliance muse grant --memory` lets it.")
    left = [f"Whatever you remembered at {former} stays there, out of reach of `recall` and `forget`."]
    is_same_muse = not former or kept.memberships[former].actor_id == member.actor_id  # As when a server has moved.
    report(as_json, result, f"Memory and commands go to {kept.server}.", *([] if is_same_muse else left))
