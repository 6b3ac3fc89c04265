"""Finding which entry of the state file each note continues, through renames, moves and edits."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from appliance.importer.read import Outline, Reading
from appliance.importer.state import Disk, Entry, FollowedFile, digest, hashed

MAX_COMPARED = 50  # Of the notes in one changed stretch of a file. Beyond it, position alone decides.
MIN_LIKENESS = 0.3

WordsOf = Callable[[Entry | Outline], set[str]]


@dataclass
class Comparison:
    """A file as it was, and as it is."""

    before: FollowedFile
    outlines: list[Outline]  # Without repeats. Empty if the file is gone.
    matches: dict[Outline, Entry] = field(default_factory=dict)

    def new(self) -> list[Outline]:
        return [outline for outline in self.outlines if outline not in self.matches]


class Matcher:
    def __init__(self, followed: list[FollowedFile], reading: Reading) -> None:
        """Files that are read for the first time are added to `followed`."""
        self.taken: set[Entry] = set()
        self.moved: set[Entry] = set()  # To another file.
        self.comparisons: list[Comparison] = []
        roots, listed = [hashed(root) for root in reading.roots], set(map(hashed, reading.listed))
        disk = Disk()

        def is_within(file: FollowedFile) -> bool:
            return any(file.path[: len(root)] == root for root in roots)

        self.gone = {
            file: None for file in followed if file.path not in listed and (is_within(file) or not disk.has(file.path))
        }
        known = {file.path: file for file in followed}
        renames = _Renames(self.gone)
        compared = set()
        for file in reading.files:
            path = hashed(file.path) if file.path else ()
            if file.outlines is None or (path and path in compared):
                continue
            compared.add(path)
            outlines = sorted({outline.key: outline for outline in reversed(file.outlines)}.values())
            before = known.get(path) or renames.take(path, outlines)
            if not before:
                before = FollowedFile(path, [])
                followed += [before] if path else []
            before.path = path
            self.comparisons.append(Comparison(before, outlines))
        self.comparisons += [Comparison(file, []) for file in self.gone if is_within(file)]

    def match(self, words_of: WordsOf) -> None:
        for comparison in self.comparisons:
            entries = sorted(comparison.before.entries, key=lambda entry: entry.is_removed)
            self._by(comparison, _index(entries, lambda entry: entry.versions[-1].note), lambda new: digest(new.key))
            self._by(comparison, self._free(entries, lambda entry: entry.versions[-1].words), lambda new: new.words)
            by_id = self._free(entries, lambda entry: entry.section)
            self._by(comparison, by_id, lambda new: new.section if new.has_id else None)
        vanished = [entry for one in self.comparisons for entry in one.before.entries if not entry.is_removed]
        elsewhere, stayed = self._free(vanished, lambda entry: entry.versions[-1].words), set(self.taken)
        for comparison in self.comparisons:
            self._by(comparison, elsewhere, lambda new: new.words)
        self.moved = self.taken - stayed
        for comparison in self.comparisons:
            for old, new in self._stretches(comparison):
                self._by_likeness(comparison, old, new, words_of)
            self._by_position(comparison)

    def _free(self, entries: Iterable[Entry], trait: Callable[[Entry], Hashable]) -> dict[Hashable, list[Entry]]:
        return _index((entry for entry in entries if entry not in self.taken), trait)

    def _pair(self, comparison: Comparison, outline: Outline, entry: Entry) -> None:
        comparison.matches[outline] = entry
        self.taken.add(entry)

    def _by(
        self, comparison: Comparison, entries: dict[Hashable, list[Entry]], trait: Callable[[Outline], Hashable]
    ) -> None:
        for outline in comparison.new():
            if candidates := entries.get(trait(outline)):
                self._pair(comparison, outline, candidates.pop())

    def _stretches(self, comparison: Comparison) -> Iterator[tuple[list[Entry], list[Outline]]]:
        """The old and the new notes that stand in the same position: after the same note that is in both."""
        old: dict[Entry | None, list[Entry]] = defaultdict(list)
        new: dict[Entry | None, list[Outline]] = defaultdict(list)
        anchor = None
        for entry in comparison.before.entries:
            if entry.is_removed or entry in self.moved:
                continue
            if entry in self.taken:
                anchor = entry
            else:
                old[anchor].append(entry)
        anchor = None
        for outline in comparison.outlines:
            match = comparison.matches.get(outline)
            if match and not match.is_removed and match not in self.moved:
                anchor = match
            elif not match and not outline.has_id:
                new[anchor].append(outline)
        return ((old[anchor], outlines) for anchor, outlines in new.items() if anchor in old)

    def _by_likeness(self, comparison: Comparison, old: list[Entry], new: list[Outline], words_of: WordsOf) -> None:
        """When a note is edited and its neighbour is removed, only their words tell which is which."""
        if not 1 < max(len(old), len(new)) <= MAX_COMPARED:
            return
        old_words, new_words = list(map(words_of, old)), list(map(words_of, new))
        pairs = [
            (len(before & after) / (len(before | after) or 1), entry, outline)
            for entry, before in zip(old, old_words, strict=True)
            for outline, after in zip(new, new_words, strict=True)
        ]
        for likeness, entry, outline in sorted(pairs, key=lambda pair: -pair[0]):
            if likeness >= MIN_LIKENESS and entry not in self.taken and outline not in comparison.matches:
                self._pair(comparison, outline, entry)

    def _by_position(self, comparison: Comparison) -> None:
        """Under the same heading, or under a new one that stands for one that is gone."""
        before = {entry.section for entry in comparison.before.entries if not entry.is_removed}
        lasting = before & {outline.section for outline in comparison.outlines}
        for old, new in self._stretches(comparison):
            by_section = _index(old, lambda entry: entry.section if entry.section in lasting else None)
            for outline in new:
                if candidates := by_section.get(outline.section if outline.section in lasting else None):
                    self._pair(comparison, outline, candidates.pop())


def _index(entries: Iterable[Entry], trait: Callable[[Entry], Hashable]) -> dict[Hashable, list[Entry]]:
    """Each list is in reverse, so that `pop` gives the earliest."""
    index: dict[Hashable, list[Entry]] = defaultdict(list)
    for entry in reversed(list(entries)):
        index[trait(entry)].append(entry)
    return index


class _Renames:
    """A new file is a renamed one if it shares at least half of its notes with a file that is gone."""

    def __init__(self, gone: dict[FollowedFile, None]) -> None:
        self._gone = gone
        self._files_with: dict[bytes, list[FollowedFile]] = defaultdict(list)
        self._sizes = {}
        for file in gone:
            entries = [entry for entry in file.entries if not entry.is_removed] or file.entries
            words = {entry.versions[-1].words for entry in entries}
            self._sizes[file] = len(words)
            for one in words:
                self._files_with[one].append(file)

    def take(self, path: tuple[bytes, ...], outlines: list[Outline]) -> FollowedFile | None:
        words = {outline.words for outline in outlines} if path else set()
        shared = Counter(file for one in words for file in self._files_with.get(one, ()) if file in self._gone)
        share = {file: count / max(len(words), self._sizes[file]) for file, count in shared.items()}
        best = max(share, key=lambda file: (share[file], file.path[-1] == path[-1]), default=None)
        if not best or share[best] < 0.5:
            return None
        del self._gone[best]
        return best
