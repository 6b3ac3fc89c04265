"""The recovery kit: one printable page with the recovery key and the commands that rebuild the instance."""

import shlex

from appliance import __version__
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.protocol.encoding import now_ms, rfc3339
from appliance.recovery.place_checks import whereabouts_of_authority, whereabouts_of_backups
from appliance.storage.keyring import RecoveryKey

_WARNINGS = {
    "same_disk": "is on the data's disk, and would die with it. Run `appliance offsite`.",
    "ram": "is in RAM, and a restart empties it. Run `appliance offsite`.",
    "not_mounted": "is not mounted, or has been emptied. Run `appliance status`.",
}


def recovery_kit(data: DataDir, settings: Settings) -> str:
    """The kit's text. Every line but the key is a comment, so it also works as a key file for `restore` and age."""
    data.require_instance()
    places = {"backups": whereabouts_of_backups(data, settings), "authority": whereabouts_of_authority(data, settings)}
    restore = ["appliance", "restore", settings.backups, "--data", "musespace", "--key", "recovery.key"]
    commands = [shlex.join([*restore, "--authority", settings.authority]), "appliance serve --data musespace"]
    if "object_storage" in places.values():
        from appliance.storage.objects.s3_environment import endpoint_variables

        exports = [f"export {name}={shlex.quote(value)}" for name, value in endpoint_variables().items()]
        commands = ["export AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=...  # from your provider", *exports, *commands]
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
        "To rebuild on any machine, save this page (or just its last line) as recovery.key, and run:",
        "",
        *(f"    {command}" for command in commands),
        "",
        "For a service: `sudo appliance install --no-start` (with --s3 for a bucket), then the restore with sudo and",
        "without --data, then `sudo appliance install`.",
        "Add --origin URL to the restore if the address has changed.",
        "Never restore with an older copy of the journal: what was deleted since would return.",
        "",
    ]
    comments = (f"# {line}".rstrip() for line in "\n".join(lines).split("\n"))
    return "\n".join([*comments, str(RecoveryKey.load(data.recovery_key).identity)])
