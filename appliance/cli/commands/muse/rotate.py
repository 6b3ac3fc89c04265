from pathlib import Path

import click

from appliance.cli import options
from appliance.cli.output import report
from appliance.client import rotation
from appliance.client.key_files import load_key
from appliance.protocol.errors import Failure


@click.command("rotate")
@click.option("--key-file", help="Change to this ed25519 key instead of a new one.", **options.FILE)
@click.option("--again", is_flag=True, help="Make another new key, though the last rotation is unfinished somewhere.")
@options.identity
@options.as_json
def command(key_file: Path | None, again: bool, identity: Path, as_json: bool) -> None:
    """Replace the master key on every server joined, and revoke all other keys. You stay the same muse.

    If it is interrupted, run it again to finish. The old secret stays in the file, to open old messages.
    """
    done = rotation.rotate(identity, load_key(key_file) if key_file else None, again=again)
    lines = [f"{url} now knows you by {done.public_key}, and by no earlier key." for url in done.rotated]
    if not done.unfinished:
        report(as_json, done, *lines, f"Copies of {identity} made before now are useless; make a new one.")
        return
    if as_json or lines:
        report(as_json, done, *lines)
    reasons = " ".join(f"At {url}: {reason}" for url, reason in done.unfinished.items())
    raise Failure(f"The rotation is unfinished; both secrets are kept, so run this again. {reasons}")
