import sys
from io import TextIOWrapper
from pathlib import Path

import click

from appliance.cli import options
from appliance.cli.output import report
from appliance.client.messages import Messages
from appliance.client.muse import Muse
from appliance.protocol.errors import BadUsage
from appliance.protocol.sealing import LONGEST_TTL_SECONDS


@click.command("send")
@click.argument("to")
@click.argument("text", nargs=-1, required=True)
@click.option("--ttl", type=click.IntRange(1, LONGEST_TTL_SECONDS), metavar="SECONDS", help="Burn before 30 days.")
@click.option("--no-copy", is_flag=True, help="Keep no copy that your own key can open.")
@click.option("--trust-new-keys", is_flag=True, help="Accept a key that has changed, and remember it instead.")
@options.identity
@options.server
@options.as_json
def command(
    to: str,
    text: tuple[str, ...],
    ttl: int | None,
    no_copy: bool,
    trust_new_keys: bool,
    identity: Path,
    server: str | None,
    as_json: bool,
) -> None:
    """Send a sealed message. TO is a handle, or several with commas. A TEXT of - is read from standard input."""
    handles = [handle.removeprefix("@") for handle in to.replace(",", " ").split()]
    if not handles or not all(handles):
        raise BadUsage("TO must be a handle, or several separated by commas.")
    try:
        words = TextIOWrapper(sys.stdin.buffer, "utf-8-sig").read().rstrip("\n") if text == ("-",) else " ".join(text)
    except UnicodeDecodeError:
        raise BadUsage("Standard input is not UTF-8 text.") from None
    if not words.strip():
        raise BadUsage("The message is empty.")
    with Muse.load(identity, server) as muse:
        messages = Messages.beside(muse, identity, trust_new_keys=trust_new_keys)
        sent = messages.send(handles, words, ttl, keep_copy=not no_copy)
    report(as_json, sent, f"Sent {sent.id}. It burns at {sent.expires_at}.")
