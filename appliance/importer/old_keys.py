"""Recognising the records that 0.1.0 and 0.2.0 imported. Their keys were bare hashes, and no new record gets one."""

from collections.abc import Iterable, Mapping

from appliance.importer.keys import is_readable
from appliance.importer.match import Comparison
from appliance.importer.notes import Note, digest_of
from appliance.importer.read import Reading
from appliance.importer.remote import RemoteMemory
from appliance.importer.state import State, Version
from appliance.protocol.records import UsedKey


def of(note: Note) -> list[str]:
    return [*note.keys_in_0_2_0, *filter(None, [note.key_in_0_1_0])]


def digests_of(note: Note) -> list[bytes]:
    """What a state file from 0.2.0 knows the note by."""
    return [digest_of(key) for key in note.keys_in_0_2_0]


def record_of(note: Note, keys: Iterable[str], used: Mapping[str, UsedKey], remote: RemoteMemory) -> list[UsedKey]:
    """The first of these keys that has made a record of this note, if any has.

    They leave out --subject, so the record under one may be about someone else.
    """
    for found in filter(None, map(used.get, keys)):
        is_in_doubt = note.own_subject != note.content.subject and remote.may_read and is_readable(found)
        subjects = (None, note.content.subject, note.own_subject)
        if not (is_in_doubt and found.id) or remote.read(found.id).subject in subjects:
            return [found]
    return []


class OldRecords:
    """`record_of` for notes that the state file follows.

    0.1.0 made one record of a line that files share. It stands for the line in each file that 0.1.0 loaded whole, and
    otherwise only in the first to claim it, so that a later file's line gets a record of its own.
    """

    def __init__(
        self,
        state: State,
        comparisons: list[Comparison],
        reading: Reading,
        used: Mapping[str, UsedKey],
        remote: RemoteMemory,
    ) -> None:
        self._used, self._remote = used, remote
        self._claimed = {entry.versions[-1].key for file in state.files for entry in file.entries}
        self.loaded_by_0_1_0 = {
            outline.digest
            for file in comparisons
            if all(reading.note_at(one.offset).key_in_0_1_0 in used for one in file.outlines if not one.is_properties)
            for outline in file.outlines
            if not outline.is_properties
        }

    def claim(self, note: Note, versions: list[Version]) -> list[UsedKey]:
        """`versions` are those of the entries that have been this note. A reverted note's key is known only there."""
        digests = digests_of(note)
        remembered = [version.key for version in reversed(versions) if version.note in digests]
        shared = self._used.get(note.key_in_0_1_0 or "")
        is_taken = shared and shared.id and shared.key in self._claimed and note.digest not in self.loaded_by_0_1_0
        keys = [*remembered, *note.keys_in_0_2_0, *([shared.key] if shared and not is_taken else [])]
        found = record_of(note, keys, self._used, self._remote)
        self._claimed.update(one.key for one in found)
        return found
