"""What a backups' place holds for one instance: archives, pieces of the change log, and marks on damaged ones.

A restore may run on another machine, after the disk that knew of some damage has died. So whoever finds that an archive
or a piece no longer reads back leaves an empty object beside the change log, whose name says which one, and when.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from appliance.protocol.encoding import now_ms
from appliance.recovery.archives import archive_store
from appliance.recovery.archives.archive import LogPosition, Manifest
from appliance.recovery.archives.archive_store import NAME_TIME, Inventoried, format_time, owner_id, parse_time
from appliance.recovery.change_log.pieces import BadPiece, PieceStore, StoredPiece, chain, pieces_among
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import ObjectStore

_MARK = re.compile(rf"\w{{8}}-({NAME_TIME})-(.+)\.damaged", re.ASCII)


class DamageMark(NamedTuple):
    name: str  # Of the mark itself.
    found_ms: int


@dataclass(frozen=True)
class Inventory:
    place: str
    key: RecoveryKey
    archives: Sequence[Inventoried]  # From `archive_store.in_order`.
    objects: Sequence[tuple[str, int]]  # From `PieceStore.objects`.

    @cached_property
    def store(self) -> ObjectStore:
        return open_store(self.place)

    @cached_property
    def log(self) -> PieceStore:
        return PieceStore(self.place, self.key)

    @cached_property
    def pieces(self) -> Sequence[StoredPiece]:
        return pieces_among(self.objects)

    @cached_property
    def marks(self) -> dict[str, DamageMark]:
        """By the name of the archive or piece that is damaged."""
        matches = filter(None, (_MARK.fullmatch(name) for name, _ in self.objects))
        return {match[2]: DamageMark(match[0], parse_time(match[1])) for match in matches}

    @cached_property
    def _departing(self) -> list[Inventoried]:
        return [one for one in self.archives if one.manifest and one.manifest.departs]

    def is_readable(self, one: Inventoried) -> bool:
        return one.manifest is not None and one.stored.name not in self.marks

    def is_sound(self, one: Inventoried) -> bool:
        """Whether it reads back, and its database was found to have nothing wrong, as far as is known."""
        manifest = one.manifest
        return self.is_readable(one) and manifest is not None and not (manifest.faults or manifest.differences)

    def believable(self, journal_id: str) -> dict[str, Manifest]:
        """The manifests of that journal's archives, by name and in order. One made from a damaged database may lie."""
        return {
            one.name: manifest
            for one, manifest in self.archives
            if manifest and manifest.journal_id == journal_id and not (manifest.faults or manifest.differences)
        }

    def pieces_after(self, start: LogPosition) -> list[StoredPiece]:
        return list(chain((one for one in self.pieces if one.branch == start.branch), start.position))

    def unbroken_after(self, start: LogPosition) -> list[StoredPiece]:
        """The pieces that follow `start`, up to the first that is missing or damaged."""
        unbroken, reach = [], start.position
        for piece in self.pieces_after(start):
            if piece.first > reach + 1 or piece.name in self.marks:
                break
            unbroken.append(piece)
            reach = piece.last
        return unbroken

    def leads_to(self, earlier: Inventoried, later: Inventoried) -> bool:
        """Whether `earlier` and the change log give everything that `later` holds."""
        start, end = earlier.log_position, later.log_position
        if not (start and end and start.branch == end.branch and start.position <= end.position):
            return False
        between = [one.log_position for one in self._departing if earlier.as_of_ms < one.as_of_ms <= later.as_of_ms]
        if any(one and one.branch == start.branch for one in between):
            return False
        return end.position <= max((piece.last for piece in self.unbroken_after(start)), default=start.position)

    def latest_line_seen(self, journal_id: str) -> tuple[int, str]:
        """The highest line of the deletion journal that anything in this place has seen, and that object's name.

        Whatever cannot be read is left out: a restore of one good archive must not fail on its neighbours.
        """
        seen = [(manifest.journal_seq, name) for name, manifest in self.believable(journal_id).items()]
        for stored in {one.branch: one for one in sorted(self.pieces, key=lambda one: one.last)}.values():
            with suppress(BadPiece, OSError):
                seen += [(p.journal_seq, stored.name) for p in self.log.read([stored]) if p.journal_id == journal_id]
        return max(seen, default=(0, ""))

    def mark_damaged(self, name: str) -> None:
        if name not in self.marks:
            self.log.store.prepare()
            self.log.store.write(f"{owner_id(self.key)}-{format_time(now_ms())}-{name}.damaged", b"", replace=True)

    def unmark(self, name: str) -> None:
        if mark := self.marks.get(name):
            self.log.store.delete(mark.name)


def inventory_of(place: str, key: RecoveryKey) -> Inventory:
    """Failures of the store are OSErrors."""
    objects = PieceStore(place, key).objects()  # First, since a branch's archive is written before its pieces.
    return Inventory(place, key, archive_store.in_order(open_store(place), key), objects)
