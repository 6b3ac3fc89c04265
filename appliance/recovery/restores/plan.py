"""What a restore would do, worked out from an inventory of the backups' place: from which archive, and up to when.

The restore, its dry run, the drill and the answer to "would I survive a dead disk?" all go by this, so they agree.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, NoReturn

from appliance.deletion.presence import Note
from appliance.protocol.burns import START, BurnLine
from appliance.protocol.encoding import rfc3339
from appliance.protocol.errors import ArchiveUnreadable
from appliance.recovery.archives import archive_store
from appliance.recovery.archives.archive import Manifest
from appliance.recovery.archives.archive_store import Inventoried, StoredArchive
from appliance.recovery.archives.inventory import Inventory, inventory_of
from appliance.recovery.change_log.pieces import BadPiece, StoredPiece
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import S3_SCHEME


class Wanted(NamedTuple):
    """By default, everything that the backups hold."""

    at_ms: int | None = None
    archive_only: bool = False

    @property
    def is_everything(self) -> bool:
        return self.at_ms is None and not self.archive_only


EVERYTHING = Wanted()


class LogEnd(NamedTuple):
    at_ms: int
    journal_seq: int  # The deletion journal's last line at the time.


@dataclass
class RestorePlan:
    inventory: Inventory
    chosen: Inventoried
    manifest: Manifest
    wanted: Wanted = EVERYTHING
    passed_over: dict[str, str] = field(default_factory=dict)  # For each newer archive, a sentence that says why.

    @property
    def name(self) -> str:
        return self.chosen.stored.name

    @property
    def archive(self) -> str:
        return f"{self.inventory.place.rstrip('/')}/{self.name}"

    @property
    def branch(self) -> str | None:
        return self.manifest.change_log.branch if self.manifest.change_log else None

    @cached_property
    def pieces(self) -> list[StoredPiece]:
        """Those that follow the archive without a break, whether or not all of them are wanted."""
        return self.inventory.unbroken_after(self.manifest.change_log) if self.manifest.change_log else []

    @property
    def position(self) -> int:
        """Where on its branch those pieces end."""
        start = self.manifest.change_log
        return self.pieces[-1].last if self.pieces else start.position if start else 0

    @property
    def later_archives(self) -> list[Inventoried]:
        archives = list(self.inventory.archives)
        return archives[archives.index(self.chosen) + 1 :] if self.chosen in archives else []

    @cached_property
    def end(self) -> LogEnd:
        """How far the archive and those pieces go. This reads the last of them."""
        made_ms, seq = self.manifest.as_of_ms, self.manifest.journal_seq
        for stored in reversed(self.pieces):
            try:
                (piece,) = self.inventory.log.read([stored])
            except BadPiece:  # The replay names it.
                continue
            return LogEnd(piece.changes[-1].at_ms, max(seq, piece.journal_seq))
        return LogEnd(made_ms, seq)

    @property
    def moment_ms(self) -> int:
        """The time of the last change that the restore would have. With --at, that change may be earlier."""
        if self.wanted.archive_only:
            return self.manifest.as_of_ms
        return min(self.end.at_ms, self.wanted.at_ms or self.end.at_ms)

    @property
    def warnings(self) -> list[str]:
        warnings = [f"{reason} An older archive takes its place." for reason in self.passed_over.values()]
        if self.wanted.archive_only and (start := self.manifest.change_log) and self.pieces:
            warnings.append(
                f"This leaves out the later changes in the change log: {self.position - start.position:,},"
                f" up to {rfc3339(self.end.at_ms)}. What was taken away in that time stays away."
            )
        if self.branch and self.wanted.is_everything and not self.inventory.objects:
            place = self.inventory.place
            warnings.append(f"{place} has no change log. If the backups are elsewhere, the later writes are there.")
        if self.wanted.at_ms is None and (later := self.later_archives):
            is_same_branch = later[-1].log_position and later[-1].log_position.branch == self.branch
            if not is_same_branch and (self.wanted.archive_only or not self.branch or later[-1].log_position):
                warnings.append(f"This leaves out whatever only the later {later[-1].stored.name} holds.")
        return warnings

    def require_whole(self, last_deletion: BurnLine = START, note: Note | None = None) -> None:
        """Refuse to lose writes in silence. Both are from the authority, and were read before the inventory was."""
        if not self.wanted.is_everything:
            return
        with archive_store.reading(self.inventory.place):
            self._require_no_later_branch()
            if self.manifest.change_log:
                self._require_no_break(self.inventory.pieces_after(self.manifest.change_log))
                self._require_end(last_deletion)
            if note and note.branch:
                self._require_shipped(note)

    def _require_no_later_branch(self) -> None:
        later = [one for one in self.later_archives if one.stored.name not in self.passed_over]
        if self.branch and later and not self.inventory.leads_to(self.chosen, later[-1]):
            self._refuse(
                f"The change log does not lead from {self.name} to the later {later[-1].stored.name}."
                f" To restore everything, name {self.inventory.place} instead."
            )
        usable = [one for one in self.inventory.archives if one.stored.name not in self.passed_over]
        branches = {one.log_position.branch for one in usable if one.log_position}
        newest_ms = later[-1].as_of_ms if later else self.manifest.as_of_ms
        orphans = [one for one in self.inventory.pieces if one.branch not in branches and one.earliest_ms > newest_ms]
        if orphans:
            first = min(orphans, key=lambda one: one.earliest_ms).name
            fate = "damaged" if self.passed_over else "missing"
            self._refuse(f"The archive that {self.inventory.log.store}/{first} builds on is {fate}.")

    def _require_no_break(self, stored: list[StoredPiece]) -> None:
        log = self.inventory.log
        if rest := stored[len(self.pieces) :]:
            fault = "is damaged" if rest[0].first <= self.position + 1 else "follows changes that are missing"
            self._refuse(f"The change log at {log.store} is broken: {rest[0].name} {fault}.")
        marks = [one.log_position for one in self.later_archives]
        reached = [mark.position for mark in marks if mark and mark.branch == self.branch]
        if self.branch and log.ending_name(self.branch) in dict(self.inventory.objects):
            reached += [ending.position] if (ending := log.read_ending(self.branch)) else []
        if (last := max(reached, default=0)) > self.position:
            missing = f"its changes {self.position + 1:,} to {last:,} are missing"
            self._refuse(f"The change log at {log.store} is broken: {missing}.")

    def _require_end(self, line: BurnLine) -> None:
        """A server ships a deletion to the change log before it ships it to the journal; see storage/outbox_drain.py.

        The log may have it while it waited for its line, so the times are compared as well as the lines.
        """
        own = [one for one in self.inventory.pieces if one.branch == self.branch]
        if line.seq <= self.manifest.journal_seq or (own and line.at_ms <= own[-1].earliest_ms):
            return
        end = self.end
        if own and not self.pieces:  # The last piece ends where the archive begins, and may be a moment younger.
            end = LogEnd(max(end.at_ms, self._last_change_ms(own[-1])), end.journal_seq)
        if line.seq > end.journal_seq and line.at_ms > end.at_ms:
            self._refuse(
                f"The end of the change log is missing from {self.inventory.place}: line {line.seq} of the journal is"
                f" from {rfc3339(line.at_ms)}, and the backups there stop before it. If they went on elsewhere, name"
                " that place."
            )

    def _require_shipped(self, note: Note) -> None:
        """A server's note in the authority outlives its disk, and says how far its change log had got."""
        if note.branch == self.branch:
            is_short = self.position < note.shipped
        else:
            branches = {one.log_position.branch for one in self.inventory.archives if one.log_position}
            is_short = note.branch not in branches and self.manifest.as_of_ms < note.at_ms
        if is_short:
            self._refuse(
                f"The end of the change log is missing from {self.inventory.place}: by {rfc3339(note.at_ms)} the server"
                f" had shipped later changes to {note.backups}."
            )

    def _last_change_ms(self, stored: StoredPiece) -> int:
        try:
            return next(self.inventory.log.read([stored])).changes[-1].at_ms
        except BadPiece:
            return 0

    def _refuse(self, problem: str) -> NoReturn:
        moment = rfc3339(max(self.end.at_ms, self.manifest.as_of_ms))
        raise ArchiveUnreadable(f"{problem} The last good moment is {moment}; to restore that, add --at {moment}")


