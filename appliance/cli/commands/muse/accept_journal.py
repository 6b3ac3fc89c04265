from pathlib import Path

import click

from appliance.cli import asking, options
from appliance.cli.output import report, warn
from appliance.client.muse import Muse
from appliance.client.witness import Witness


@click.command("accept-journal")
@asking.yes
@options.identity
@options.server
@options.as_json
def command(yes: bool, identity: Path, server: str | None, as_json: bool) -> None:
    """Use memory again on a server whose deletion journal has gone backwards. This is the owner's decision."""
    with Muse.load(identity, server) as muse:
        witness, url = Witness.beside(identity, muse.membership), muse.transport.url
        discrepancy = witness.discrepancy(muse.transport)
    if not discrepancy:
        report(as_json, {"accepted": None}, f"{url} has every line that this identity has seen; nothing to accept.")
        return
    seen, newest = discrepancy
    warn(
        f"This identity saw line {seen.seq} of the deletion journal at {url}. The journal there now ends at line"
        f" {newest.seq}, and does not have that one. Records that you forgot, and keys that you revoked, may be back."
        " If the operator still has the later journal, have that restored instead."
    )
    asking.confirm("Use this memory as it is now?", yes=yes)
    witness.accept(newest)
    advice = "Forget again what has come back, and check `appliance muse keys`."
    report(as_json, {"accepted": {"seq": newest.seq, "hash": newest.hash}}, f"Accepted. {advice}")
