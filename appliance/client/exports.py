"""Exporting memory, and importing it: to and from a folder, or straight between two servers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

import msgspec

from appliance import files
from appliance.client.api import MEMORY, Api
from appliance.client.muse import Muse
from appliance.protocol import transfer
from appliance.protocol.encoding import sha256_hex
from appliance.protocol.errors import ApiError, BadUsage, Failure
from appliance.protocol.keys import BadSignature
from appliance.protocol.records import Record
from appliance.protocol.transfer import ExportedRevision, Manifest, Part

MANIFEST_FILE = "manifest.json"

# Given the parts to move, yields them one by one while it shows how far along that is.
Progress = Callable[[list[Part]], AbstractContextManager[Iterable[Part]]]


def quietly(parts: list[Part]) -> AbstractContextManager[Iterable[Part]]:
    return nullcontext(parts)


def create_export(muse: Muse, collections: Sequence[str] = ()) -> Manifest:
    manifest = Api(muse).create_memory_export(collections=collections or None)
    try:
        transfer.verify(manifest, manifest.source.instance_key)
    except BadSignature:
        raise Failure("The export's manifest was altered on its way here; try again.") from None
    return manifest


def download(muse: Muse, manifest: Manifest, part: Part) -> bytes:
    content = muse.request("GET", f"{MEMORY}/exports/{manifest.id}/parts/{part.part}").content
    if sha256_hex(content) != part.sha256:
        raise Failure(f"Part {part.part} was altered on its way here; run this again to resume.")
    return content


def current_records(muse: Muse, progress: Progress = quietly, collections: Sequence[str] = ()) -> Iterator[Record]:
    """Each record outside the trash as it now stands, oldest first, from one export."""
    manifest = create_export(muse, collections)
    with progress(manifest.parts) as parts:
        for part in parts:
            for line in msgspec.json.Decoder(ExportedRevision).decode_lines(download(muse, manifest, part)):
                if not line.replaced and not line.trash:
                    yield Record(**{name: getattr(line, name) for name in Record.__struct_fields__})


def part_path(folder: Path, part: Part) -> Path:
    return folder / f"part-{part.part}.jsonl"


def read_manifest(folder: Path) -> Manifest:
    try:
        return msgspec.json.decode((folder / MANIFEST_FILE).read_text(encoding="utf-8-sig"), type=Manifest)
    except (FileNotFoundError, NotADirectoryError):
        raise BadUsage(f"{folder} has no {MANIFEST_FILE}; `appliance muse export` makes such a folder.") from None
    except ValueError as error:
        raise Failure(f"{folder / MANIFEST_FILE} is not an export's manifest: {error}.") from None


def read_part(folder: Path, part: Part) -> bytes:
    path = part_path(folder, part)
    if not path.exists():
        raise Failure(f"{path} is missing; export again.")
    content = path.read_bytes()
    if sha256_hex(content) != part.sha256:
        raise Failure(f"{path} has been altered since it was exported; export again.")
    return content


def export_to(muse: Muse, folder: Path, progress: Progress = quietly, collections: Sequence[str] = ()) -> Manifest:
    """Fill a new folder, or finish one that was interrupted. A finished export is never overwritten."""
    manifest = _resumable(muse, folder) if folder.exists() and any(folder.iterdir()) else None
    if manifest is None or manifest.partial or collections:  # A manifest does not say which collections it holds.
        manifest = create_export(muse, collections)
        files.make_folder(folder)
        for stale in folder.glob("part-*.jsonl"):
            stale.unlink()
        files.write(folder / MANIFEST_FILE, msgspec.json.format(msgspec.json.encode(manifest)), replace=True)
    with progress([part for part in manifest.parts if not part_path(folder, part).exists()]) as parts:
        for part in parts:
            files.write(part_path(folder, part), download(muse, manifest, part), replace=True)
    return manifest


def _resumable(muse: Muse, folder: Path) -> Manifest | None:
    """None if the interrupted export is gone from the server."""
    manifest = read_manifest(folder) if (folder / MANIFEST_FILE).exists() else None
    if manifest is None or all(part_path(folder, part).exists() for part in manifest.parts):
        raise BadUsage(f"{folder} is not empty, and holds no unfinished export; name a new folder.")
    with suppress(ApiError):
        muse.call("GET", f"{MEMORY}/exports/{manifest.id}")
        return manifest
    return None


def pin_authority(destination: Muse, source: Muse) -> None:
    """The key comes from the source server itself, never from an archive."""
    key = source.transport.call("GET", "/api/memory-policy")["authority"]["public_key"]
    pin = {"public_key": key, "origin": source.membership.audience}
    destination.call("PUT", f"{MEMORY}/authority", pin, credentials=destination.master)


def stage(destination: Muse, manifest: Manifest, content_of: Callable[[Part], bytes], progress: Progress) -> Any:
    """Stage whichever parts the destination lacks. Returns its preview."""
    preview = destination.call("POST", f"{MEMORY}/imports", {"manifest": manifest})
    with progress([manifest.parts[number] for number in preview["missing_parts"]]) as parts:
        for part in parts:
            preview = destination.call("PUT", f"{MEMORY}/imports/{preview['id']}/parts/{part.part}", content_of(part))
    return preview


def apply(destination: Muse, previewed: Any, head_for: Callable[[str], Any]) -> Any:
    """`head_for` gets a challenge signed by the source."""
    path = f"{MEMORY}/imports/{previewed['id']}"
    head = head_for(destination.call("GET", path)["challenge"])  # A fresh one: the owner may have taken their time.
    decision = {"decision": "import", "preview_revision": previewed["preview_revision"], "head": head}
    return destination.call("POST", f"{path}/apply", decision)


def import_from(
    destination: Muse, source: Muse, folder: Path, approve: Callable[[Any], None], progress: Progress = quietly
) -> Any:
    """Import an export of `source` on the same server. `approve` sees the preview, and raises to leave it staged."""
    manifest = read_manifest(folder)
    if manifest.source.instance_key != destination.transport.call("GET", "/api/memory-policy")["instance_key"]:
        raise Failure(
            f"This export is from {manifest.source.origin}, and only that server knows what was forgotten since;"
            " move the memory with `appliance muse handoff`."
        )
    if manifest.source.actor_id != source.membership.actor_id:
        raise BadUsage("This export is another muse's; name that muse's identity file with --source-identity.")
    pin_authority(destination, source)
    preview = stage(destination, manifest, lambda part: read_part(folder, part), progress)
    approve(preview)
    request = {"manifest": manifest, "target_actor_id": destination.membership.actor_id}
    return apply(
        destination, preview, lambda asked: source.call("POST", f"{MEMORY}/heads", request | {"challenge": asked})
    )