def forecast(inventory: Inventory, last_deletion: BurnLine = START, damaged: Mapping[str, str] = {}) -> RestorePlan:
    """What a plain restore of the place would do. It raises the ArchiveUnreadable with which that would refuse."""
    plan = choose(inventory, EVERYTHING, damaged)
    plan.require_whole(last_deletion)
    return plan


def choose(
    inventory: Inventory, wanted: Wanted, damaged: Mapping[str, str] = {}, faulty: Collection[str] = ()
) -> RestorePlan:
    """Start from the newest archive that reads back, or from an older one if that is sounder and costs nothing.

    `damaged` has a sentence for each archive that the caller could not use. `faulty` are those in whose database it
    found damaged values, though their manifests name none.
    """
    archives = _made_by(inventory, wanted.at_ms)
    readable = [one for one in archives if inventory.is_readable(one) and one.stored.name not in damaged]
    if not readable:
        reason = _why_passed_over(inventory, archives[-1], damaged)
        raise ArchiveUnreadable(f"{reason} There is no older archive that is sound.")
    chosen = readable[-1] if wanted.archive_only else _soundest_way_to(readable[-1], inventory, {*damaged, *faulty})
    return _plan(inventory, chosen, wanted, archives[archives.index(chosen) + 1 :], damaged)


