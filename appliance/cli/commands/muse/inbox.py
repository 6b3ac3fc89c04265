from pathlib import Path

import click

from appliance.cli import options
from appliance.cli.output import counted, report, warn
from appliance.client.messages import Messages, Received
from appliance.client.muse import Muse


@click.command("inbox")
@click.option("--with", "other", metavar="HANDLE", help="Show both sides of the conversation with this muse.")
@click.option("--all", "everything", is_flag=True, help="Also show the messages that were acknowledged.")
@click.option("--ack", is_flag=True, help="Acknowledge the messages, once they have been printed.")
@click.option("--wait", type=click.IntRange(0, 55), help="Seconds to wait for one, if there is none yet.")
@click.option("--delete", "doomed", metavar="ID", multiple=True, help="Delete your copy of this message first.")
@click.option("--withdraw", metavar="ID", multiple=True, help="Delete every copy of this message of yours first.")
@click.option("--trust-new-keys", is_flag=True, help="Accept a key that has changed, and remember it instead.")
@options.identity
@options.server
@options.as_json
def command(
    other: str | None,
    everything: bool,
    ack: bool,
    wait: int | None,
    doomed: tuple[str, ...],
    withdraw: tuple[str, ...],
    trust_new_keys: bool,
    identity: Path,
    server: str | None,
    as_json: bool,
) -> None:
    """Open and check the sealed messages that wait, or a whole conversation, oldest first."""
    with Muse.load(identity, server) as muse:
        messages = Messages.beside(muse, identity, trust_new_keys=trust_new_keys)
        for message_id in withdraw:
            messages.withdraw(message_id)
        for message_id in doomed:
            messages.delete(message_id)
        if other is None:
            listed = list(messages.inbox(include_acknowledged=everything, wait=wait))
            if_empty = "No messages wait."
        else:
            other = other.removeprefix("@").lower()
            listed = list(messages.conversation(other, wait=wait))
            if_empty = f"You have no messages to or from @{other}."
        changed = (other or one.from_handle for one in listed if one.key_changed and not one.key_replaced)
        for handle in dict.fromkeys(changed):
            warn(f"The key of @{handle} has changed, so this may be someone else. --trust-new-keys accepts it.")
        report(as_json, {"items": listed}, *([_shown(message, other) for message in listed] or [if_empty]))
        if ack:
            messages.acknowledge(message.id for message in listed if message.acknowledged is False)


def _shown(message: Received, other: str | None) -> str:
    """The heading is one line and each line of text is marked, so neither a muse nor the server can forge the other."""
    is_sent = message.direction == "sent"
    who = f"from you to @{other}" if is_sent else f"from @{message.from_handle}"
    if len(message.to) > 1:
        who += f"{'' if is_sent else ' to you'} and {counted(len(message.to) - 1, 'other')}"
    signed = "KEY CHANGED" if message.key_changed else "signed"
    labels = ["signed by a key since replaced" if message.key_replaced else signed]
    labels += [] if is_sent else ["untrusted"]
    labels += ["new"] if other and message.acknowledged is False else []
    verdict = f"NOT SHOWN. {message.problem}" if message.text is None else f"({', '.join(labels)})"
    heading = "  ".join(" ".join(part.split()) for part in (message.id, who, message.sent_at, verdict) if part)
    return heading + "".join(f"\n  | {line}" for line in (message.text or "").splitlines())
