"""Writing notes to memory. A rerun adds no duplicates, and brings back nothing that was forgotten."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple

import msgspec

from appliance.client.memory import ROOT, Memory
from appliance.client.muse import Muse
from appliance.client.notes import Note
from appliance.protocol.errors import ApiError, BadUsage, Failure
from appliance.protocol.records import Source


class Loaded(NamedTuple):
    place: str
    outcome: Literal["written", "already_present", "forgotten"]
    record: Source | None


def load(muse: Muse, notes: Sequence[Note]) -> Iterator[Loaded]:
    """Exported records get new ids, and cite each other by those, so that a forget still reaches what derives."""
    ordered = _sources_first(notes)
    memory = Memory(muse)
    here = _outside_sources(memory, notes)
    began = muse.call("GET", "/v1/me/brief")["now"]
    seen: set[str] = set()
    for note in ordered:
        try:
            loaded = _original(memory, note) or _write(
                muse, note, here, None if note.idempotency_key in seen else began
            )
        except ApiError as error:
            raise Failure(f"{note.place}: {error} ({error.code}) The same command resumes from here.") from None
        seen.add(note.idempotency_key)
        if note.exported_id:
            here[note.exported_id] = loaded.record
        yield loaded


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


def _outside_sources(memory: Memory, notes: Sequence[Note]) -> dict[str, Source | None]:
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


def _original(memory: Memory, note: Note) -> Loaded | None:
    """An export may be loaded into the very memory that it came from."""
    return _look_up(memory, note.exported_id, note.place) if note.exported_id else None


def _look_up(memory: Memory, record_id: str, place: str) -> Loaded | None:
    try:
        return Loaded(place, "already_present", Source(record_id, memory.read(record_id).revision))
    except ApiError as error:
        if error.code == "memory_forgotten":
            return Loaded(place, "forgotten", None)
        if error.code == "not_found":
            return None
        raise


def _write(muse: Muse, note: Note, here: dict[str, Source | None], began: str | None) -> Loaded:
    """A replay is answered as the first write was, so it is told apart by being older than `began`."""
    sources = [source for cited in note.content.sources if (source := here[cited.id])]
    if len(sources) < len(note.content.sources):
        return Loaded(note.place, "forgotten", None)
    try:
        record = Memory(muse).write(msgspec.structs.replace(note.content, sources=sources), note.idempotency_key)
    except ApiError as error:
        if error.code == "memory_forgotten":
            return Loaded(note.place, "forgotten", None)
        if error.code != "idempotency_conflict":
            raise
        # Loaded before, with other defaults.
        earlier = muse.call("GET", f"{ROOT}/operations/{note.idempotency_key}")
        return Loaded(note.place, "already_present", Source(earlier["id"], 1))
    is_new = began is not None and record.created_at >= began
    return Loaded(note.place, "written" if is_new else "already_present", Source(record.id, record.revision))
