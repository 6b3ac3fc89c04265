"""The recovery kit: one printable page with the recovery key and the commands that rebuild the instance."""

import shlex
from pathlib import Path

import msgspec

from appliance import __version__
from appliance.client.key_files import KIT_LINE, Owner, load_owner
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.protocol.encoding import now_ms, rfc3339
from appliance.recovery.places.place_checks import whereabouts_of_authority, whereabouts_of_backups
from appliance.storage.keyring import RecoveryKey

_WARNINGS = {
    "same_disk": "is on the data's disk, and would die with it. Run `appliance offsite`.",
    "ram": "is in RAM, and a restart empties it. Run `appliance offsite`.",
    "not_mounted": "is not mounted, or has been emptied. Run `appliance status`.",
}


_ABOUT_SERVICE = [
    "For a service: `sudo appliance install --no-start` (with --s3 for a bucket), then the restore with sudo and",
    "without --data, then `sudo appliance install`.",
    "Add --origin URL to the restore if the address has changed.",
]


def _on_any_machine(folder: Path) -> str:
    home = Path.home().resolve()
    return f"~/{folder.relative_to(home)}" if folder.is_relative_to(home) else str(folder)


def _starting(folder: str, owner: Owner | None, origin: str) -> list[str]:
    if owner and owner.private_jwk:
        return ["appliance setup --kit recovery.key"]
    serve = shlex.join(["appliance", "serve", "--data", folder])
    if not owner:
        return [serve]
    return [
        f"{serve} &",
        f"appliance muse recover {origin} --handle {owner.handle} --key-file SPARE",
        "appliance setup",
    ]


def _about_owner(owner: Owner) -> list[str]:
    """A dead laptop takes the identity file with it, and a restored memory is of no use without a key."""
    if not owner.private_jwk:
        return [f"SPARE is the spare key of @{owner.handle}, which you keep yourself. It is not on this page."]
    lines = msgspec.json.format(msgspec.json.encode(owner)).decode().split("\n")
    about = f"This is the spare key of @{owner.handle}, which `appliance muse recover --key-file` also reads here:"
    return [about, *(f"{KIT_LINE} {line}" for line in lines), ""]


def recovery_kit(data: DataDir, settings: Settings) -> str:
    """The kit's text. Every line but the key is a comment, so it also works as a key file for `restore` and age."""
    data.require_instance()
    places = {"backups": whereabouts_of_backups(data, settings), "authority": whereabouts_of_authority(data, settings)}
    owner = load_owner(data.owner) if data.owner.exists() else None
    folder = _on_any_machine(data.path) if owner else "musespace"
    restore = ["appliance", "restore", settings.backups, "--data", folder, "--key", "recovery.key"]
    commands = [shlex.join([*restore, "--authority", settings.authority]), *_starting(folder, owner, settings.origin)]
    if "object_storage" in places.values():
        from appliance.storage.objects.s3_environment import endpoint_variables

        exports = [f"export {name}={shlex.quote(value)}" for name, value in endpoint_variables().items()]
        commands = ["export AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=...  # from your provider", *exports, *commands]
    what_to_save = "this whole page" if owner else "this page (or just its last line)"
    lines = [
        f"MuseSpace recovery kit for {settings.origin}",
        f"Printed on {rfc3339(now_ms())[:10]} by appliance {__version__}.",
        "",
        "Keep this page away from the server, and private: with an archive, it opens every muse's memory.",
        "",
        f"Archives:          {settings.backups}",
        f"Deletion journal:  {settings.authority}",
        *(f"WARNING: `{name}` {_WARNINGS[place]}" for name, place in places.items() if place in _WARNINGS),
        "",
        f"To rebuild on any machine, save {what_to_save} as recovery.key, and run:",
        "",
        *(f"    {command}" for command in commands),
        "",
        *(_about_owner(owner) if owner else _ABOUT_SERVICE),
        "Never restore with an older copy of the journal: what was deleted since would return.",
        "",
    ]
    comments = (f"# {line}".rstrip() for line in "\n".join(lines).split("\n"))
    return "\n".join([*comments, str(RecoveryKey.load(data.recovery_key).identity)])
