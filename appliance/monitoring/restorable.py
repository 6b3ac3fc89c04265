"""Whether a plain restore from the backups' place would work, and reach all that the live database has shipped."""

from typing import NamedTuple

from appliance.deletion import entries
from appliance.monitoring.findings import Finding
from appliance.protocol.burns import BurnLine
from appliance.protocol.errors import ArchiveUnreadable
from appliance.recovery.archives.inventory import Inventory
from appliance.recovery.change_log.pieces import BadPiece, short_digest
from appliance.recovery.restores.plan import RestorePlan, forecast
from appliance.recovery.rot.read_back import ReadBack
from appliance.storage import outbox
from appliance.storage.sql import Reader

_NEW_ARCHIVE = "Run `appliance backup`, which writes an archive that needs nothing before it."


class Live(NamedTuple):
    """Read it before the place is listed, so that the listing holds all that it speaks of."""

    change_log: outbox.State | None
    last_deletion: BurnLine

    @classmethod
    def of(cls, db: Reader) -> "Live":
        return cls(outbox.state_of(db), entries.last_deletion(db))


class Outlook(NamedTuple):
    works: bool | None  # None if the backups hold another run of changes than this database's.
    findings: tuple[Finding, ...] = ()
    read_ms: int | None = None  # When the archive that it would use was last read from end to end.


def outlook_of(inventory: Inventory, tags: dict[str, str], live: Live, read_back: ReadBack) -> Outlook:
    """`tags` are what the store lists for each piece. A store that fails is an OSError."""
    if not inventory.archives:
        return Outlook(False)
    damaged: dict[str, str] = {}
    try:
        plan, read_ms = _sound_plan(inventory, live, read_back, damaged)
        if start := plan.manifest.change_log:
            read_back.require_sound(inventory.log, start, plan.pieces, tags)
    except ArchiveUnreadable as refusal:
        return _broken(str(refusal).partition(" The last good moment")[0])
    except BadPiece as fault:
        return _broken(f"The change log at {inventory.log.store} is broken: {fault}.")
    if plan.manifest.faults:
        return _broken(f"The database in {plan.archive} is damaged, and no sound archive can take its place.")
    if (state := live.change_log) and state.branch and (shortfall := _shortfall(plan, state)):
        branches = [one.log_position.branch for one in inventory.archives if one.log_position]
        is_overtaken = plan.branch != state.branch and state.branch in branches
        return Outlook(None) if is_overtaken or state.place != inventory.place else _broken(shortfall)
    # What the inventory itself shows to be damaged is reported by recovery/rot/troubles.py.
    spared = " ".join([*damaged.values(), "A restore would use an older archive, and lose nothing."])
    return Outlook(True, (Finding("archive_damaged", "problem", spared, _NEW_ARCHIVE),) if damaged else (), read_ms)


def _sound_plan(
    inventory: Inventory, live: Live, read_back: ReadBack, damaged: dict[str, str]
) -> tuple[RestorePlan, int]:
    """As a restore does, pass over each archive that turns out to be damaged, and add it to `damaged`."""
    while True:
        plan = forecast(inventory, live.last_deletion, damaged)
        reading = read_back.of_archive(inventory.place, plan.chosen.stored, inventory.key)
        if reading.is_sound:
            return plan, reading.at_ms
        damaged[plan.name] = f"{plan.archive} is damaged."


def _shortfall(plan: RestorePlan, state: outbox.State) -> str | None:
    """A change log that has lost its end looks like a whole one. Only the database that shipped it can tell."""
    start, place = plan.manifest.change_log, plan.inventory.place
    if not start or start.branch != state.branch:
        return f"The archive that this server's changes build on is missing from {place}."
    if plan.position < state.shipped:
        return f"The change log in {place} ends at change {plan.position:,}, and this server shipped {state.shipped:,}."
    digests = {start.position: short_digest(start.digest)} | {piece.last: piece.digest for piece in plan.pieces}
    if digests.get(state.shipped) not in (None, short_digest(state.digest)):
        return f"The change log in {place} goes on with another copy's changes."
    return None


def _broken(reason: str) -> Outlook:
    return Outlook(
        False, (Finding("backups_broken", "problem", f"A restore would fail or fall short. {reason}", _NEW_ARCHIVE),)
    )
