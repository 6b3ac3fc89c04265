"""Writing notes to memory. A rerun adds no duplicates, and brings back nothing that was forgotten."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple, TypeVar

import msgspec
from msgspec import UNSET

from appliance.client.memory import Memory
from appliance.client.muse import Muse
from appliance.importer.notes import Note
from appliance.protocol.errors import ApiError, BadUsage, Failure
from appliance.protocol.records import BATCH_RECORDS, Source

T = TypeVar("T")

REQUEST_BYTES = 200_000  # The server lets batches larger than an ordinary request in only one at a time.


class Loaded(NamedTuple):
    place: str
    outcome: Literal["written", "already_present", "forgotten"]
    record: Source | None


def load(muse: Muse, notes: Sequence[Note]) -> Iterator[Loaded]:
    """Exported records get new ids, and cite each other by those, so that a forget still reaches what derives."""
    replacements = _replacements(notes)
    ordered = _sources_first(_without_replacements(notes, replacements))
    memory = Memory(muse)
    here = outside_sources(memory, notes)
    for batch in _batches(ordered):
        known = [original_of(memory, note) or _if_source_forgotten(note, here) for note in batch]
        new = [_citing_local(note, here) for note, loaded in zip(batch, known, strict=True) if not loaded]
        written = _write(memory, new)
        for note, outcome in zip(batch, known, strict=True):
            loaded = outcome or next(written)
            if note.exported_id:
                here[note.exported_id] = loaded.record
            yield loaded
    for note in ordered:
        if older := replacements.get(note.exported_id):
            _supersede(memory, note, here, older)


def _replacements(notes: Sequence[Note]) -> dict[str | None, list[str]]:
    """By exported id, the exported records that each one keeps superseded."""
    superseded = {note.exported_id for note in notes if note.superseded}
    return {
        note.exported_id: [older for older in note.content.supersedes or () if older in superseded]
        for note in notes
        if note.exported_id
    }


def _without_replacements(notes: Sequence[Note], replacements: dict[str | None, list[str]]) -> list[Note]:
    """Exported records are superseded once all have their new ids. One whose successor is gone can only be tagged."""
    replaced = {older for ids in replacements.values() for older in ids}

    def plain(note: Note) -> Note:
        tags = note.content.tags + ["superseded"] * (note.superseded and note.exported_id not in replaced)
        return note._replace(content=msgspec.structs.replace(note.content, supersedes=UNSET, tags=tags))

    return [plain(note) if note.exported_id else note for note in notes]


def _supersede(memory: Memory, note: Note, here: dict[str, Source | None], exported_ids: list[str]) -> None:
    """A record that has been revised since it was loaded is left alone, so a rerun undoes nothing."""
    newer, older = here[note.exported_id or ""], [held.id for one in exported_ids if (held := here[one])]
    try:
        if newer and older and newer.id != note.exported_id:
            record = patiently(partial(memory.read, newer.id))
            if record.revision == 1:
                patiently(partial(memory.correct, record, supersedes=older))
    except ApiError as error:
        raise _stopped_at(note, error) from None


def _batches(notes: list[Note]) -> Iterator[list[Note]]:
    """A note that cites another goes in a later batch, because it needs the id that the other gets."""
    batch: list[Note] = []
    size = 0
    for note in notes:
        cited, note_size = {source.id for source in note.content.sources}, len(msgspec.json.encode(note.content))
        is_full = len(batch) == BATCH_RECORDS or size + note_size > REQUEST_BYTES
        if batch and (is_full or (cited and any(earlier.exported_id in cited for earlier in batch))):
            yield batch
            batch, size = [], 0
        batch.append(note)
        size += note_size
    if batch:
        yield batch


def patiently(request: Callable[[], T]) -> T:
    """Wait out a rate limit, however long: a large file is sure to reach one."""
    while True:
        try:
            return request()
        except ApiError as error:
            if error.code != "rate_limited":
                raise
            time.sleep(error.retry_after)


def _stopped_at(note: Note, error: ApiError) -> Failure:
    return Failure(f"{note.place}: {error} ({error.code}) The same command resumes from here.")


def _write(memory: Memory, notes: list[Note]) -> Iterator[Loaded]:
    if not notes:
        return
    try:
        outcomes = patiently(partial(memory.write_many, [(note.idempotency_key, note.content) for note in notes]))
    except ApiError as error:
        if len(notes) == 1 or error.status not in (400, 413):
            raise _stopped_at(notes[0], error) from None
        for note in notes:  # Those before the one that is refused, or that passes the quota, are then written.
            yield from _write(memory, [note])
        return
    for note, item in zip(notes, outcomes, strict=True):
        yield Loaded(
            note.place,
            "already_present" if item.outcome == "trashed" else item.outcome,
            Source(item.id, 1) if item.id else None,
        )


def _sources_first(notes: Sequence[Note]) -> list[Note]:
    """The file's order, which threads go by, unless a correction has made a record cite a later one."""
    position = {note.exported_id: number for number, note in enumerate(notes)}
    needs = {
        number: [position[source.id] for source in note.content.sources if source.id in position]
        for number, note in enumerate(notes)
    }
    rank: dict[int, tuple[int, int]] = {}
    try:
        for number in TopologicalSorter(needs).static_order():
            last, depth = max((rank[needed] for needed in needs[number]), default=(-1, 0))
            rank[number] = max((number, 0), (last, depth + 1))
    except CycleError as cycle:
        raise BadUsage(f"{notes[cycle.args[1][0]].place}: its sources lead back to it. Nothing was written.") from None
    return [notes[number] for number in sorted(rank, key=rank.__getitem__)]


def outside_sources(memory: Memory, notes: Sequence[Note]) -> dict[str, Source | None]:
    """The cited records that are not among the notes. None stands for one that is forgotten."""
    inside = {note.exported_id for note in notes}
    found: dict[str, Source | None] = {}
    for note in notes:
        for source in note.content.sources:
            if source.id not in inside and source.id not in found:
                if not (held := _look_up(memory, source.id, note.place)):
                    raise BadUsage(
                        f"{note.place}: its source {source.id} is neither in memory nor in these files;"
                        " give every part of an export, each with --from. Nothing was written."
                    )
                found[source.id] = held.record
    return found


def original_of(memory: Memory, note: Note) -> Loaded | None:
    """An export may be loaded into the very memory that it came from."""
    try:
        return _look_up(memory, note.exported_id, note.place) if note.exported_id else None
    except ApiError as error:
        raise _stopped_at(note, error) from None


def _look_up(memory: Memory, record_id: str, place: str) -> Loaded | None:
    try:
        return Loaded(place, "already_present", Source(record_id, patiently(partial(memory.read, record_id)).revision))
    except ApiError as error:
        if error.code == "memory_forgotten":
            return Loaded(place, "forgotten", None)
        if error.code == "not_found":
            return None
        raise


def _if_source_forgotten(note: Note, here: dict[str, Source | None]) -> Loaded | None:
    return None if all(here[cited.id] for cited in note.content.sources) else Loaded(note.place, "forgotten", None)


def _citing_local(note: Note, here: dict[str, Source | None]) -> Note:
    sources = [here[cited.id] for cited in note.content.sources]
    return note._replace(content=msgspec.structs.replace(note.content, sources=sources))
