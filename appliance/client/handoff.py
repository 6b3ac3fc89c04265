"""Moving a muse's memory to another server. Both servers keep the state, so a rerun resumes from any interruption."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from appliance.client import exports, joining
from appliance.client import identity as identity_file
from appliance.client.exports import Progress
from appliance.client.memory import ROOT
from appliance.client.muse import Muse
from appliance.client.transport import Transport, server_origin
from appliance.protocol.errors import BadUsage, Failure
from appliance.protocol.keys import Scope
from appliance.protocol.transfer import FORMAT_VERSION


class Outcome(Struct):
    handoff_id: str
    source: str
    destination: str
    records: int
    source_purged: bool


def hand_off(
    path: Path,
    to: str,
    *,
    approve: Callable[[str], None],
    source_url: str | None = None,
    handle: str | None = None,
    purge_now: bool = False,
    progress: Progress = exports.quietly,
) -> Outcome:
    """`approve` is told what is about to happen before anything is fenced, and raises to stop."""
    to = server_origin(to)
    with _source(path, to, source_url) as source:
        if not {Scope.MEMORY_READ, Scope.MEMORY_EXPORT} <= set(source.membership.scopes):
            raise BadUsage("This identity cannot export its memory; run `appliance muse grant --memory` first.")
        instance_key = _willing_host(to)
        with _destination(path, to, handle or source.membership.handle) as destination:
            member = destination.membership
            target = {"origin": member.audience, "instance_key": instance_key, "actor_id": member.actor_id}
            handoff = _unfinished(source)
            if handoff is None:
                records = _require_room(source, destination)
                approve(f"Move {records:,} records from {source.transport.url} to {to}, whose operator can read them")
            elif handoff["target"] != target:
                raise Failure(f"This memory is in a handoff to {_describe(handoff, target)}.")
            if handoff is None or handoff["state"] != "purged":
                handoff = _move(source, destination, target, progress, purge_now=purge_now)
            records = destination.call("GET", ROOT)["records"]
    with identity_file.editing(path) as identity:
        identity.server = to
    return Outcome(handoff["id"], source.transport.url, to, records, handoff["state"] == "purged")


def cancel(path: Path, source_url: str | None = None) -> Any:
    with Muse.load(path, source_url) as source:
        if not (handoff := _unfinished(source)):
            raise Failure(f"There is no handoff from {source.transport.url} to cancel.")
        return source.call("DELETE", f"{ROOT}/handoffs/{handoff['id']}", credentials=source.master)


def _move(source: Muse, destination: Muse, target: dict[str, str], progress: Progress, *, purge_now: bool) -> Any:
    def as_owner(route: str, body: object) -> Any:
        return source.call("POST", f"{ROOT}/handoffs{route}", body, credentials=source.master)

    exports.pin_authority(destination, source)
    handoff = as_owner("", {"target": target})
    manifest = exports.create_export(source)
    preview = exports.stage(destination, manifest, lambda part: exports.download(source, manifest, part), progress)
    if preview["state"] != "applied":
        head_route = f"/{handoff['id']}/head"
        preview = exports.apply(
            destination, preview, lambda challenge: as_owner(head_route, {"manifest": manifest, "challenge": challenge})
        )
    if preview["completion"]:
        return as_owner(f"/{handoff['id']}/purge", {"completion": preview["completion"]})
    return as_owner(f"/{handoff['id']}/purge", {"confirm": source.membership.handle}) if purge_now else handoff


def _source(path: Path, to: str, source_url: str | None) -> Muse:
    """Once a handoff is applied the identity points at its destination, and a rerun has to look back."""
    identity = identity_file.load(path)
    if source_url or identity.server != to:
        return Muse.load(path, source_url)
    for url in identity.memberships.keys() - {to}:
        with suppress(Failure), Muse.load(path, url) as other:
            if (handoff := _unfinished(other)) and handoff["target"]["origin"] == identity.memberships[to].audience:
                return Muse.load(path, url)
    raise BadUsage(f"This identity is at {to} already; name the server that has the memory with --from.")


def _unfinished(source: Muse) -> Any:
    """The handoff that fences the source, if any."""
    if not source.call("GET", ROOT)["fenced"]:
        return None
    return source.call("GET", f"{ROOT}/handoffs?limit=1", credentials=source.master)["items"][0]


def _describe(handoff: Any, wanted: dict[str, str]) -> str:
    origin = handoff["target"]["origin"]
    where = f"an account that {origin} no longer has" if origin == wanted["origin"] else origin
    if handoff["state"] == "fenced":
        return f"{where}; `appliance muse handoff --cancel` ends it"
    return f"{where}, and that cannot be undone"


def _willing_host(url: str) -> str:
    """Returns its instance key."""
    with Transport(url) as transport:
        policy = transport.call("GET", "/api/memory-policy")
    if not policy["hosted"]:
        raise Failure(f"{url} does not host memory; nothing was moved.")
    if FORMAT_VERSION not in policy["export_versions"]:
        raise Failure(f"{url} cannot read version {FORMAT_VERSION} exports; nothing was moved.")
    return str(policy["instance_key"])


def _destination(path: Path, url: str, handle: str) -> Muse:
    with joining.join(path, url, handle, make_current=False) as muse:
        has_memory = {Scope.MEMORY_READ, Scope.MEMORY_WRITE} <= set(muse.membership.scopes)
    return Muse.load(path, url) if has_memory else joining.join(path, url, handle, memory=True, make_current=False)


def _require_room(source: Muse, destination: Muse) -> int:
    """Returns how many records there are to move."""
    here, there = source.call("GET", ROOT), destination.call("GET", ROOT)
    free = there["quota_bytes"] - (0 if there["fenced"] else there["used_bytes"])  # A fenced copy gets replaced.
    if here["used_bytes"] > free:
        url = destination.transport.url
        raise Failure(
            f"The memory takes {here['used_bytes']:,} bytes, and {url} has room for {free:,}; nothing was moved."
        )
    return int(here["records"])
