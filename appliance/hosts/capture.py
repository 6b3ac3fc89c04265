"""Storing the new turns of the transcripts that wait.

Each turn has an idempotency key of its own, which the importer uses too. So reading a transcript again writes nothing
twice and revives nothing, and the position that is kept for each only saves time.
"""

import hashlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Literal

from msgspec import Struct

from appliance import files
from appliance.client import identity as identity_file
from appliance.client import note_secret
from appliance.client.api import Api
from appliance.client.calling import every
from appliance.client.forgetting import in_requests
from appliance.client.muse import Muse
from appliance.client.notebook import Notebook
from appliance.client.recalled import Recalled, RecallNotes
from appliance.client.shapes import BatchItem, NewRecord
from appliance.hosts import waiting
from appliance.hosts.waiting import Queue, Waiting
from appliance.importer.keys import note_key
from appliance.importer.notes import digest_of
from appliance.importer.raw_notes import RawNote
from appliance.importer.turns import notes_of
from appliance.protocol.errors import ApiError
from appliance.protocol.keys import Scope
from appliance.protocol.records import GENERAL, Record, Source
from appliance.transcripts.formats import Conversation
from appliance.transcripts.turns import TranscriptReader

NOTES_AT_ONCE = 25
MAX_SOURCES = 256
TAIL_BYTES = 256
LONGEST_TURN_SECONDS = 3600  # For a transcript without times: how long before its first event it may have begun.

# Stored under the turn's key, so that no later reading of the transcript stores its words after all.
LEFT_OUT = "(This turn is left out, since it repeated a record that was taken away.)"


class Position(Struct):
    version: Literal[1]
    conversation: Conversation
    began: float | None = None
    offset: int = 0
    tail: str = ""  # A hash of the bytes before the offset, which tells whether the file has been written anew.


def send_waiting(queue: Queue) -> None:
    """A transcript that is refused goes on waiting, and the others go ahead. The first refusal is then raised."""
    identity, refused = queue.identity, dict[str, ApiError | OSError]()
    with files.locked(queue.folder, wait=True), Muse.load(identity) as muse:
        muse.transport.be_brief()
        while items := [(path, one) for path, one in queue.items() if one.transcript not in refused]:
            last = {one.transcript: path for path, one in items}
            for path, one in items:
                try:
                    if one.transcript not in refused:
                        _Capture(identity, Api(muse), one).run(queue, to_the_end=path == last[one.transcript])
                        path.unlink(missing_ok=True)
                except (ApiError, OSError) as error:
                    refused[one.transcript] = error
    if refused:
        raise next(iter(refused.values()))


class _Capture:
    def __init__(self, identity: Path, api: Api, item: Waiting) -> None:
        self._api, self._item = api, item
        self._session = item.session or item.transcript
        self._recalled = RecallNotes(identity, api.muse.key)
        self._secret = note_secret.of(identity_file.load(identity))
        self._records: dict[str, Record | Literal["gone", "unknown"]] = {}

    def run(self, queue: Queue, *, to_the_end: bool) -> None:
        item, path = self._item, Path(self._item.transcript)
        if not path.is_file():  # A conversation with no turns has none, and a host deletes its old ones.
            return
        position = waiting.read(queue.position_file(item.transcript), Position)
        with path.open("rb") as file:
            if not position or _tail(file, position.offset) != position.tail:
                position = Position(1, Conversation(item.session or path.stem))
            file.seek(position.offset)
            is_first_reading = position.began is None
            reader = TranscriptReader(position.conversation)
            turns = list(reader.turns(file if to_the_end else _lines_before(file, item.size)))
            position.offset += reader.bytes_read
            position.tail = _tail(file, position.offset)
        if turns and position.began is None:
            position.began = turns[0].when.timestamp() if turns[0].when else item.at - LONGEST_TURN_SECONDS
        shown = self._shown(reader.record_ids, position.began or item.at)
        notes = {self._key_of(note): note for turn in turns for note in notes_of(turn, "")}
        used = self._used_elsewhere(queue, list(notes), is_first_reading=is_first_reading) if notes else set()
        new = (BatchItem(key=key, record=self._record_of(notes[key], shown)) for key in notes if key not in used)
        while some := list(islice(new, NOTES_AT_ONCE)):
            self._api.write_records(some)
        waiting.write(queue.position_file(item.transcript), position)

    def _key_of(self, note: RawNote) -> str:
        return note_key(self._secret, digest_of([note.identity, note.fields["subject"]]), 0)

    def _used_elsewhere(self, queue: Queue, keys: list[str], *, is_first_reading: bool) -> set[str]:
        """A key counts in one collection, and a new transcript may be a fork of a conversation in another project.

        The server no longer lists a collection once all of it is forgotten, so those captured into are noted here.
        """
        captured_into, own = Notebook(queue.identity.with_suffix(".projects.json"), bool), self._item.collection
        if own not in (names := captured_into.read()):
            captured_into.update({own: True})
        if not is_first_reading:
            return set()
        member = self._api.muse.membership
        listed = every(self._api.list_collections) if Scope.MEMORY_READ in member.scopes else ()
        others, writable = {GENERAL, *names, *(one.name for one in listed)} - {own}, member.writable_collections
        return {
            used.key
            for name in (others if writable is None else others.intersection(writable))
            for some in in_requests(keys)
            for used in self._api.list_used_keys(some, collection=name).items
        }

    def _shown(self, in_transcript: set[str], began: float) -> list[Recalled]:
        """The transcript also names the records that reached the model in other ways, such as by a shell command."""
        noted = {one.id for one in self._recalled.shown(self._session, began)}
        others = map(self._record, sorted(in_transcript - noted)[:MAX_SOURCES])
        self._recalled.note([record for record in others if isinstance(record, Record)], self._session)
        return self._recalled.shown(self._session, began)

    def _record_of(self, note: RawNote, shown: list[Recalled]) -> NewRecord:
        labels = {**note.fallbacks, **note.fields}
        text = labels.pop("text")
        repeated = [self._record(record_id) for record_id in self._recalled.repeated_in(text, shown)[:MAX_SOURCES]]
        if "gone" in repeated:
            text, repeated = LEFT_OUT, []
        sources = [Source(record.id, record.revision) for record in repeated if isinstance(record, Record)]
        return NewRecord(
            kind="episode", payload={"text": text}, sources=sources, collection=self._item.collection, **labels
        )

    def _record(self, record_id: str) -> Record | Literal["gone", "unknown"]:
        """One that is invalidated counts as gone, since it cannot be cited."""
        if record_id not in self._records:
            try:
                record = self._api.read_record(record_id)
                self._records[record_id] = record if record.state == "active" else "gone"
            except ApiError as error:
                if error.status not in (404, 410) and error.code not in ("record_damaged", "scope_required"):
                    raise
                self._records[record_id] = "gone" if error.status == 410 else "unknown"
        return self._records[record_id]


def _lines_before(file: BinaryIO, end: int) -> Iterator[bytes]:
    while file.tell() < end and (line := file.readline()):
        yield line


def _tail(file: BinaryIO, offset: int) -> str:
    start = file.seek(max(offset - TAIL_BYTES, 0))
    return hashlib.sha256(file.read(offset - start)).hexdigest()
