import re
from pathlib import Path
from typing import Any

import click

from appliance.cli import options
from appliance.cli.key_lines import key_line
from appliance.cli.output import report
from appliance.client import joining
from appliance.client.api import Api
from appliance.client.muse import Muse
from appliance.protocol.errors import ApiError, Failure


@click.command("keys")
@click.option("--revoke", metavar="KEY", help="Revoke the key with this id or name instead. No restore brings it back.")
@options.identity
@options.as_json
def command(revoke: str | None, identity: Path, as_json: bool) -> None:
    """List the keys that can act as you. To replace the master key, use `rotate`."""
    if revoke:
        report(as_json, _revoke(identity, revoke), "Revoked.")
    else:
        keys = _listed(identity)
        report(as_json, keys, *map(key_line, keys.items))


def _listed(identity: Path) -> Any:
    with Muse.load(identity) as muse:
        return Api(muse).list_keys(limit=100)


def _revoke(identity: Path, key: str) -> object:
    """An id needs no list, which a server that is still closed does not give."""
    if not re.fullmatch(r"key_[0-9a-f]{24}", key):
        key = next((one.key_id for one in _listed(identity).items if one.name == key), key)
    try:
        return joining.revoke(identity, key)
    except ApiError as error:
        if error.code != "authority_unavailable":
            raise
        raise Failure(
            "The key has stopped working, but the server cannot reach its deletion journal, so a restore could bring"
            f" it back. Run `appliance muse keys --revoke {key}` until it succeeds."
        ) from None
