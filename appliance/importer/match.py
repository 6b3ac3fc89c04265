"""Finding which entry of the state file each note continues, through renames, moves and edits."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from appliance.importer.keys import NoteKeys, is_forgotten
from appliance.importer.likeness import Wording, says_again, sketch_of
from appliance.importer.read import NO_SECTION, Outline, Reading
from appliance.importer.remote import RemoteMemory
from appliance.importer.state import Disk, Entry, FollowedFile, HashedPath, hashed
from appliance.protocol.records import UsedKey, day_of, text_of, time_of

EDITED_IN_PLACE = 0.4  # The least likeness of an edit that stands where the old note stood.
EDITED_ELSEWHERE = 0.8
MAX_COMPARED = 50  # A new note is compared with this many of the old ones, which are the nearest to it.
EXCERPT_CHARACTERS = 200  # The trash shows no more of a record.

Traits = Callable[[Entry], Iterable[Hashable]]


@dataclass
class Comparison:
    """A file as it was, and as it is."""

    before: FollowedFile
    outlines: list[Outline]  # Empty if the file is gone.
    matches: dict[Outline, Entry] = field(default_factory=dict)

    def new(self) -> list[Outline]:
        return [outline for outline in self.outlines if outline not in self.matches]


def is_within(file: FollowedFile, root: HashedPath) -> bool:
    return file.path[: len(root)] == root


class Files(NamedTuple):
    comparisons: list[Comparison]  # Of each file that was read, or is missing from what was named.
    gone: set[FollowedFile]  # Whether they were named or not.
    departed: list[Entry]  # The notes of other files that have left them, or may have, since those files have changed.


def pair_files(followed: list[FollowedFile], reading: Reading) -> Files:
    """Files that are read for the first time are added to `followed`."""
    roots, listed, disk = [hashed(root) for root in reading.roots], set(map(hashed, reading.listed)), Disk()
    passed_over = set(map(hashed, reading.passed_over.paths))
    listed |= {one.path for one in followed if any(one.path[:end] in passed_over for end in range(len(one.path) + 1))}
    named = {file for file in followed if any(is_within(file, root) for root in roots)}
    modified = {file: disk.modified_ns(file.path) for file in followed if file not in named}
    gone = {file: None for file in followed if file.path not in listed and modified.get(file) is None}
    known, renames = {file.path: file for file in followed}, _Renames(gone)
    comparisons, compared = [], set()
    for file in reading.files:
        path = hashed(file.path) if file.path else ()
        if file.outlines is None or (path and path in compared):
            continue
        compared.add(path)
        before = known.get(path) or renames.take(path, file.outlines)
        if not before:
            before = FollowedFile(path, [])
            followed += [before] if path else []
        before.path, before.modified_ns = path, disk.modified_ns(path) or 0
        modified.pop(before, None)
        comparisons.append(Comparison(before, file.outlines))
    departed = [
        old for file, now in modified.items() for old in file.entries if old.is_removed or now != file.modified_ns
    ]
    return Files(comparisons + [Comparison(file, []) for file in gone if file in named], set(gone), departed)


def may_continue(entry: Entry, outline: Outline) -> bool:
    """What was imported as one person's is not an earlier form of what is now imported as another's."""
    return not (entry.given_subject and outline.given_subject) or entry.given_subject == outline.given_subject


class _Renames:
    """A new file is a renamed one if it shares at least half of its notes with a file that is gone."""

    def __init__(self, gone: dict[FollowedFile, None]) -> None:
        self._gone = gone
        self._with_words: dict[bytes, dict[FollowedFile, Entry]] = defaultdict(dict)
        self._sizes = {}
        for file in gone:
            entries = {entry.versions[-1].words: entry for entry in _last_present(file)}
            self._sizes[file] = len(entries)
            for words, entry in entries.items():
                self._with_words[words][file] = entry

    def take(self, path: HashedPath, outlines: list[Outline]) -> FollowedFile | None:
        notes = {outline.words: outline for outline in outlines} if path else {}
        shared = Counter(
            file
            for words, outline in notes.items()
            for file, entry in self._with_words.get(words, {}).items()
            if file in self._gone and may_continue(entry, outline)
        )
        share = {file: count / max(len(notes), self._sizes[file]) for file, count in shared.items()}
        best = max(share, key=lambda file: (share[file], file.path[-1] == path[-1]), default=None)
        if not best or share[best] < 0.5:
            return None
        del self._gone[best]
        return best


def _last_present(file: FollowedFile) -> list[Entry]:
    """Its notes, or if it has been empty or missing, all that it had."""
    return [entry for entry in file.entries if not entry.is_removed] or file.entries


class _Recorded(NamedTuple):
    wording: Wording
    day: str
    characters: int | None  # Set if only that many of its text are known.


class NoteMatcher:
    """Fills in the `matches` of comparisons, from the surest evidence to the least sure."""

    def __init__(self, reading: Reading, remote: RemoteMemory, keys: NoteKeys) -> None:
        self._reading, self._remote, self._keys = reading, remote, keys
        self._taken: set[Entry] = set()

    def match(self, comparisons: list[Comparison]) -> None:
        for one in comparisons:
            entries = one.before.entries
            self._by([one], entries, lambda old: [old.versions[-1].note], lambda new: new.digest)
            self._by(
                [one],
                entries,
                lambda old: [(old.versions[-1].words, old.section)],
                lambda new: (new.words, new.section),
            )
            self._by([one], entries, lambda old: [old.versions[-1].words], lambda new: new.words)
            self._by([one], entries, lambda old: [old.section], lambda new: new.section if new.has_id else None)
            self._by([one], entries, every_wording, lambda new: new.words)
        stayed = set(self._taken)
        everywhere = [entry for one in comparisons for entry in one.before.entries]
        self._by(comparisons, (old for old in everywhere if not old.is_removed), every_wording, lambda new: new.words)
        # Words that left one day's notes some time ago, and now stand in another day's, are a new event.
        self._by(comparisons, everywhere, every_wording, lambda new: None if new.is_dated else new.words)
        for one in comparisons:
            if one.new():
                self._find_edits(one, stayed)

    def _pair(self, comparison: Comparison, outline: Outline, entry: Entry) -> None:
        comparison.matches[outline] = entry
        self._taken.add(entry)

    def _by(
        self,
        comparisons: list[Comparison],
        entries: Iterable[Entry],
        traits: Traits,
        trait: Callable[[Outline], Hashable],
    ) -> None:
        """Pair each new note with the earliest free entry that has its trait, and with a removed one last."""
        index: dict[Hashable, list[Entry]] = defaultdict(list)
        for entry in reversed(sorted((one for one in entries if one not in self._taken), key=_is_removed)):  # noqa: C413
            for one in traits(entry):
                index[one].append(entry)
        for comparison in comparisons:
            for outline in comparison.new():
                candidates = index.get(trait(outline), [])
                while candidates and outline not in comparison.matches:
                    if (entry := candidates.pop()) not in self._taken and may_continue(entry, outline):
                        self._pair(comparison, outline, entry)

    def _find_edits(self, comparison: Comparison, stayed: set[Entry]) -> None:
        """An edit is a similar text under the same heading, or under the one that other notes show has replaced it."""
        lasting = {outline.section for outline in comparison.outlines}
        renamed = {(old.section, new.section) for new, old in comparison.matches.items() if old.section not in lasting}

        def may_be_edit(old: Entry, new: Outline) -> bool:
            is_in_section = old.section in (new.section, NO_SECTION) or (old.section, new.section) in renamed
            return is_in_section and not new.has_id and may_continue(old, new)

        recorded, wording, sketch = cache(self._recorded), cache(self._wording), cache(self._sketch)

        def by_likeness(olds: list[Entry], news: list[Outline], least: float) -> None:
            pairs = []
            for old, new in _near_pairs(olds, news):
                if may_be_edit(old, new) and (was := recorded(old)):
                    words, day = wording(new, was.characters)
                    if (likeness := was.wording.likeness(words))[0] >= least and day in (None, was.day):
                        pairs.append((likeness, old, new))
            for _, old, new in sorted(pairs, key=lambda pair: pair[0], reverse=True):
                if old not in self._taken and new not in comparison.matches:
                    self._pair(comparison, new, old)

        for olds, news in self._stretches(comparison, stayed):
            if self._remote.may_read:
                by_likeness(olds, news, EDITED_IN_PLACE)
            elif len(olds) == len(news):  # A key that cannot read the old texts has only their places to go by.
                for old, new in zip(olds, news, strict=True):
                    if may_be_edit(old, new):
                        self._pair(comparison, new, old)
            for old, new in _near_pairs([one for one in olds if self._is_forgotten(one)], news):
                is_free = old not in self._taken and new not in comparison.matches
                if is_free and may_be_edit(old, new) and says_again(sketch(new), old.sketch):
                    self._pair(comparison, new, old)
        if self._remote.may_read:
            free = [entry for entry in comparison.before.entries if entry not in self._taken]
            by_likeness(free, comparison.new(), EDITED_ELSEWHERE)

    def _stretches(self, comparison: Comparison, stayed: set[Entry]) -> list[tuple[list[Entry], list[Outline]]]:
        """The old and the new notes that stand in the same place: after the same note that is in both."""
        olds: dict[Entry | None, list[Entry]] = {None: []}
        news: dict[Entry | None, list[Outline]] = defaultdict(list)
        anchor = None
        for entry in _last_present(comparison.before):
            if entry in stayed:
                olds[anchor := entry] = []
            elif entry not in self._taken:
                olds[anchor].append(entry)
        anchor = None
        for outline in comparison.outlines:
            if not (match := comparison.matches.get(outline)):
                news[anchor].append(outline)
            elif match in olds:
                anchor = match
        return [(olds[anchor], outlines) for anchor, outlines in news.items()]

    def _latest_key(self, entry: Entry) -> UsedKey | None:
        return next(filter(None, (self._keys.used.get(version.key) for version in reversed(entry.versions))), None)

    def _is_forgotten(self, entry: Entry) -> bool:
        return bool((used := self._latest_key(entry)) and is_forgotten(used))

    def _sketch(self, outline: Outline) -> bytes:
        return sketch_of(self._reading.note_at(outline.offset).content, is_dated=outline.is_dated)

    def _recorded(self, entry: Entry) -> _Recorded | None:
        """The state file has no text, so an entry's comes from its latest record that the server still has."""
        if not (used := self._latest_key(entry)) or not used.id:
            return None
        if not used.trashed:
            record = self._remote.read(used.id)
            return _Recorded(Wording(text_of(record)), day_of(time_of(record), None), None)
        trashed = self._remote.in_trash.get(used.id)
        return _Recorded(Wording(trashed.excerpt), day_of(trashed.at, None), EXCERPT_CHARACTERS) if trashed else None

    def _wording(self, outline: Outline, characters: int | None) -> tuple[Wording, str | None]:
        """With its day, if it has one of its own: a similar note of another day is another event."""
        content = self._reading.note_at(outline.offset).content
        day = content.occurred_at and outline.is_dated and day_of(content.occurred_at.isoformat(), None)
        return Wording(text_of(content)[:characters]), day or None


def _is_removed(entry: Entry) -> bool:
    return entry.is_removed


def every_wording(entry: Entry) -> set[bytes]:
    return {version.words for version in entry.versions}


def _near_pairs(olds: list[Entry], news: list[Outline]) -> Iterator[tuple[Entry, Outline]]:
    for number, new in enumerate(news):
        first = min(number * len(olds) // len(news) - MAX_COMPARED // 2, len(olds) - MAX_COMPARED)
        yield from ((old, new) for old in olds[max(first, 0) : max(first, 0) + MAX_COMPARED])
