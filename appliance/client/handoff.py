"""Moving a muse's memory to another server. Both servers keep the state, so a rerun resumes from any interruption."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from appliance.client import exports, joining
from appliance.client import identity as identity_file
from appliance.client.api import MEMORY
from appliance.client.exports import Progress
from appliance.client.muse import Muse
from appliance.client.transport import Transport, server_origin
from appliance.protocol.errors import BadUsage, Failure
from appliance.protocol.keys import Scope
from appliance.protocol.transfer import FORMAT_VERSION, Manifest

SAVE_SECONDS = 120  # How long to wait for the destination's change log.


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
        if not source.membership.exports_all_memory:
            raise BadUsage("This identity cannot export its whole memory; run `appliance muse grant --memory` first.")
        instance_key = _willing_host(to)
        with _destination(path, to, handle or source.membership.handle) as destination:
            member = destination.membership
            target = {"origin": member.audience, "instance_key": instance_key, "actor_id": member.actor_id}
            handoff = _unfinished(source)
            if handoff is None:
                records = _require_room(source, destination)
                approve(f"Move {records:,} records from {source.transport.url} to {to}, whose operator can read them?")
            elif handoff["target"] != target:
                raise Failure(f"This memory is in a handoff to {_describe(handoff, target)}.")
            imported = (
                None if handoff and handoff["state"] == "purged" else _move(source, destination, target, progress)
            )
            joining.use(path, to)  # The source is closed from here on, whatever becomes of this run.
            handoff = _unfinished(source)
            if imported and (completion := _completion(destination, imported, waits=not purge_now)):
                handoff = _purge(source, handoff, {"completion": completion})
            elif imported and purge_now:
                handoff = _purge(source, handoff, {"confirm": source.membership.handle})
            records = destination.call("GET", MEMORY)["records"]
    return Outcome(handoff["id"], source.transport.url, to, records, handoff["state"] == "purged")


def cancel(path: Path, source_url: str | None = None) -> Any:
    with Muse.load(path, source_url) as source:
        if not (handoff := _unfinished(source)):
            raise Failure(f"There is no handoff from {source.transport.url} to cancel.")
        return source.call("DELETE", f"{MEMORY}/handoffs/{handoff['id']}", credentials=source.master)


def rescue(
    path: Path, folder: Path, *, approve: Callable[[str], None], source_url: str | None, progress: Progress
) -> Manifest:
    """Export the closed copy that a handoff left behind, for an owner whose destination has lost the memory."""
    with Muse.load(path, source_url) as source:
        to = _left_behind(source)["target"]["origin"]
        approve(f"Export the closed copy at {source.transport.url}, with whatever has since been forgotten at {to}?")
        return exports.export_to(source.with_master_key(), folder, progress)


def purge(path: Path, *, approve: Callable[[str], None], source_url: str | None) -> Any:
    """Delete the closed copy that a handoff left behind, without asking the destination anything."""
    with Muse.load(path, source_url) as source:
        handoff = _left_behind(source)
        to = handoff["target"]["origin"]
        approve(f"Delete the closed copy at {source.transport.url} for good, although {to} may not have the memory?")
        return _purge(source, handoff, {"confirm": source.membership.handle})


def _left_behind(source: Muse) -> Any:
    handoff = _unfinished(source)
    if not handoff or handoff["state"] != "committed":
        raise Failure(f"{source.transport.url} holds no closed copy; name the server that was left with --from.")
    return handoff


def _move(source: Muse, destination: Muse, target: dict[str, str], progress: Progress) -> Any:
    """Returns the destination's import, once it is applied."""
    owner = source.with_master_key()
    exports.pin_authority(destination, source)
    handoff = owner.call("POST", f"{MEMORY}/handoffs", {"target": target})
    exporter = source if handoff["state"] == "fenced" else owner  # After the commit, no other key can export.
    manifest = exports.create_export(exporter)
    preview = exports.stage(destination, manifest, lambda part: exports.download(exporter, manifest, part), progress)
    if preview["state"] == "applied":
        return preview
    route = f"{MEMORY}/handoffs/{handoff['id']}/head"
    return exports.apply(
        destination, preview, lambda asked: owner.call("POST", route, {"manifest": manifest, "challenge": asked})
    )


def _completion(destination: Muse, imported: Any, *, waits: bool) -> str | None:
    """The destination's signed word that a restore would find the import. Each request waits for it a while."""
    deadline = time.monotonic() + SAVE_SECONDS
    while waits and imported.get("saving") and time.monotonic() < deadline:
        imported = destination.call("GET", f"{MEMORY}/imports/{imported['id']}")
    completion: str | None = imported["completion"]
    return completion


def _purge(source: Muse, handoff: Any, reason: dict[str, str]) -> Any:
    return source.call("POST", f"{MEMORY}/handoffs/{handoff['id']}/purge", reason, credentials=source.master)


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
    if not source.call("GET", MEMORY)["fenced"]:
        return None
    return source.call("GET", f"{MEMORY}/handoffs?limit=1", credentials=source.master)["items"][0]


def _describe(handoff: Any, wanted: dict[str, str]) -> str:
    origin = handoff["target"]["origin"]
    where = f"an account that {origin} no longer has" if origin == wanted["origin"] else origin
    if handoff["state"] == "fenced":
        return f"{where}; `appliance muse handoff --cancel` ends it"
    rescue = "; `appliance muse handoff --rescue FOLDER` exports the closed copy" * (handoff["state"] == "committed")
    return f"{where}, and that cannot be undone{rescue}"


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
    with joining.join(path, url, handle) as muse:
        has_memory = {Scope.MEMORY_READ, Scope.MEMORY_WRITE} <= set(muse.membership.scopes)
    return Muse.load(path, url) if has_memory else joining.join(path, url, handle, memory=True)


def _require_room(source: Muse, destination: Muse) -> int:
    """Returns how many records there are to move."""
    here, there = source.call("GET", MEMORY), destination.call("GET", MEMORY)
    free = there["quota_bytes"] - (0 if there["fenced"] else there["used_bytes"])  # A fenced copy gets replaced.
    if here["used_bytes"] > free:
        url = destination.transport.url
        raise Failure(
            f"The memory takes {here['used_bytes']:,} bytes, and {url} has room for {free:,}; nothing was moved."
        )
    return int(here["records"])
