"""Deciding what to write, supersede and forget, from the matched notes and from what the server says of their keys."""

import re
import secrets
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from appliance.client.memory import Memory
from appliance.client.muse import Muse
from appliance.importer import used_keys
from appliance.importer.match import Comparison, Matcher
from appliance.importer.notes import KEY_PREFIX
from appliance.importer.read import Outline, Reading
from appliance.importer.state import Entry, FollowedFile, Version, digest
from appliance.importer.write import patiently
from appliance.protocol.errors import ApiError
from appliance.protocol.records import UsedKey, text_of

MAX_SUPERSEDED = 32  # By one record.


class Step(NamedTuple):
    key: str  # To write the note under.
    used: UsedKey | None  # If it is there already, or forgotten.
    supersedes: tuple[str, ...] = ()


@dataclass
class ImportPlan:
    steps: dict[str, Step] = field(default_factory=dict)  # By the note's own key.
    removed: list[str] = field(default_factory=list)  # The records of notes that are no longer in their files.
    outdated: int = 0  # How many records a sync would supersede, if this is not one.


def plan(muse: Muse, followed: list[FollowedFile], reading: Reading, *, sync: bool) -> ImportPlan:
    """Also brings `followed` up to date."""
    return _Planner(muse, followed, reading, sync).plan()


class _Planner:
    def __init__(self, muse: Muse, followed: list[FollowedFile], reading: Reading, sync: bool) -> None:
        self._memory, self._followed, self._reading, self._sync = Memory(muse), followed, reading, sync
        self._matcher = Matcher(followed, reading)
        self._comparisons = self._matcher.comparisons
        outlines = [outline for one in self._comparisons for outline in one.outlines]
        # A note that is in two files is one record, so an entry of any file may be the one that knows it.
        wanted = {digest(outline.key) for outline in outlines}
        self._twins = {one.versions[-1].note: one.versions for one in self._live() if one.versions[-1].note in wanted}
        histories = [entry.versions for one in self._comparisons for entry in one.before.entries]
        histories += self._twins.values()
        keys = [version.key for versions in histories for version in versions]
        self._earlier_keys = {version.key for versions in histories for version in versions[:-1]}
        for outline in outlines:
            if digest(outline.key) not in self._twins:
                keys += filter(None, [outline.key, outline.former_key])
        self._used = used_keys.look_up(muse, keys)

    def _live(self) -> list[Entry]:
        files = (file for file in self._followed if file not in self._matcher.gone)
        return [entry for file in files for entry in file.entries if not entry.is_removed]

    def plan(self) -> ImportPlan:
        self._matcher.match(self._words_of)
        claimed = {entry.versions[-1].key for entry in self._live()}
        for comparison in sorted(self._comparisons, key=self._was_loaded_by_0_1_0, reverse=True):
            self._update(comparison, claimed)
        current = {entry.versions[-1].key for entry in self._live()}
        plan = ImportPlan()
        for comparison in self._comparisons:
            for outline, entry in comparison.matches.items():
                self._add_step(plan, outline, entry, current)
            for entry in comparison.before.entries:
                if entry.is_removed:
                    plan.removed += (used.id for used in self._held(entry.versions, current) if used.id)
        plan.removed = list(dict.fromkeys(plan.removed))
        return plan

    def _words_of(self, note: Entry | Outline) -> set[str]:
        """The state file has no text, so an entry's is read from its record."""
        if isinstance(note, Outline):
            text = text_of(self._reading.note_at(note.offset).content)
        elif (used := self._used.get(note.versions[-1].key)) and used.id:
            try:
                text = text_of(patiently(partial(self._memory.read, used.id)))
            except ApiError as error:
                if error.code != "scope_required":
                    raise
                text = ""
        else:
            text = ""
        return set(re.findall(r"\w+", text.casefold()))

    def _was_loaded_by_0_1_0(self, comparison: Comparison) -> bool:
        return all(outline.former_key in self._used for outline in comparison.outlines)

    def _update(self, comparison: Comparison, claimed: set[str]) -> None:
        """0.1.0 made one record of a line that files share. It stands for the line in each file that 0.1.0 loaded
        whole, and otherwise only in the first to claim it, so that a later file's line gets a record of its own."""
        taken_by_others = set() if self._was_loaded_by_0_1_0(comparison) else claimed
        for outline in comparison.outlines:
            if entry := comparison.matches.get(outline):
                self._revise(entry, outline)
            else:
                entry = comparison.matches[outline] = Entry(self._first_versions(outline, taken_by_others), b"")
            entry.section, entry.is_removed = outline.section, False
        removed = [entry for entry in comparison.before.entries if entry not in self._matcher.taken]
        for entry in removed:
            entry.is_removed = True
        kept = [comparison.matches[outline] for outline in comparison.outlines]
        claimed.update(entry.versions[-1].key for entry in kept)
        comparison.before.entries = kept + removed

    def _first_versions(self, outline: Outline, taken_by_others: set[str]) -> list[Version]:
        if versions := self._twins.get(digest(outline.key)):
            return list(versions)
        former = self._used.get(outline.former_key or "")
        if former and outline.key not in self._used and not (former.id and former.key in taken_by_others):
            return [_version(former.key, outline)]
        return [_version(self._writable(outline.key) if outline.key in self._earlier_keys else outline.key, outline)]

    def _revise(self, entry: Entry, outline: Outline) -> None:
        last, note = entry.versions[-1], digest(outline.key)
        is_renamed = last.unnamed == outline.unnamed and last.key in self._used and entry not in self._matcher.moved
        if last.note == note or (is_renamed and not self._sync):
            return
        known = [*entry.versions, *self._twins.get(note, ())]
        key = self._writable(next((one.key for one in reversed(known) if one.note == note), outline.key))
        entry.versions = [*(one for one in entry.versions if one.key != key), _version(key, outline)]

    def _writable(self, key: str) -> str:
        """A note that returns to words that were superseded needs a new record, and so a new key."""
        return KEY_PREFIX + secrets.token_hex(32) if key in self._used and self._used[key].superseded else key

    def _held(self, versions: list[Version], current: set[str]) -> list[UsedKey]:
        """What the server has for these versions, but for any that is a current note of some file."""
        return [self._used[one.key] for one in versions if one.key in self._used and one.key not in current]

    def _add_step(self, plan: ImportPlan, outline: Outline, entry: Entry, current: set[str]) -> None:
        *earlier, last = entry.versions
        same_words = [self._used[one.key] for one in earlier if one.words == last.words and one.key in self._used]
        used = self._used.get(last.key) or (same_words[-1] if same_words and not same_words[-1].id else None)
        outdated = [one.id for one in self._held(earlier, current) if one.id and not one.superseded]
        if used and not used.id:
            plan.removed += outdated  # No record can supersede them.
            outdated = []
        elif not self._sync:
            plan.outdated += len(outdated)
            outdated = []
        if twin := plan.steps.get(outline.key):
            outdated += twin.supersedes
            last, used = _version(twin.key, outline), twin.used
            entry.versions = [*(one for one in entry.versions if one.key != last.key), last]
        plan.steps[outline.key] = Step(last.key, used, tuple(dict.fromkeys(outdated))[-MAX_SUPERSEDED:])


def _version(key: str, outline: Outline) -> Version:
    return Version(key, digest(outline.key), outline.words, outline.unnamed)
