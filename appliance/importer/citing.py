"""Notes that cite records, and this product's own exported records.

Exported records get new ids. They cite and supersede each other by those, so that a forget still reaches what derives.
"""

from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from appliance.importer.notes import Note
from appliance.importer.plan import Outcome
from appliance.importer.remote import RemoteMemory
from appliance.protocol.errors import ApiError, BadUsage
from appliance.protocol.records import Content, Source

_OUTCOME_OF_REFUSAL: dict[str, Outcome] = {"memory_forgotten": "forgotten", "record_trashed": "trashed"}


class Fate(NamedTuple):
    outcome: Outcome
    record: Source | None = None  # None if it is out of memory, or in a dry run not yet written.


class Citations:
    """What has become of each record that these notes cite or were exported from."""

    def __init__(self, remote: RemoteMemory, notes: Sequence[Note], again: Collection[bytes]) -> None:
        """Checks the sources, before anything is written."""
        self._remote, self._again = remote, again
        self._fates: dict[str, Fate] = {}
        superseded = {note.exported_id for note in notes if note.superseded}
        self._replacements = {
            note.exported_id: [older for older in note.content.supersedes or () if older in superseded]
            for note in notes
            if note.exported_id
        }
        replaced = {older for ids in self._replacements.values() for older in ids}
        self.notes = _sources_first([_without_replacements(note, replaced) for note in notes])
        inside = {note.exported_id for note in notes}
        for note in notes:
            for source in note.content.sources:
                if source.id not in inside and source.id not in self._fates:
                    if not (fate := self._look_up(source.id)):
                        raise BadUsage(
                            f"{note.place}: its source {source.id} is neither in memory nor in these files;"
                            " give every part of an export, each with --from. Nothing was written."
                        )
                    self._fates[source.id] = fate

    def instead_of_writing(self, note: Note) -> Fate | None:
        """An export may be loaded into the very memory that it came from, and a note shares its sources' fate."""
        original = self._look_up(note.exported_id) if note.exported_id else None
        outcomes = {self._fates[source.id].outcome for source in note.content.sources}
        fates = [original, *(Fate(outcome) for outcome in ("forgotten", "trashed") if outcome in outcomes)]
        return next(
            (one for one in fates if one and not (one.outcome == "forgotten" and note.digest in self._again)), None
        )

    def with_local_sources(self, content: Content) -> Content:
        sources = (self._fates[source.id].record for source in content.sources)
        return replace(content, sources=[source for source in sources if source])

    def note_fate(self, note: Note, fate: Fate) -> None:
        if note.exported_id:
            self._fates[note.exported_id] = fate

    def supersede_as_exported(self, note: Note) -> None:
        """Call it once all have their new ids. A record that has been revised since is left alone."""
        fates = [self._fates[one] for one in self._replacements.get(note.exported_id or "", ())]
        newer = self._fates[note.exported_id or ""].record if fates else None
        if newer and newer.id != note.exported_id and (older := [fate.record.id for fate in fates if fate.record]):
            record = self._remote.read(newer.id)
            if record.revision == 1:
                self._remote.correct(record, supersedes=older)

    def _look_up(self, record_id: str) -> Fate | None:
        try:
            return Fate("already_present", Source(record_id, self._remote.read(record_id).revision))
        except ApiError as error:
            if error.code == "not_found":
                return None
            if error.code not in _OUTCOME_OF_REFUSAL:
                raise
            return Fate(_OUTCOME_OF_REFUSAL[error.code])


def _without_replacements(note: Note, replaced: set[str]) -> Note:
    """An exported record is superseded later. One whose successor is gone can only be tagged."""
    if not note.exported_id:
        return note
    tags = note.content.tags + ["superseded"] * (note.superseded and note.exported_id not in replaced)
    return note._replace(content=replace(note.content, supersedes=UNSET, tags=tags))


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
