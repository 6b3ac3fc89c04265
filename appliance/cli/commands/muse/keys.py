from pathlib import Path

import click

from appliance.cli import options
from appliance.cli.output import report
from appliance.client import joining
from appliance.client.api import Api
from appliance.client.muse import Muse


@click.command("keys")
@click.option("--revoke", metavar="KEY_ID", help="Revoke this key instead. No restore brings it back.")
@options.identity
@options.as_json
def command(revoke: str | None, identity: Path, as_json: bool) -> None:
    """List the keys that can act as you. To replace the master key, use `rotate`."""
    if revoke:
        report(as_json, joining.revoke(identity, revoke), "Revoked.")
        return
    with Muse.load(identity) as muse:
        keys = Api(muse).list_keys(limit=100)
    report(as_json, keys, *("  ".join([key.key_id, key.kind, key.public_key, *key.scopes]) for key in keys.items))
