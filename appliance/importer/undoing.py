"""Finding the records that the import of a path brought."""

from collections.abc import Iterator
from pathlib import Path, PurePath

from appliance.client import identity as identity_file
from appliance.client.api import Api
from appliance.client.collection_names import known_names
from appliance.client.muse import Muse
from appliance.importer import origins
from appliance.importer.match import is_within
from appliance.importer.remote import RemoteMemory
from appliance.importer.state import StateFile, hashed
from appliance.protocol.records import Record, files_of


def records_from(muse: Muse, identity: Path, path: Path, collections: tuple[str, ...]) -> Iterator[Record]:
    """With their older versions. The path need not exist any more."""
    path, held = path.expanduser().resolve(), identity_file.load(identity)
    name, writable = origins.name_of(path), muse.membership.writable_collections
    for collection in collections or writable or known_names(Api(muse)):
        remote = RemoteMemory(muse, collection, [], [])
        # Only the state file knows where a record came from if an earlier release wrote it.
        followed = (one for one in StateFile(identity, held, collection).load([]).files if is_within(one, hashed(path)))
        keys = {version.key for file in followed for entry in file.entries for version in entry.versions if version.key}
        ids = {used.id for used in remote.used_keys(list(keys))}
        for record in remote.records(None):
            files = files_of(record)
            if any(PurePath(file).is_relative_to(name) for file in files) if files else record.id in ids:
                yield record
