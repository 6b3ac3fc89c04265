"""Deciding which archives go, and removing them with the pieces of the change log that only they need.

| An archive is | When |
|---|---|
| expired | It has outlived `backup_days`. rolling.py first makes it a successor, if no other is near its age. |
| thinned | An earlier one and the change log give all that it holds, and it is neither recent nor a spare. |
| given up | The disk has no room for all of `backup_days`, even with the rest thinned. The oldest go first. |

The archive that a restore would take, and the newest sound one, are always kept.
"""

import shutil
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.protocol.encoding import DAY_MS, HOUR_MS, now_ms
from appliance.protocol.signing import CLOCK_TOLERANCE_MS
from appliance.recovery.archives.archive_store import Inventoried, parse_time
from appliance.recovery.archives.inventory import Inventory
from appliance.recovery.backups import room
from appliance.recovery.change_log.pieces import StoredPiece
from appliance.recovery.restores import plan
from appliance.storage import clock

SETTLED_MS = DAY_MS // 2  # How long archives must have been made by a clock, before they vouch for it.
RECENT_MS = 2 * DAY_MS
SPARES = 4  # In `backup_days`. Each shortens a replay, and limits what one damaged piece of the log can cost.


class Removed(Struct):
    expired: list[str] = []
    thinned: list[str] = []
    given_up: list[str] = []

    def sentences(self) -> list[str]:
        return [
            *(f"Removed the expired {name}." for name in self.expired),
            *(f"Removed {name}, since an earlier archive and the change log hold all of it." for name in self.thinned),
            *(f"Gave up {name} early, and the moments that needed it, for lack of room." for name in self.given_up),
        ]


class Roll(NamedTuple):
    archive: str
    to_ms: int


