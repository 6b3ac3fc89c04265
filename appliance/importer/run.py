"""An import, from the notes that were read to the records that the server holds."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

from appliance.client import identity as identity_file
from appliance.client import namespaces, note_secret
from appliance.client.api import Api
from appliance.client.collection_names import known_names
from appliance.client.muse import Muse
from appliance.importer import old_keys
from appliance.importer.keys import NoteKeys, is_current, note_key
from appliance.importer.notes import Note, digest_of
from appliance.importer.plan import ImportPlan
from appliance.importer.read import ReadFile, Reading
from appliance.importer.remote import RemoteMemory, WhyTrashed
from appliance.importer.state import State, StateFile, UsedCollections
from appliance.importer.write import Imported, NoteWriter
from appliance.protocol.encoding import to_ms
from appliance.protocol.errors import BadUsage
from appliance.protocol.records import GENERAL, Content

MAX_SUBJECTS_LISTED = 20  # With more, it takes fewer requests to list the whole memory.


class Options(NamedTuple):
    sync: bool = False
    force: bool = False
    again: bool = False
    dry_run: bool = False
    collection: str | None = None


class Owner(Protocol):
    """Whoever runs the import. In a dry run they are asked too, and should agree."""

    def agrees_to_load(self, forgotten: list[Note]) -> bool: ...
    def agrees_to_trash(self, ids: list[str]) -> bool: ...
    def see(self, imported: Imported) -> None: ...


class Missing(NamedTuple):
    """The records of notes that are no longer in their files."""

    trashed: int  # With their derivatives.
    kept: int


def run(muse: Muse, identity: Path, reading: Reading, options: Options, owner: Owner, warnings: list[str]) -> Missing:
    held = identity_file.load(identity)
    state_file = StateFile(identity, held, options.collection or GENERAL)
    used, writable = UsedCollections(identity, held), muse.membership.writable_collections
    imported_into = [name for name in used.names() if writable is None or name in writable]
    remote = RemoteMemory(muse, options.collection, imported_into, warnings)
    if options.sync:
        _require_followable(reading, force=options.force)
    _look_in_homes(muse, remote, reading, note_secret.of(held), sync=options.sync)
    projects = list(_projects(reading, remote, options.collection, writable))

    def load(remote: RemoteMemory, reading: Reading) -> Missing:
        job = _Import(remote, note_secret.of(held), state_file, reading, options, warnings)
        again, copies = job.ask_about_forgotten(owner, has_owners_secret=note_secret.is_the_owners(held))
        plan = job.plan(again)
        job.save(plan.state)
        for imported in NoteWriter(remote, reading, plan, again, copies, dry_run=options.dry_run).write_all():
            owner.see(imported)
        missing = job.trash_missing(plan, owner)
        job.save(plan.state)
        return missing

    with state_file.locked():
        if not options.dry_run:
            used.add(options.collection or GENERAL)
        missing = load(remote, replace(reading, files=[file for file in reading.files if not file.collections]))
        for project, files in projects:
            load(project, Reading(reading.spool, files))
    return missing


def _look_in_homes(muse: Muse, remote: RemoteMemory, reading: Reading, secret: bytes, *, sync: bool) -> None:
    """Each of Mem0's users has a collection. A sync must also find those of users who are no longer in the files."""
    homes, writable = set(reading.homes.values()), muse.membership.writable_collections
    ending = namespaces.collection_of(namespaces.of_mem0_user(""))
    homes.update(name for name in (known_names(Api(muse)) if sync else ()) if name.endswith(ending))
    home_of = {note_key(secret, note, number): home for note, home in reading.homes.items() for number in range(2)}
    notes = (note for file in reading.files for note in reading.notes_of(file)) if reading.homes else ()
    home_of |= {key: GENERAL for note in notes for key in old_keys.of(note)}
    remote.look_in(sorted(name for name in homes if writable is None or name in writable), home_of)


def _projects(
    reading: Reading, remote: RemoteMemory, named: str | None, writable: Collection[str] | None
) -> Iterator[tuple[RemoteMemory, list[ReadFile]]]:
    """The turns of coding assistants, by collection. A conversation that changed folder may be captured in several."""
    files: dict[str, list[ReadFile]] = defaultdict(list)
    visited: dict[str, set[str]] = defaultdict(set)
    for file in (file for file in reading.files if file.collections):
        files[named or file.collections[0]].append(file)
        visited[file.name].update(file.collections)
    for collection, some in files.items():
        if writable is not None and collection not in writable:
            raise BadUsage(
                f"{some[0].name} belongs in the collection {collection!r}, where this key may not write. Leave it out"
                " with --exclude, or name another with --collection. Nothing was written."
            )
        others = {name for file in some for name in visited[file.name] if writable is None or name in writable}
        yield remote.for_project(collection, sorted(others)), some


def _require_followable(reading: Reading, *, force: bool) -> None:
    for file in reading.files:
        if not file.path or file.cites:
            cause = "holds records that cite others or were exported" if file.cites else "is not a file"
            raise BadUsage(f"--sync cannot follow {file.name}, which {cause}. Nothing was written.")
    if reading.empty and not force:
        raise _refusal(f"{reading.empty[0]} has no notes in it")


