"""The idempotency keys of notes, and what the server says has become of them.

A key makes one record, for good. So a note has a series of keys, and moves to the next when it needs a new record: when
it returns to superseded words, when it returns after the trash's 30 days, or with --again. Each key is an HMAC under
the note secret, so every machine with that secret finds the same series, and nobody else can test a guess at a note.
"""

from collections.abc import Iterable
from itertools import count

from appliance.importer.remote import RemoteMemory
from appliance.protocol.ciphers import keyed_name
from appliance.protocol.records import UsedKey

PREFIX = "note-2-"
LOOK_AHEAD = 8  # A restore can lose the records of some keys in a series, and still know that a later one is forgotten.


def note_key(secret: bytes, note: bytes, number: int) -> str:
    return PREFIX + keyed_name(secret, note.hex(), number).hex()


def is_forgotten(used: UsedKey) -> bool:
    """Whether someone meant its record to go for good, as opposed to a program that sent it to the trash."""
    return used.trash_reason == "history" or not (used.id or used.lapsed)


def is_readable(used: UsedKey) -> bool:
    return bool(used.id) and not used.trashed


def is_current(used: UsedKey) -> bool:
    return is_readable(used) and not used.superseded


class NoteKeys:
    """A note is named here by its digest."""

    def __init__(self, remote: RemoteMemory, secret: bytes) -> None:
        self._remote, self._secret = remote, secret
        self._numbers: dict[bytes, tuple[int, ...]] = {}  # The used keys of each series.
        self.used: dict[str, UsedKey] = {}

    def key(self, note: bytes, number: int) -> str:
        return note_key(self._secret, note, number)

    def series(self, note: bytes) -> list[UsedKey]:
        """The note's used keys, oldest first."""
        return [self.used[self.key(note, number)] for number in self._numbers.get(note, ())]

    def next_key(self, note: bytes) -> str:
        return self.key(note, max(self._numbers.get(note, ()), default=-1) + 1)

    def look_up(self, notes: Iterable[bytes], other_keys: set[str]) -> None:
        """Fetch the series of these notes, and other keys. Those may be from a series, which then leads on to them."""
        self._fetch(other_keys)
        pending, numbers = set(notes), range(2)
        for growth in count():
            keys = {note: [self.key(note, number) for number in numbers] for note in pending}
            self._fetch({key for some in keys.values() for key in some} - other_keys)
            pending = set()
            for note, some in keys.items():
                if found := tuple(number for number, key in zip(numbers, some, strict=True) if key in self.used):
                    self._numbers[note] = self._numbers.get(note, ()) + found
                has_ended = found and is_current(self.used[self.key(note, found[-1])])
                if (found or not other_keys.isdisjoint(some)) and not has_ended:
                    pending.add(note)
            if not pending:
                return
            numbers = range(numbers.stop, numbers.stop + (LOOK_AHEAD << growth))

    def _fetch(self, keys: set[str]) -> None:
        self.used |= {used.key: used for used in self._remote.used_keys(list(keys))}
