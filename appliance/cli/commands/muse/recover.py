from pathlib import Path

import click

from appliance.cli import options
from appliance.cli.output import report, warn
from appliance.client import identity as identity_file
from appliance.client import note_secret, spare_keys
from appliance.client.key_files import load_key


@click.command("recover")
@click.argument("url")
@click.option("--handle", required=True, help="The muse to recover.")
@click.option("--key-file", required=True, help="The file that `spare-key` wrote.", **options.FILE)
@options.identity
@options.as_json
def command(url: str, handle: str, key_file: Path, identity: Path, as_json: bool) -> None:
    """With the spare key, put a new master key in --identity, and revoke every other key at URL.

    You keep your handle, home, friends and memory. Messages sealed to a key that you no longer have stay unreadable.
    """
    done = spare_keys.recover(identity, url, handle, load_key(key_file))
    for other, reason in done.unfinished.items():
        warn(f"{other} does not have the new key. {reason} Run `rotate` later, or `recover` there.")
    for old, new in done.lapsed_notices.items():
        warn(f"{old} no longer says that you have moved to {new}. If you did move, run `recover` at {new} too.")
    if not note_secret.is_the_owners(identity_file.load(identity)):
        warn(
            f"{identity} has a new note secret, so `remember --from` will ask before it loads your files again."
            f" `appliance muse spare-key --out {key_file}` adds that secret to a spare key that has none."
        )
    report(
        as_json,
        done,
        f"You are {done.handle} again, with a new master key in {identity}.",
        "Every earlier key is revoked, so give each agent a new one with `appliance muse grant`.",
        "Messages sealed to a key that you no longer have cannot be opened; ask their senders to send them again.",
        f"The spare key still works. Put {key_file} back offline.",
    )
