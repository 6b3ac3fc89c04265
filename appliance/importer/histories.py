"""What the state file knows of a note's past, and above all whether that keeps it out of memory.

The server knows that a key is forgotten. Only a note's history shows that the same words have since been given another
heading or file, or that they are an older version of what was forgotten.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from appliance.importer.keys import is_forgotten
from appliance.importer.likeness import says_again
from appliance.importer.match import every_wording, may_continue
from appliance.importer.read import Outline
from appliance.importer.state import NO_RECORD, Entry, State, Version
from appliance.protocol.records import UsedKey

History = list[Version]


class Histories:
    def __init__(self, state: State, used: Mapping[str, UsedKey]) -> None:
        self._used = used
        self._holders: dict[bytes, list[Entry]] = defaultdict(list)  # By each note that they are, or have been.
        self._departed: dict[bytes, list[Entry]] = defaultdict(list)  # By their words.
        self.replaced: set[str] = set()  # The keys of versions that a later one has followed.
        for entry in (entry for file in state.files for entry in file.entries):
            for note in {version.note for version in entry.versions}:
                self._holders[note].append(entry)
            self.replaced.update([version.key for version in entry.versions if version.key][:-1])

    def holders(self, digests: Iterable[bytes]) -> list[Entry]:
        return [entry for digest in digests for entry in self._holders.get(digest, ())]

    def add_departed(self, entries: Iterable[Entry]) -> None:
        """They have left their place, or may have."""
        for entry in entries:
            for words in every_wording(entry):
                self._departed[words].append(entry)

    def origins(self, outline: Outline) -> list[Entry]:
        """The departed entries that a note may have come from."""
        origins = () if outline.is_dated else self._departed.get(outline.words, ())
        return [entry for entry in origins if may_continue(entry, outline)]

    def bars(self, history: History, words: bytes) -> bool:
        """Whether the last record with these words was forgotten, or a later version that superseded it was.

        Words that were kept out as a rewording never had a record, so the one before them counts.
        """
        was_forgotten = is_reworded = False
        for version in reversed(history):
            used = self._used.get(version.key)
            was_forgotten |= bool(used and is_forgotten(used))
            is_reworded |= version.words == words and version.key == NO_RECORD
            if (version.words == words or is_reworded) and (used or was_forgotten):
                return was_forgotten
        return False

    def barring(
        self, outline: Outline, entries: list[Entry], histories: list[History], own: list[UsedKey]
    ) -> Iterator[History]:
        """`entries` are the note's places, `histories` those of all that have been this note, and `own` its keys."""
        for history in histories:
            is_up_to_date = not own or any(version.key == own[-1].key for version in history)
            if is_up_to_date and self.bars(history, outline.words):
                yield history
        # A note that is new here, or has been away, may have been forgotten while it stood somewhere else.
        if any(entry.is_removed or not entry.versions for entry in entries):
            met = {version.key for entry in entries for version in entry.versions}
            for origin in self.origins(outline):
                if self.bars([version for version in origin.versions if version.key not in met], outline.words):
                    yield origin.versions

    def reworded(self, outline: Outline, sketch: bytes, entries: list[Entry]) -> Iterator[History]:
        """The histories of those of a note's places where it says, in new words, what was forgotten there."""
        for entry in entries:
            is_repeat = outline.words not in every_wording(entry) and says_again(sketch, entry.sketch)
            if is_repeat and self.bars(entry.versions, entry.versions[-1].words):
                yield entry.versions

    def keep_out(self, entry: Entry, outline: Outline, own: list[UsedKey], barring: list[History]) -> None:
        """Give the entry the keys that bar its words, so that they stay out under their next heading too."""
        met = [*own, *(self._used.get(version.key) for history in barring for version in history)]
        forgotten = [used for used in met if used and is_forgotten(used)]
        for used in (*own[-1:], *forgotten[-1:]):
            if all(version.key != used.key for version in entry.versions):
                same = [number for number, version in enumerate(entry.versions, 1) if version.words == outline.words]
                entry.versions.insert(max(same, default=0), Version(used.key, outline.digest, outline.words))


def up_to(history: History, words: bytes) -> History:
    """For a copy of a note: what came before it, and not what another copy has become since."""
    last = max((number for number, version in enumerate(history) if version.words == words), default=len(history))
    return history[: last + 1]
