"""Archives in a folder or an object store: their names, their order, and fetching one."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, NamedTuple

from appliance.protocol.encoding import from_ms, sha256_hex, to_ms
from appliance.protocol.errors import ArchiveUnreadable
from appliance.recovery.archives import archive
from appliance.recovery.archives.archive import LogPosition, Manifest
from appliance.recovery.archives.streams import Progress, no_progress
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import ObjectStore, cause

NAME_TIME = r"[0-9]{8}T[0-9]{6}\.[0-9]{3}Z"
MAX_CACHED_MANIFESTS = 4_000

_TIME_FORMAT = "%Y%m%dT%H%M%S.%f"
_NAME = re.compile(rf"musespace-({NAME_TIME})-([0-9a-f]{{8}})\.tar\.age")


class StoredArchive(NamedTuple):
    name: str
    size: int
    tag: str
    made_ms: int
    owner: str


class Inventoried(NamedTuple):
    stored: StoredArchive
    manifest: Manifest | None  # None if the start of the archive is damaged.

    @property
    def as_of_ms(self) -> int:
        return self.manifest.as_of_ms if self.manifest else self.stored.made_ms

    @property
    def log_position(self) -> LogPosition | None:
        return self.manifest.change_log if self.manifest else None


# A server asks for the order of its archives every few minutes, and an object store charges for each read.
_manifests: dict[tuple[str, StoredArchive], Manifest] = {}


def owner_id(key: RecoveryKey) -> str:
    """Identifies the recovery key in names, so that instances can share a folder without touching each other's."""
    return sha256_hex(key.authority_signer.public)[:8]


def format_time(ms: int) -> str:
    return f"{from_ms(ms).strftime(_TIME_FORMAT)[:-3]}Z"


def parse_time(text: str) -> int:
    return to_ms(datetime.fromisoformat(text).astimezone(UTC))


def name_for(key: RecoveryKey, made_ms: int) -> str:
    return f"musespace-{format_time(made_ms)}-{owner_id(key)}.tar.age"


def everyones_archives(store: ObjectStore) -> list[StoredArchive]:
    """Whichever recovery key made them, by the time in their names."""
    try:
        listing = store.list()
    except FileNotFoundError:
        return []
    return [
        StoredArchive(name, size, tag, parse_time(match[1]), match[2])
        for name, size, tag in listing
        if (match := _NAME.fullmatch(name))
    ]


def archives(store: ObjectStore, key: RecoveryKey) -> list[StoredArchive]:
    """The archives made with this recovery key, by the time in their names."""
    return [stored for stored in everyones_archives(store) if stored.owner == owner_id(key)]


def in_order(store: ObjectStore, key: RecoveryKey) -> list[Inventoried]:
    """The same, oldest first by the numbers in their manifests, since a clock can be wrong.

    A damaged archive ranks above all with earlier names, so that a restore says that it passes it over.
    """
    ranked: list[tuple[tuple[float, int], Inventoried]] = []
    for stored in archives(store, key):
        try:
            manifest = _manifest_of(store, stored, key)
        except FileNotFoundError:  # It has just expired.
            continue
        if manifest:
            # Two servers can take the same number during a restore. The new one has seen more of the journal.
            rank = (float(manifest.number), manifest.journal_seq if manifest.number else 0)
        else:
            rank = (max((rank[0] for rank, _ in ranked), default=0) + 0.5, 0)
        ranked.append((rank, Inventoried(stored, manifest)))
    return [inventoryd for _, inventoryd in sorted(ranked, key=lambda pair: pair[0])]


def _manifest_of(store: ObjectStore, stored: StoredArchive, key: RecoveryKey) -> Manifest | None:
    cache_key = str(store), stored
    if (manifest := _manifests.get(cache_key)) is None:
        with store.download(stored.name) as source:
            manifest = archive.peek(source, key)
        if len(_manifests) >= MAX_CACHED_MANIFESTS:
            _manifests.clear()
        if manifest:
            _manifests[cache_key] = manifest
    return manifest


def put(store: ObjectStore, key: RecoveryKey, folder: Path, manifest: Manifest, progress: Progress) -> str:
    """Store the folder as an archive, and return its name. One that does not read back is deleted again."""
    name = name_for(key, manifest.as_of_ms)
    with (
        progress("Encrypting", manifest.size) as advance,
        closing(archive.pack(folder, manifest, key, advance)) as chunks,
    ):
        store.upload(name, chunks)
    try:
        fetch(f"{store}/{name}", key, None, progress)
    except BaseException:
        store.delete(name)
        raise
    return name


def manifest_at(location: str, key: RecoveryKey) -> Manifest:
    """Of one archive, whatever it is called."""
    place, _, name = location.rpartition("/")
    with reading(location), open_store(place or "/").download(name) as source:
        manifest = archive.peek(source, key)
    return manifest or fetch(location, key, None)  # Unpacking it says what is wrong.


def fetch(location: str, key: RecoveryKey, folder: Path | None, progress: Progress = no_progress) -> Manifest:
    """Unpack the archive at `location` into `folder`. If `folder` is None, only verify it."""
    place, _, name = location.rpartition("/")
    with ExitStack() as stack:
        with reading(location):
            source: BinaryIO = stack.enter_context(open_store(place or "/").download(name))
        return archive.unpack(source, location, key, folder, progress)


@contextmanager
def reading(location: str) -> Iterator[None]:
    """Turn a store's OSErrors into ArchiveUnreadable."""
    try:
        yield
    except OSError as error:
        raise ArchiveUnreadable(f"{location} cannot be read: {cause(error)}.") from None
