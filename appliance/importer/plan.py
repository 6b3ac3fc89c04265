"""Deciding what to do about each note, from its history in the state file and from what the server says of its keys.

Only a deliberate forget keeps a note out of memory. Any other note that is in its file gets its record back from the
trash, or else a new one.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from appliance.importer import old_keys
from appliance.importer.histories import Histories, History, up_to
from appliance.importer.keys import NoteKeys, is_current, is_forgotten
from appliance.importer.labels import Marks, shared
from appliance.importer.likeness import sketch_of
from appliance.importer.match import NoteMatcher, is_within, pair_files
from appliance.importer.notes import Note
from appliance.importer.read import Outline, Reading
from appliance.importer.remote import RemoteMemory, WhyTrashed
from appliance.importer.state import NO_RECORD, Entry, Labelled, State, Version, hashed
from appliance.protocol.records import UsedKey

Outcome = Literal["written", "already_present", "revised", "restored", "trashed", "forgotten"]


@dataclass(slots=True)
class Step:
    """What to do about one note, however many places it is in."""

    outcome: Outcome
    key: str
    used: UsedKey | None = None  # None if it is to be written, or kept out.
    restores: tuple[str, ...] = ()  # The ids to bring back from the trash: its record's, and those of its history.
    supersedes: tuple[str, ...] = ()
    offsets: tuple[int, ...] = ()  # Of the places where it was read, if the state file follows it.
    labels: Marks | None = None  # Set if the record's labels may be out of date.


class ImportPlan:
    """Making one brings `state` up to date. `again` has the digests of the forgotten notes to load all the same."""

    def __init__(
        self, reading: Reading, state: State, remote: RemoteMemory, secret: bytes, again: Collection[bytes]
    ) -> None:
        self.state = state
        self._reading, self._remote, self._secret, self._again = reading, remote, secret, again
        self._keys = NoteKeys(remote, secret)
        self._steps: dict[bytes, Step] = {}
        self._histories = Histories(state, self._keys.used)

        self._comparisons, gone, departed = pair_files(state.files, reading)
        self._histories.add_departed(departed)
        self._look_up()
        self._old_records = old_keys.OldRecords(state, self._comparisons, reading, self._keys.used, remote)
        NoteMatcher(reading, remote, self._keys).match(self._comparisons)
        self._continued = {entry for one in self._comparisons for entry in one.matches.values()}
        places = self._update_files()
        properties = {one.digest: file for file in self._comparisons for one in file.outlines if one.is_properties}
        for digest in sorted(places, key=lambda one: (one in properties, one not in self._old_records.loaded_by_0_1_0)):
            is_barred = digest in properties and self._is_all_forgotten(properties[digest].outlines)
            self._steps[digest] = self._decide(places[digest], is_barred=is_barred)

        # A note that is in two files is one record, which stays current while either has it.
        others = (entry for file in state.files if file not in gone for entry in file.entries if not entry.is_removed)
        self._present = {*others, *(entry for pairs in places.values() for _, entry in pairs)}
        self._claims: dict[str, Marks] = {}  # The keys of notes that are in a file, with their labels.
        for entry in self._present:
            key = entry.versions[-1].key
            self._claims[key] = shared(tuple(sorted({*self._claims.get(key, ()), *entry.labels}))) if key else ()
        for digest, step in self._steps.items():
            if step.outcome != "forgotten":
                self._add_history(step, [entry for _, entry in places[digest]])
                self._add_labels(step, digest)

    def _is_all_forgotten(self, outlines: list[Outline]) -> bool:
        """Properties describe the other notes of their file, and must not bring back what those said."""
        steps = [self._steps.get(one.digest) for one in outlines if not one.is_properties]
        return bool(steps) and all(step and step.outcome == "forgotten" for step in steps)

    def to_relabel(self) -> dict[str, Step]:
        """By id, the steps whose records' labels may be out of date."""
        steps = (step for step in self._steps.values() if step.labels is not None)
        return {step.used.id: step for step in steps if step.used and step.used.id}

    def steps_for(self, notes: list[Note]) -> list[Step]:
        """Messages and exported records can be too many to plan ahead, and need no state file."""
        unplanned = [note for note in notes if note.digest not in self._steps]
        keys, steps = NoteKeys(self._remote, self._secret), {}
        keys.look_up((note.digest for note in unplanned), {key for note in unplanned for key in old_keys.of(note)})
        for note in unplanned:
            own = keys.series(note.digest) or old_keys.record_of(note, old_keys.of(note), keys.used, self._remote)
            steps[note.digest] = self._step_from(own, note.digest, keys, is_returning=False)
        return [steps.get(note.digest) or self._steps[note.digest] for note in notes]

    def _look_up(self) -> None:
        """Ask about every key that these notes have, have had, or had in an earlier release."""
        entries = {entry for one in self._comparisons for entry in one.before.entries}
        outlines = {outline.digest: outline for one in self._comparisons for outline in one.outlines}
        keys = set()
        for digest, outline in outlines.items():
            if not (holders := self._histories.holders([digest])):
                note = self._reading.note_at(outline.offset)
                keys.update(old_keys.of(note))
                holders = self._histories.holders(old_keys.digests_of(note))
            entries.update(holders, self._histories.origins(outline))
        keys.update(version.key for entry in entries for version in entry.versions if version.key)
        self._keys.look_up(outlines, keys)

    def _update_files(self) -> dict[bytes, list[tuple[Outline, Entry]]]:
        """Give each file its entries as they now are. Returns the places of each note."""
        places = defaultdict(list)
        for one in self._comparisons:
            removed = [entry for entry in one.before.entries if entry not in self._continued]
            for entry in removed:
                entry.is_removed = True
            self._histories.add_departed(removed)
            kept = [one.matches.get(outline) or Entry([]) for outline in one.outlines]
            one.before.entries = kept + removed
            for outline, entry in zip(one.outlines, kept, strict=True):
                places[outline.digest].append((outline, entry))
        return places

    def _decide(self, places: list[tuple[Outline, Entry]], *, is_barred: bool) -> Step:
        """Choose the note's key, and add it to the history of each of its places."""
        outline, entries = places[0][0], [entry for _, entry in places]
        note = self._reading.note_at(outline.offset)
        digests = [note.digest, *old_keys.digests_of(note)]
        holders = dict.fromkeys([*entries, *self._histories.holders(digests)])
        histories = [entry.versions for entry in holders if entry.versions]
        own = self._own_keys(note, outline, entries, histories)
        has_changed = any(entry.versions[-1].note not in digests for entry in entries if entry.versions)
        is_returning = has_changed or (bool(own) and own[-1].key in self._histories.replaced)
        step = self._step_from(own, note.digest, self._keys, is_returning=is_returning)
        is_message = outline.has_id and note.content.thread  # Those are many and long, and nobody rewords them.
        sketch = b"" if is_message else sketch_of(note.content, is_dated=outline.is_dated)
        barring = list(self._histories.barring(outline, entries, histories, own))
        barring += self._histories.reworded(outline, sketch, entries)
        if (barring or is_barred) and note.digest not in self._again and not any(map(is_current, own)):
            step = Step("forgotten", NO_RECORD)
        step.offsets = tuple(outline.offset for outline, _ in places)

        inherited = list(barring[0]) if barring else up_to(histories[0], outline.words) if histories else []
        for place, entry in places:
            entry.versions = entry.versions or list(inherited)
            if step.outcome == "forgotten":
                self._histories.keep_out(entry, place, own, barring)
            if step.outcome != "forgotten" or not entry.sketch:
                entry.sketch = sketch
            self._continue(entry, place, step.key, digests[1:])
        return step

    def _own_keys(self, note: Note, outline: Outline, entries: list[Entry], histories: list[History]) -> list[UsedKey]:
        """The used keys that stand for this note, of which the last is the one that counts."""
        used, versions = self._keys.used, [version for history in histories for version in history]
        own = (
            self._keys.series(note.digest)
            or [used[version.key] for version in versions if version.note == note.digest and version.key in used]
            or self._old_records.claim(note, versions)
        )
        lasts = (entry.versions[-1] for entry in entries if entry.versions)
        same_words = [used[last.key] for last in lasts if last.words == outline.words and last.key in used]
        if not own and not outline.given_subject and any(entry.given_subject for entry in entries):
            return same_words  # Leaving out --subject does not take a subject away.
        if own and is_forgotten(own[-1]):  # It may have been loaded again under another heading, and keeps that record.
            is_later = any(version.key == own[-1].key for entry in entries for version in entry.versions)
            return own + [one for one in same_words if is_later and not one.superseded and not is_forgotten(one)]
        return own

    def _step_from(self, own: list[UsedKey], note: bytes, keys: NoteKeys, *, is_returning: bool) -> Step:
        """`own` are the note's used keys. A superseded record stays so, unless the file has gone back to its words."""
        latest = next(filter(is_current, reversed(own)), own[-1] if own else None)
        if latest and is_forgotten(latest):
            return Step("written", keys.next_key(note)) if note in self._again else Step("forgotten", NO_RECORD)
        if not latest or not latest.id or (latest.superseded and is_returning):
            return Step("written", keys.next_key(note))
        if latest.trashed:
            return Step("restored", latest.key, latest, restores=(latest.id,))
        return Step("already_present", latest.key, latest)

    def _continue(self, entry: Entry, outline: Outline, key: str, old_digests: list[bytes]) -> None:
        def stays(earlier: Version) -> bool:
            if earlier.key == key:
                return key == NO_RECORD and earlier.note != outline.digest
            # 0.2.0 gave a line the record that it had made for the same line under another --subject.
            used = self._keys.used.get(earlier.key)
            return not (key and outline.given_subject and earlier.note in old_digests and used and is_current(used))

        entry.versions = [*filter(stays, entry.versions), Version(key, outline.digest, outline.words)]
        entry.section, entry.is_removed, entry.labels = outline.section, False, outline.labels
        entry.given_subject = outline.given_subject or entry.given_subject
        entry.was_trashed &= key == NO_RECORD

    def _records_of(self, versions: list[Version]) -> list[tuple[Version, UsedKey, str]]:
        """Those that the server has, with their ids, but for any that is a note of some file."""
        used = ((one, self._keys.used.get(one.key)) for one in versions if one.key not in self._claims)
        return [(version, one, one.id) for version, one in used if one and one.id]

    def _add_history(self, step: Step, entries: list[Entry]) -> None:
        """The earlier versions come back from the trash with a note, and are superseded by it."""
        restores, supersedes = list(step.restores), []
        for entry in entries:
            earlier = self._records_of(entry.versions)
            for version, used, record_id in earlier:
                is_latest, is_same = used is earlier[-1][1], version.words == entry.versions[-1].words
                is_wanted = is_latest and is_same and not used.superseded and not is_forgotten(used)
                if used.trashed and not (used.trash_reason == "note_missing" or is_wanted):
                    continue
                restores += [record_id] * used.trashed
                # A forget finds a record's history by these links, so a new record always has one.
                if not used.superseded or (is_latest and not step.used):
                    supersedes.append(record_id)
        step.restores = tuple(dict.fromkeys(restores))
        step.supersedes = () if step.used and step.used.superseded else tuple(dict.fromkeys(supersedes))

    def _add_labels(self, step: Step, note: bytes) -> None:
        marks, labelled = self._claims[step.key], self.state.labelled.get(step.key)
        if not step.used:
            self.state.labelled[step.key] = Labelled(marks)
        elif not labelled or labelled.marks != marks or labelled.revision > (step.used.revision or 1):
            # A record that stands in for a forgotten one must not be given that one's headings.
            series = self._keys.series(note)
            step.labels = None if series and is_forgotten(series[-1]) else marks

    def _missing_entries(self) -> Iterator[Entry]:
        """The entries that are no longer in their files, or are there only in a form that is forgotten."""
        for entry in (entry for one in self._comparisons for entry in one.before.entries):
            if not entry.was_trashed and (entry.is_removed or entry.versions[-1].key == NO_RECORD):
                yield entry

    def missing(self) -> dict[Entry, dict[str, WhyTrashed]]:
        """The records that a sync sends to the trash. Any that is history of a note in some file stays."""
        living = (entry for entry in self._present if entry.versions[-1].key != NO_RECORD)
        history = {version.key for entry in living for version in entry.versions}
        superseded = {record_id for step in self._steps.values() for record_id in step.supersedes}
        missing: dict[Entry, dict[str, WhyTrashed]] = {}
        for entry in self._missing_entries():
            missing[entry] = {
                record_id: "history" if self._histories.bars(entry.versions, version.words) else "note_missing"
                for version, used, record_id in self._records_of(entry.versions)
                if not used.trashed and not (used.key in history and (used.superseded or record_id in superseded))
            }
        return missing

    def losses(self) -> Iterator[tuple[str, int, int]]:
        """For each path that was named, how many notes a sync would take from it, and how many it had."""
        lost = {entry for entry, records in self.missing().items() if records and entry.is_removed}
        compared = {one.before for one in self._comparisons}
        unread = [file for file in self.state.files if file not in compared]  # Their notes are not lost.
        for root in self._reading.roots:
            within = hashed(root)
            entries = [
                entry for one in self._comparisons if is_within(one.before, within) for entry in one.before.entries
            ]
            count = len(lost.intersection(entries))
            kept = sum(not entry.is_removed for file in unread if is_within(file, within) for entry in file.entries)
            yield str(root), count, count + kept + len(self._continued.intersection(entries))
