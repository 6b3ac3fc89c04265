"""Carrying out an import. It writes only what the server lacks, so repeating a run that was cut off resumes it."""

import gc
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from appliance import files
from appliance.client.memory import Memory
from appliance.client.muse import Muse
from appliance.importer import plan as planning
from appliance.importer import state, used_keys
from appliance.importer import write as loading
from appliance.importer.notes import Note
from appliance.importer.plan import MAX_SUPERSEDED, ImportPlan, Step
from appliance.importer.read import Reading
from appliance.importer.write import Loaded, patiently
from appliance.protocol.errors import BadUsage
from appliance.protocol.records import Content

NOTES_AT_ONCE = 500


class Imported(NamedTuple):
    place: str
    outcome: Literal["written", "already_present", "forgotten"]
    id: str | None
    supersedes: tuple[str, ...] = ()
    content: Content | None = None  # In a dry run, what would be written.


def prepare(
    muse: Muse, identity: Path, reading: Reading, warnings: list[str], *, sync: bool, dry_run: bool
) -> ImportPlan:
    """ImportPlan the import, and unless this is a dry run, save the state file."""
    for file in reading.files if sync else ():
        if not file.path or file.cites:
            cause = "holds records that cite others or were exported" if file.cites else "is not a file"
            raise BadUsage(f"--sync cannot follow {file.name}, which {cause}. Nothing was written.")
    if reading.files and all(file.outlines is None for file in reading.files):
        return ImportPlan()
    path = state.path_beside(identity)
    with files.locked(identity, wait=True):  # Two imports at once must not lose each other's entries.
        followed = state.load(path, muse, warnings)
        plan = planning.plan(muse, followed, reading, sync=sync)
        try:
            if not dry_run:
                state.save(path, muse, followed)
        except OSError as error:
            if sync:
                raise
            warnings.append(f"{path} cannot be written ({error.strerror}), so a rename will not be recognised.")
    return plan


def run(muse: Muse, reading: Reading, plan: ImportPlan, *, dry_run: bool) -> Iterator[Imported]:
    """Files that cite go first and together, since their sources are checked before anything is written."""
    writer = NoteWriter(muse, plan, dry_run)
    if citing := [note for file in reading.files if file.cites for note in reading.notes_of(file)]:
        yield from writer.write_citing(citing)
    notes = (note for file in reading.files if not file.cites for note in reading.notes_of(file))
    while some := list(islice(notes, NOTES_AT_ONCE)):
        yield from writer.write(some)
        gc.collect(1)  # httpx leaves each request in a reference cycle: few objects, but all of the text that was sent.


def _imported(loaded: Loaded, supersedes: tuple[str, ...] = ()) -> Imported:
    return Imported(loaded.place, loaded.outcome, loaded.record.id if loaded.record else None, supersedes)


class NoteWriter:
    def __init__(self, muse: Muse, plan: ImportPlan, dry_run: bool) -> None:
        self._muse, self._memory, self._plan, self._dry_run = muse, Memory(muse), plan, dry_run
        self._previewed: set[bytes] = set()

    def write_citing(self, notes: list[Note]) -> Iterator[Imported]:
        if not self._dry_run:
            yield from map(_imported, loading.load(self._muse, notes))
            return
        loading.outside_sources(self._memory, notes)
        for note, previewed in zip(notes, self.write(notes), strict=True):
            original = loading.original_of(self._memory, note)
            yield _imported(original) if original else previewed

    def write(self, notes: list[Note]) -> Iterator[Imported]:
        steps = self._steps(notes)
        new = [_as_planned(note, step) for note, step in zip(notes, steps, strict=True) if not step.used]
        written = loading.load(self._muse, new)
        for note, step in zip(notes, steps, strict=True):
            if step.used and step.used.id:
                if step.supersedes and not self._dry_run:
                    self._supersede_by(step.used.id, step.supersedes)
                yield Imported(note.place, "already_present", step.used.id, step.supersedes)
            elif step.used:
                yield Imported(note.place, "forgotten", None)
            elif self._dry_run:
                yield self._preview(note, step)
            else:
                yield _imported(next(written), step.supersedes)

    def _steps(self, notes: list[Note]) -> list[Step]:
        keys = [note.idempotency_key for note in notes]
        used = used_keys.look_up(self._muse, (key for key in keys if key not in self._plan.steps))
        return [self._plan.steps.get(key) or Step(key, used.get(key)) for key in keys]

    def _preview(self, note: Note, step: Step) -> Imported:
        if (key := state.digest(step.key)) in self._previewed:
            return Imported(note.place, "already_present", None)
        self._previewed.add(key)
        return Imported(note.place, "written", None, step.supersedes, note.content)

    def _supersede_by(self, record_id: str, older: tuple[str, ...]) -> None:
        """For an edit that a run without --sync has written already."""
        record = patiently(partial(self._memory.read, record_id))
        if added := [one for one in older if one not in record.supersedes]:
            patiently(partial(self._memory.correct, record, supersedes=[*record.supersedes, *added][:MAX_SUPERSEDED]))


def _as_planned(note: Note, step: Step) -> Note:
    if step.supersedes:
        older = [*(note.content.supersedes or ()), *step.supersedes][:MAX_SUPERSEDED]
        note = note._replace(content=msgspec.structs.replace(note.content, supersedes=older))
    return note._replace(idempotency_key=step.key)
