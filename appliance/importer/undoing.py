"""Finding the records that the import of a path brought."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path, PurePath

from appliance.client import identity as identity_file
from appliance.client.api import Api
from appliance.client.collection_names import known_names
from appliance.client.muse import Muse
from appliance.importer import old_keys, origins
from appliance.importer.match import is_within
from appliance.importer.raw_notes import Context
from appliance.importer.read import FileReader
from appliance.importer.remote import RemoteMemory
from appliance.importer.state import StateFile, hashed
from appliance.protocol.errors import BadUsage
from appliance.protocol.records import GENERAL, Record, files_of


def records_from(muse: Muse, identity: Path, path: Path, collections: tuple[str, ...]) -> Iterator[Record]:
    """With their older versions. The path need not exist any more."""
    path, held = path.expanduser().resolve(), identity_file.load(identity)
    name, writable = origins.name_of(path), muse.membership.writable_collections
    for collection in collections or writable or known_names(Api(muse)):
        remote = RemoteMemory(muse, collection, [], [])
        # A record that an earlier release wrote names no file, and is known by its key.
        followed = (one for one in StateFile(identity, held, collection).load([]).files if is_within(one, hashed(path)))
        keys = {version.key for file in followed for entry in file.entries for version in entry.versions if version.key}
        keys |= _old_keys_in(path) if collection == GENERAL else set()
        ids = {used.id for used in remote.used_keys(list(keys))}
        for record in remote.records(None):
            files = files_of(record)
            if any(PurePath(file).is_relative_to(name) for file in files) if files else record.id in ids:
                yield record


def _old_keys_in(path: Path) -> set[str]:
    """The state file does not follow messages, nor anything that 0.1.0 imported."""
    with suppress(BadUsage), tempfile.TemporaryFile() as spool:
        reading = FileReader(Context(), {}, None, follow_conversations=False, on_note=lambda: None).read([path], spool)
        notes = chain(reading.withdrawn.values(), (one for file in reading.files for one in reading.notes_of(file)))
        return {key for note in notes for key in old_keys.of(note)}
    return set()