class Upkeep:
    """What is due in one place. Nothing is, unless the archive `verified`, which has been read back, is there."""

    def __init__(self, inventory: Inventory, data: DataDir, settings: Settings, verified: str | None) -> None:
        self._inventory, self._data, self._archives = inventory, data, list(inventory.archives)
        self._lifetime_ms = settings.backup_days * DAY_MS
        self._now_ms = now_ms() if _archives_vouch_for_clock(self._archives, settings) else clock.trusted_ms(data)
        self._cutoff_ms = self._now_ms - self._lifetime_ms
        names = [one.stored.name for one in self._archives]
        self._made_ms = dict(zip(names, made_times(self._archives), strict=True))
        self._is_verified = verified in names and any(map(inventory.is_readable, self._archives))
        self._sound = [one for one in self._archives if inventory.is_sound(one)]
        self._protected = set(names)
        if verified and self._is_verified:
            newest_sound = [one.stored.name for one in self._sound[-1:]]
            self._protected = {
                *names[names.index(verified) :],
                *newest_sound,
                plan.choose(inventory, plan.EVERYTHING).name,
            }

    def _made(self, one: Inventoried) -> int:
        return self._made_ms[one.stored.name]

    def roll(self) -> Roll | None:
        """The archive that must be rolled forward before it expires, or later moments would go with it."""
        to_ms = self._cutoff_ms + min(DAY_MS, self._lifetime_ms // SPARES)
        base = next((one for one in reversed(self._sound) if self._made(one) <= to_ms + HOUR_MS), None)
        if not (self._is_verified and base and base.manifest and base.manifest.number and base.log_position):
            return None
        is_due = self._made(base) < self._cutoff_ms and any(one.as_of_ms > to_ms for one in self._archives)
        return Roll(base.stored.name, to_ms) if is_due else None

    def remove(self, *, sparing: Roll | None = None) -> Removed:
        """`sparing` is for a caller that leaves the rolling to another."""
        if not self._is_verified:
            return Removed()
        removable = [one for one in self._archives if one.stored.name not in self._protected]
        expired = [one for one in removable if self._made(one) < self._cutoff_ms]
        expired = [one for one in expired if not sparing or one.stored.name != sparing.archive]
        kept = _without(self._archives, expired)
        kept = _without(kept, thinned := self._not_worth_keeping(kept))
        given_up, more = self._to_make_room(kept)
        kept = _without(kept, [*given_up, *more])
        if given_up:
            room.note_shortened(self._data, self._made(given_up[-1]) + self._lifetime_ms)
        self._delete_all_but(kept)
        return Removed(*([one.stored.name for one in some] for some in (expired, thinned + more, given_up)))

    def _redundant(self, archives: Sequence[Inventoried]) -> list[Inventoried]:
        """Those that no moment needs. The last of a branch stays, as the way back from an upgrade."""
        redundant, base, leads_to = [], None, self._inventory.leads_to
        for one, following in pairwise(archives):
            if base and one.stored.name not in self._protected and leads_to(base, one) and leads_to(base, following):
                redundant.append(one)
            elif one in self._sound:
                base = one
        return redundant

    def _not_worth_keeping(self, archives: Sequence[Inventoried]) -> list[Inventoried]:
        sound = [one for one in archives if one in self._sound]
        spares = list({self._made(one) * SPARES // self._lifetime_ms: one for one in reversed(sound)}.values())
        spares += [one for one in sound if one.manifest and one.manifest.compared][-1:]  # The next comparison's.
        spares += [one for one in sound if one.manifest and one.manifest.thorough][-1:]  # It dates the next such.
        old = [one for one in self._redundant(archives) if self._made(one) < self._now_ms - RECENT_MS]
        return _without(old, spares)

    def _to_make_room(self, archives: list[Inventoried]) -> tuple[list[Inventoried], list[Inventoried]]:
        """As few as possible to give up, and then as few as possible to thin."""
        short = room.shortage(self._data, self._inventory.place)
        stored = sum(one.stored.size for one in self._archives) + sum(one.size for one in self._inventory.pieces)

        def frees(*gone: Inventoried) -> int:
            rest = _without(archives, gone)
            return stored - sum(one.stored.size for one in rest) - sum(one.size for one in self._pieces_for(rest))

        if frees() >= short.wanted:
            return [], []
        removable = [one for one in archives if one.stored.name not in self._protected]
        given_up: list[Inventoried] = []
        while frees(*removable) >= short.needed and len(given_up) < len(removable):
            if frees(*given_up, *self._redundant(_without(archives, given_up))) >= short.wanted:
                break
            given_up.append(removable[len(given_up)])
        thinned: list[Inventoried] = []
        for one in self._redundant(_without(archives, given_up)):
            if frees(*given_up, *thinned) < short.wanted:
                thinned.append(one)
        return given_up, thinned

    def _pieces_for(self, archives: Sequence[Inventoried]) -> list[StoredPiece]:
        """Any piece may build on an archive that cannot be read, so beside one the pieces go by their own age."""
        starts: dict[str, int] = {}
        for start in filter(None, (one.log_position for one in archives)):
            starts[start.branch] = min(start.position, starts.get(start.branch, start.position))
        unknown_ms = min((max(self._cutoff_ms, self._made(one)) for one in archives if not one.manifest), default=None)
        return [
            piece
            for piece in self._inventory.pieces
            if piece.last > starts.get(piece.branch, piece.last)
            or (unknown_ms is not None and piece.earliest_ms >= unknown_ms - HOUR_MS)
        ]

    def _delete_all_but(self, archives: Sequence[Inventoried]) -> None:
        """Archives first, so that a kill leaves none without its change log."""
        inventory = self._inventory
        for one in _without(self._archives, archives):
            inventory.store.delete(one.stored.name)
        needed = {one.name for one in self._pieces_for(archives)} | {one.stored.name for one in archives}
        needed |= {inventory.log.ending_name(one.log_position.branch) for one in archives if one.log_position}
        needed |= {mark.name for name, mark in inventory.marks.items() if name in needed}
        for name, _ in inventory.objects:
            if name.endswith((".changes", ".end", ".damaged")) and name not in needed:
                inventory.log.store.delete(name)
        for folder in self._data.replaced.glob("*Z"):
            if parse_time(folder.name) < self._cutoff_ms:
                shutil.rmtree(folder)


def _without(archives: Sequence[Inventoried], others: Collection[Inventoried]) -> list[Inventoried]:
    names = {one.stored.name for one in others}
    return [one for one in archives if one.stored.name not in names]


def made_times(archives: Sequence[Inventoried]) -> Iterator[int]:
    """When each was made. One that is dated in the future counts as made with the one before it, or else after it."""
    latest_ms = now_ms() + CLOCK_TOLERANCE_MS
    believed_ms = next((one.stored.made_ms for one in archives if one.stored.made_ms <= latest_ms), latest_ms)
    for one in archives:
        believed_ms = one.stored.made_ms if one.stored.made_ms <= latest_ms else believed_ms
        yield believed_ms


def _archives_vouch_for_clock(archives: Sequence[Inventoried], settings: Settings) -> bool:
    """Whether backups have gone on at their usual pace up to now, by this clock.

    A server's own watch on the clock stands still while it is stopped, and backups may go on without it.
    """
    ages_ms = [now_ms() - one.as_of_ms for one in archives if one.manifest]
    youngest_ms = min((age_ms for age_ms in ages_ms if age_ms >= SETTLED_MS), default=0)
    return youngest_ms <= max(settings.backup_hours * HOUR_MS, DAY_MS) + SETTLED_MS + 2 * HOUR_MS
