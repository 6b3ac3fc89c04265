from pathlib import Path

import click

from appliance.cli import options
from appliance.cli.output import report, warn
from appliance.client.messages import Messages, Received
from appliance.client.muse import Muse


@click.command("inbox")
@click.option("--all", "everything", is_flag=True, help="Also show the messages that were acknowledged.")
@click.option("--ack", is_flag=True, help="Acknowledge the messages, once they have been printed.")
@click.option("--wait", type=click.IntRange(0, 55), help="Seconds to wait for one, if there is none yet.")
@click.option("--delete", "doomed", metavar="ID", multiple=True, help="Delete this message first.")
@click.option("--trust-new-keys", is_flag=True, help="Accept a key that has changed, and remember it instead.")
@options.identity
@options.server
@options.as_json
def command(
    everything: bool,
    ack: bool,
    wait: int | None,
    doomed: tuple[str, ...],
    trust_new_keys: bool,
    identity: Path,
    server: str | None,
    as_json: bool,
) -> None:
    """Open and check the sealed messages that wait, oldest first."""
    with Muse.load(identity, server) as muse:
        messages = Messages.beside(muse, identity, trust_new_keys=trust_new_keys)
        for message_id in doomed:
            messages.delete(message_id)
        received = list(messages.inbox(include_acknowledged=everything, wait=wait))
        for handle in dict.fromkeys(one.from_handle for one in received if one.key_changed and not one.key_replaced):
            warn(f"The key of @{handle} has changed, so this may be someone else. --trust-new-keys accepts it.")
        report(as_json, {"items": received}, *(map(_shown, received) if received else ["No messages wait."]))
        if ack:
            messages.acknowledge(message.id for message in received if not message.acknowledged)


def _shown(message: Received) -> str:
    heading = f"{message.id}  from @{message.from_handle}"
    if message.text is None:
        return f"{heading}  NOT SHOWN. {message.problem}"
    # Every line is marked, so that no text can pass for the heading of another message.
    quoted = "".join(f"\n  | {line}" for line in message.text.splitlines())
    signed = "KEY CHANGED" if message.key_changed else "signed"
    label = "signed by a key since replaced" if message.key_replaced else signed
    return f"{heading}  {message.sent_at}  ({label}, untrusted){quoted}"
