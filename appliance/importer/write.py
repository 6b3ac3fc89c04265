"""Carrying out the plan's steps, in batches. Only what the server lacks is sent, so a rerun resumes."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from appliance.importer import labels
from appliance.importer.citing import Citations, Fate
from appliance.importer.notes import Note
from appliance.importer.plan import ImportPlan, Outcome, Step
from appliance.importer.read import Reading
from appliance.importer.remote import RemoteMemory
from appliance.importer.state import Labelled
from appliance.protocol.errors import ApiError, Failure
from appliance.protocol.records import BATCH_RECORDS, BatchOutcome, Content, Source, UsedKey

NOTES_AT_ONCE = 500
REQUEST_BYTES = 200_000  # The server lets batches larger than an ordinary request in only one at a time.
MAX_SUPERSEDED = 32  # By one record.


class Imported(NamedTuple):
    note: Note
    outcome: Outcome
    id: str | None = None
    supersedes: tuple[str, ...] = ()


class NoteWriter:
    """In a dry run it changes nothing, and says what it would do.

    `again` is as for the plan. `copies` gives, by a note's digest, a record that its new one is to supersede.
    """

    def __init__(
        self,
        remote: RemoteMemory,
        reading: Reading,
        plan: ImportPlan,
        again: Collection[bytes],
        copies: Mapping[bytes, str],
        *,
        dry_run: bool,
    ) -> None:
        self._remote, self._reading, self._plan, self._dry_run = remote, reading, plan, dry_run
        self._again, self._copies = again, copies
        self._previewed: set[bytes] = set()

    def write_all(self) -> Iterator[Imported]:
        """Files that cite go first and together, since their sources are checked before anything is written."""
        reading = self._reading
        self._pass_over_right_labels()
        yield from self._write([note for file in reading.files if file.cites for note in reading.notes_of(file)])
        notes = (note for file in reading.files if not file.cites for note in reading.notes_of(file))
        while some := list(islice(notes, NOTES_AT_ONCE)):
            yield from self._write(some)

    def _pass_over_right_labels(self) -> None:
        """A new state file knows no record's labels. Most are right, which a list shows sooner than reading each."""
        labelled = self._plan.state.labelled
        unknown = {one: step for one, step in self._plan.to_relabel().items() if step.key not in labelled}
        if self._remote.may_read and self._remote.is_quicker_to_list(len(unknown)):
            for record in self._remote.records(None):
                if (step := unknown.get(record.id)) and (marks := step.labels) is not None:
                    wanted = self._content(self._reading.note_at(step.offsets[0]), step)
                    if not labels.changes(record, wanted, None, marks):
                        labelled[step.key], step.labels = Labelled(marks), None

    def _write(self, notes: list[Note]) -> Iterator[Imported]:
        if not notes:
            return
        with _stopping_at(notes[0]):
            citations = Citations(self._remote, notes, self._again)
            steps = self._plan.steps_for(citations.notes)
            self._restore(steps)
        for batch in _batches(list(zip(citations.notes, steps, strict=True))):
            yield from self._write_batch(batch, citations)
        for note in citations.notes if not self._dry_run else ():
            with _stopping_at(note):
                citations.supersede_as_exported(note)

    def _restore(self, steps: list[Step]) -> None:
        ids = [record_id for step in steps for record_id in step.restores]
        held = set(ids) if not self._remote.may_forget else set() if self._dry_run else self._remote.restore(ids)
        for step in steps:
            step.restores, step.supersedes = (), tuple(one for one in step.supersedes if one not in held)
            if step.used and step.used.id in held:
                step.outcome = "trashed"

    def _write_batch(self, batch: list[tuple[Note, Step]], citations: Citations) -> Iterator[Imported]:
        unwritten: dict[bytes, Fate] = {}
        new: dict[str, Note] = {}  # By key.
        for note, step in batch:
            if step.outcome == "written" and step.key not in new:
                with _stopping_at(note):
                    fate = citations.instead_of_writing(note)
                if fate:
                    unwritten[note.digest] = fate
                else:
                    step.supersedes += tuple(filter(None, [self._copies.get(note.digest)]))
                    new[step.key] = note._replace(content=citations.with_local_sources(self._new_content(note, step)))
        sent = self._preview(list(new.values())) if self._dry_run else self._send(list(new.items()))
        for note, step in batch:
            if fate := unwritten.get(note.digest):
                imported = Imported(note, fate.outcome, fate.record.id if fate.record else None)
            else:
                imported = self._take(new.pop(step.key, note), step, sent)
                revision = (step.used.revision or 1) if step.used and step.outcome == "already_present" else None
                fate = Fate(imported.outcome, Source(imported.id, revision) if imported.id and revision else None)
            citations.note_fate(note, fate)
            yield imported

    def _take(self, note: Note, step: Step, sent: Iterator[BatchOutcome]) -> Imported:
        """Finish the step, and leave it done for any other place that the note is in."""
        if step.outcome == "written":
            item = next(sent)
            step.outcome, step.used = item.outcome, UsedKey(step.key, item.id, revision=1)
            step.supersedes = step.supersedes if item.outcome == "written" else ()
        elif step.outcome in ("already_present", "restored"):
            with _stopping_at(note):
                self._revise(note, step)
        imported = Imported(note, step.outcome, step.used.id if step.used else None, step.supersedes)
        step.supersedes, step.labels = (), None
        if step.used and step.outcome not in ("forgotten", "trashed"):
            step.used.trash_reason = None
            step.outcome = "already_present"
        return imported

    def _content(self, note: Note, step: Step) -> Content:
        if len(step.offsets) < 2:
            return note.content
        return labels.merged([self._reading.note_at(offset).content for offset in step.offsets])

    def _new_content(self, note: Note, step: Step) -> Content:
        content = self._content(note, step)
        if not content.occurred_at:
            content = replace(content, undated=True)
        return replace(content, supersedes=_with_more(content, step.supersedes)) if step.supersedes else content

    def _preview(self, notes: list[Note]) -> Iterator[BatchOutcome]:
        for note in notes:
            outcome = BatchOutcome(None, "already_present" if note.digest in self._previewed else "written")
            self._previewed.add(note.digest)
            yield outcome

    def _send(self, notes: list[tuple[str, Note]]) -> Iterator[BatchOutcome]:
        with _stopping_at(notes[0][1]):
            try:
                outcomes = self._remote.write([(key, note.content) for key, note in notes])
            except ApiError as error:
                if len(notes) == 1 or error.status not in (400, 413):
                    raise
                outcomes = []
        # After a refusal they go singly, up to the one that is refused or that passes the quota.
        yield from outcomes or (outcome for note in notes for outcome in self._send([note]))

    def _revise(self, note: Note, step: Step) -> None:
        """Bring a record's labels up to date, and let it supersede earlier versions that are still current."""
        used = step.used
        expiry = note.content.expires_at if used and used.trash_reason == "expired" else None
        is_due = step.labels is not None or step.supersedes or expiry
        if not (is_due and used and used.id and self._remote.may_read) or (self._dry_run and used.trashed):
            step.supersedes = ()
            return
        record, wanted = self._remote.read(used.id), self._content(note, step)
        before = self._plan.state.labelled.get(step.key)
        was_undone = bool(before and before.revision > record.revision)
        # A correction makes a record active, which is right only if a restore withheld it for an import's own revision.
        is_cured = was_undone and record.withheld and record.payload == wanted.payload
        if record.damaged or (record.state != "active" and not is_cured):
            step.supersedes = ()
            return
        changes: dict[str, Any] = {}
        if step.labels is not None:
            marks = before.marks if before else None
            changes = (
                labels.overwriting(record, wanted) if was_undone else labels.changes(record, wanted, marks, step.labels)
            )
        if changes.keys() - {"external_sources"} and step.outcome == "already_present":
            step.outcome = "revised"
        # One that it lists already is current only because the owner has reinstated it.
        step.supersedes = tuple(one for one in step.supersedes if one not in record.supersedes)
        if step.supersedes:
            changes["supersedes"] = _with_more(record, step.supersedes)
        if expiry:
            changes["expires_at"] = expiry
        revision = min(before.revision, record.revision) if before else 1
        if (changes or is_cured) and not self._dry_run:
            revision = self._remote.correct(record, **changes).revision
        if step.labels is not None:
            self._plan.state.labelled[step.key] = Labelled(step.labels, revision)


def _with_more(content: Content, superseded: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys([*(content.supersedes or ()), *superseded]))[-MAX_SUPERSEDED:]


def _batches(steps: list[tuple[Note, Step]]) -> Iterator[list[tuple[Note, Step]]]:
    """A note that cites another goes in a later batch, because it needs the id that the other gets."""
    batch: list[tuple[Note, Step]] = []
    size = 0
    for note, step in steps:
        cited, note_size = {source.id for source in note.content.sources}, len(msgspec.json.encode(note.content))
        is_full = len(batch) == BATCH_RECORDS or size + note_size > REQUEST_BYTES
        if batch and (is_full or (cited and any(earlier.exported_id in cited for earlier, _ in batch))):
            yield batch
            batch, size = [], 0
        batch.append((note, step))
        size += note_size
    if batch:
        yield batch


@contextmanager
def _stopping_at(note: Note) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        raise Failure(f"{note.place}: {error} ({error.code}) The same command resumes from here.") from None
