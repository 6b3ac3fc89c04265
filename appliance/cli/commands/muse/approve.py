from pathlib import Path

import click

from appliance.cli import asking, options
from appliance.cli.output import printable, report
from appliance.client import pairing
from appliance.client.muse import Muse
from appliance.protocol.errors import Failure


@click.command("approve")
@click.argument("code")
@click.option("--yes", is_flag=True, help="Approve without being asked.")
@click.option("--decline", is_flag=True, help="Refuse the request instead.")
@click.option("--out", help="The file for a console key. Default for a named one: a new file.", **options.FILE)
@options.identity
@options.as_json
def command(code: str, yes: bool, decline: bool, out: Path | None, identity: Path, as_json: bool) -> None:
    """See what a code from the Studio or the Memory page asks for, and approve it with the master key."""
    with Muse.load(identity) as muse:
        request = pairing.request_of(muse, code)
        click.echo(printable(f"To @{muse.membership.handle} on {muse.transport.url}: {request['asks']}"), err=True)
        if request["label"]:
            click.echo(printable(f"It calls itself {request['label']!r}, which nobody has checked."), err=True)
        if decline:
            pairing.decline(muse, code)
            report(as_json, {"status": "declined"}, "Declined.")
            return
    if not yes and not asking.agrees("Approve?"):
        raise Failure("Nothing was approved; to approve without being asked, add --yes.")
    out = out or pairing.file_for_key(identity, request)
    key_id = pairing.approve(identity, request, out)
    purpose = request["purpose"]
    outcomes = {
        "studio_key": f"The Studio has {key_id}",
        "console_key": f"The console key is in {out or identity}",
        "memory_key": f"The Memory page has {key_id} for an hour",
        "revocation": f"{key_id} is revoked",
    }
    result = {"kind": request["kind"], "purpose": purpose, "key_id": key_id, "scopes": request["scopes"]}
    result |= {"identity": str(out or identity)} if purpose == "console_key" else {}
    report(as_json, {"status": "approved"} | result, f"Approved. {outcomes[purpose]}.")