def _refusal(cause: str) -> BadUsage:
    return BadUsage(
        f"{cause}, so nothing was changed. Is its disk mounted, and the right branch checked out? If notes have moved,"
        " import their new place first. If they are meant to go, add --force, which sends them to the trash."
    )


@dataclass
class _Import:
    remote: RemoteMemory
    secret: bytes
    state_file: StateFile
    reading: Reading
    options: Options
    warnings: list[str]

    def __post_init__(self) -> None:
        self._keeps_state = not self.reading.files or any(file.outlines is not None for file in self.reading.files)

    def plan(self, again: Collection[bytes]) -> ImportPlan:
        state = self.state_file.load(self.warnings) if self._keeps_state else State()
        plan = ImportPlan(self.reading, state, self.remote, self.secret, again)
        for root, lost, had in plan.losses() if self.options.sync and not self.options.force else ():
            if 2 * lost > had:
                raise _refusal(f"{root} has lost over half its notes ({lost:,} of {had:,})")
        return plan

    def save(self, state: State) -> None:
        try:
            if self._keeps_state and not self.options.dry_run:
                self.state_file.save(state)
        except OSError as error:
            if self.options.sync:
                raise
            path = self.state_file.path
            self.warnings.append(f"{path} cannot be written ({error.strerror}), so an edit will not be recognised.")

    def ask_about_forgotten(self, owner: Owner, *, has_owners_secret: bool) -> tuple[set[bytes], Mapping[bytes, str]]:
        """Rehearse the import if need be. Returns the notes to load though forgotten, and the copies to supersede."""
        may_have_copies = self.remote.may_read and not has_owners_secret
        if not self.options.again and not may_have_copies:
            return set(), {}
        forgotten: dict[bytes, Note] = {}
        new: dict[bytes, Note] = {}
        known: set[str | None] = set()
        for imported in NoteWriter(self.remote, self.reading, self.plan(()), (), {}, dry_run=True).write_all():
            known.update([imported.id, *imported.supersedes] if may_have_copies else ())
            if imported.outcome == "forgotten" or (imported.outcome == "written" and may_have_copies):
                (forgotten if imported.outcome == "forgotten" else new).setdefault(imported.note.digest, imported.note)
        copies = self._copies_of(new, known)
        # Copies show that these files were imported under another secret. Any note without one may have been forgotten.
        doubtful = [note for digest, note in new.items() if copies and digest not in copies]
        listed = [*forgotten.values(), *doubtful]
        if self.options.again and (not listed or owner.agrees_to_load(listed)):
            return set(forgotten), copies
        if copies:
            raise BadUsage(
                f"{new[next(iter(copies))].place} is in memory already, under a note secret that this identity file"
                " lacks, so it cannot tell which notes were forgotten. Nothing was written. Use the owner's file, or"
                " one from `appliance muse grant --memory --out FILE`. Or add --again, which lists them and asks."
            )
        return set(), {}

    def _copies_of(self, notes: dict[bytes, Note], known: set[str | None]) -> dict[bytes, str]:
        """By a note's digest, a current record that says the same and that this import does not know."""
        by_saying = {_saying(note.content): digest for digest, note in notes.items()}
        subjects = {note.content.subject for note in notes.values()}
        if None in subjects or len(subjects) > MAX_SUBJECTS_LISTED:
            subjects = {None}
        records = (record for subject in subjects for record in self.remote.records(subject))
        unknown = (record for record in records if record.id not in known and not record.superseded_at)
        return {digest: record.id for record in unknown if (digest := by_saying.get(_saying(record)))}

    def trash_missing(self, plan: ImportPlan, owner: Owner) -> Missing:
        missing = plan.missing()
        reasons = {record_id: reason for records in missing.values() for record_id, reason in records.items()}
        reasons |= dict.fromkeys(self._withdrawn_records(), "note_missing")
        if not self.options.sync:
            return Missing(0, len(reasons))
        going = list(dict.fromkeys(self.remote.trash(list(reasons), "note_missing", dry_run=True)))
        if going and not owner.agrees_to_trash(going):
            return Missing(0, len(reasons))
        if not self.options.dry_run:
            order: list[WhyTrashed] = ["history", "note_missing"]
            going = [one for why in order for one in self.remote.trash([i for i in reasons if reasons[i] == why], why)]
        for entry in missing:
            entry.was_trashed = True
        return Missing(len(going), 0)

    def _withdrawn_records(self) -> list[str]:
        """Those that an earlier import made of saved memories that no longer stand."""
        notes, keys = self.reading.withdrawn, NoteKeys(self.remote, self.secret)
        keys.look_up(notes, {key for note in notes.values() for key in old_keys.of(note)})
        return [used.id for used in keys.used.values() if used.id and is_current(used)]


def _saying(content: Content) -> bytes:
    return digest_of([content.payload, content.subject, content.occurred_at and to_ms(content.occurred_at)])
