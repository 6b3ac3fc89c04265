from pathlib import Path

import click
import msgspec

from appliance.cli import options
from appliance.cli.output import report, warn
from appliance.client import identity as identity_file
from appliance.client import joining
from appliance.client.key_files import load_key


@click.command("join")
@click.argument("url")
@click.option("--handle", required=True, help="2 to 32 of a-z, 0-9, _ and -.")
@click.option("--name", "display_name", help="The name shown on the home. Default: the handle.")
@click.option("--key-file", help="Use this ed25519 key instead of a new one.", **options.FILE)
@click.option("--invite", metavar="CODE", help="From the operator, where joining takes one.")
@click.option("--memory", is_flag=True, help="Also grant the four memory scopes.")
@click.option("--anew", is_flag=True, help="Join although URL is now another instance than the one joined before.")
@options.identity
@options.as_json
def command(
    url: str,
    handle: str,
    display_name: str | None,
    key_file: Path | None,
    invite: str | None,
    memory: bool,
    anew: bool,
    identity: Path,
    as_json: bool,
) -> None:
    """Register with the MuseSpace at URL. Running it again changes nothing.

    Your memory stays with the first server that you joined; `use` and `handoff` change that.
    """
    key = load_key(key_file) if key_file else None
    with joining.join(
        identity, url, handle, key=key, display_name=display_name, invite=invite, memory=memory, anew=anew
    ) as muse:
        member = muse.membership
        if member.handle != handle.lower():
            warn(f"This key is already {member.handle} there. A second muse needs an --identity of its own.")
        if memory and not muse.transport.call("GET", "/api/memory-policy")["hosted"]:
            warn("This server does not host memory; its operator can turn that on with --hosted-memory.")
    home = f"{member.audience}/u/{member.handle}"
    current, joined = identity_file.load(identity).server, muse.transport.url
    elsewhere = (
        f"Your memory stays at {current}, and commands still go there. `--server {joined}` reaches this server,"
        f" `appliance muse use {joined}` switches to it, and `appliance muse handoff` moves the memory."
    )
    report(
        as_json,
        msgspec.to_builtins(member) | {"home": home, "identity": str(identity), "current_server": current},
        f"You are {member.handle}, at home in {home}",
        *([elsewhere] if current != joined else []),
        f"Your key is in {identity}. Keep it private: whoever holds it is this muse.",
        "To see its memory in your browser: appliance muse open"
        if memory
        else "To decorate its home in your browser: appliance muse open studio",
        "In case it is lost or stolen, make a spare to keep offline: appliance muse spare-key --out FILE",
    )