def _soundest_way_to(goal: Inventoried, inventory: Inventory, suspects: Collection[str]) -> Inventoried:
    """That archive, unless something is wrong with it and a sound one leads to it through the change log."""
    sound = [one for one in inventory.archives if inventory.is_sound(one) and one.stored.name not in suspects]
    if goal in sound or (goal not in inventory.archives and goal.stored.name not in suspects):
        return goal
    lossless = [one for one in sound if inventory.leads_to(one, goal)]
    # One that was never compared with the change log may have the same damage, unnoticed.
    compared = [one for one in lossless if one.manifest and one.manifest.compared]
    return (compared or lossless or [goal])[-1]


def _plan(
    inventory: Inventory, chosen: Inventoried, wanted: Wanted, newer: Sequence[Inventoried], damaged: Mapping[str, str]
) -> RestorePlan:
    assert chosen.manifest
    passed_over = {one.stored.name: _why_passed_over(inventory, one, damaged) for one in newer}
    return RestorePlan(inventory, chosen, chosen.manifest, wanted, passed_over)


def _why_passed_over(inventory: Inventory, one: Inventoried, damaged: Mapping[str, str]) -> str:
    archive = f"{inventory.place}/{one.stored.name}"
    if not inventory.is_readable(one):
        return f"{archive} is damaged."
    state = "is not known to be sound" if inventory.is_sound(one) else "is damaged"
    return damaged.get(one.stored.name, f"The database in {archive} {state}.")


def _made_by(inventory: Inventory, at_ms: int | None) -> list[Inventoried]:
    if not inventory.archives:
        raise ArchiveUnreadable(f"There is no archive at {inventory.place}; `appliance backup` makes one.")
    if in_time := [one for one in inventory.archives if at_ms is None or one.as_of_ms <= at_ms]:
        return in_time
    earliest = rfc3339(min(one.as_of_ms for one in inventory.archives))
    raise ArchiveUnreadable(
        f"{inventory.place} has no archive from before {rfc3339(at_ms or 0)}; its earliest is from {earliest}."
    )


def names_one_archive(location: str) -> bool:
    return location.endswith(".age") or (not location.startswith(S3_SCHEME) and Path(location).is_file())


def plan_for(
    location: str, key: RecoveryKey, wanted: Wanted, damaged: Mapping[str, str] = {}, faulty: Collection[str] = ()
) -> RestorePlan:
    """`location` is as the operator gives it: a folder or prefix, or the one archive to start from."""
    if names_one_archive(location):
        return _plan_from(location, key, wanted, damaged, faulty)
    with archive_store.reading(location):
        inventory = inventory_of(location, key)
        if not inventory.archives and (others := archive_store.everyones_archives(open_store(location))):
            raise ArchiveUnreadable(f"{location}/{others[-1].name} was not made with this recovery key.")
    return choose(inventory, wanted, damaged, faulty)


def _plan_from(
    archive: str, key: RecoveryKey, wanted: Wanted, damaged: Mapping[str, str], faulty: Collection[str]
) -> RestorePlan:
    place, _, name = archive.rpartition("/")
    manifest = archive_store.manifest_at(archive, key)
    if wanted.at_ms is not None and manifest.as_of_ms > wanted.at_ms:
        raise ArchiveUnreadable(f"{archive} is from after {rfc3339(wanted.at_ms)}; name its folder instead.")
    with archive_store.reading(place or "/"):
        inventory = inventory_of(place or "/", key)
    renamed = Inventoried(StoredArchive(name, 0, "", manifest.as_of_ms, archive_store.owner_id(key)), manifest)
    named = next((one for one in inventory.archives if one.stored.name == name), renamed)
    chosen = named if wanted.archive_only else _soundest_way_to(named, inventory, {*damaged, *faulty})
    if chosen.stored.name in damaged:
        raise ArchiveUnreadable(f"{damaged[name]} Name its folder, and the newest sound archive is used.")
    return _plan(inventory, chosen, wanted, [] if chosen is named else [named], damaged)
