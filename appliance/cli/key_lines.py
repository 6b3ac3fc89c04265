"""How commands print a muse's keys."""

from collections.abc import Mapping

from appliance.cli.acting import row
from appliance.client.shapes import Key
from appliance.protocol.encoding import now_ms, rfc3339


def key_line(key: Key) -> str:
    waits = key.in_force_at and key.in_force_at > rfc3339(now_ms())
    return row(
        *(key.key_id, key.kind, key.name and f'"{key.name}"', key.public_key, *key.scopes),
        key.collections is not None and limit_line(key.collections),
        key.expires_at and f"expires {key.expires_at}",
        waits and waiting_spare_notice(str(key.in_force_at)),
    )


def limit_line(collections: Mapping[str, str]) -> str:
    names = (repr(name) + " (to read)" * (access == "read") for name, access in collections.items())
    return f"only in {', '.join(names) or 'no collection'}"


def waiting_spare_notice(in_force_at: str) -> str:
    return (
        f"A spare key waits, and is in force from {in_force_at}."
        " If you did not set it, your key is stolen: `appliance muse rotate` cancels it."
    )
