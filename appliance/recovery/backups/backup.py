"""Making a backup, and the upkeep of the earlier ones. It works whether or not the server is running."""

import logging
from collections.abc import Sequence
from contextlib import closing

import apsw
from msgspec import Struct

from appliance.config import home
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion import entries
from appliance.memory.transfer import imports
from appliance.protocol.encoding import DAY_MS, Timestamp, now_ms
from appliance.protocol.errors import Failure
from appliance.recovery.archives import archive, archive_store
from appliance.recovery.archives.archive import ArchiveDamaged, Manifest
from appliance.recovery.archives.inventory import Inventory, inventory_of
from appliance.recovery.archives.streams import Progress, failing_as, no_progress
from appliance.recovery.backups import history, rolling, room, snapshot
from appliance.recovery.backups.expiry import SPARES, Removed, Upkeep
from appliance.recovery.places import place_marks
from appliance.recovery.places.place_checks import Trouble
from appliance.recovery.restores.catching_up import is_behind
from appliance.recovery.rot import troubles
from appliance.recovery.rot.marking import read_back_all
from appliance.recovery.rot.read_back import ReadBack
from appliance.registry.hooks import SnapshotTrim, Unlogged
from appliance.services import Services
from appliance.storage import outbox
from appliance.storage.keyring import Keyring
from appliance.storage.objects.places import open_store
from appliance.storage.sql import Reader, connect

log = logging.getLogger(__name__)

ALWAYS_DEEP_BYTES = 64 << 20  # For a database up to this size, the slower checks take a few seconds.


class Backup(Struct):
    archive: str
    bytes: int
    data_as_of: Timestamp
    journal_seq: int
    expired: list[str]
    thinned: list[str]
    given_up: list[str]
    verified: bool  # If not, the archive holds a damaged database, and a restore prefers an earlier one.
    damage: list[str]  # What SQLite's check or a sealed value showed. A difference from the change log is a warning.
    warnings: list[str]


def back_up(
    data: DataDir,
    settings: Settings,
    trims: Sequence[SnapshotTrim],
    progress: Progress = no_progress,
    *,
    depth: snapshot.Depth | None = None,
    thorough: bool = False,
) -> Backup:
    """Snapshot, examine, encrypt, read back, and only then remove older archives. The history records the outcome.

    Without `depth` it is the quick backup that a server waits for. With it, the slower checks run when they are due,
    and a `thorough` backup also reads back all the earlier ones. It needs room for two copies of the database.

    A damaged database is archived too, as long as it can be copied: it may hold writes that no other backup has.
    """
    data.require_instance()
    home.require_original(data)
    began_ms = now_ms()

    def record(name: str | None, detail: str, *, ok: bool) -> None:
        history.record(data, history.Run("backup", began_ms, (now_ms() - began_ms) / 1000, ok, name, detail))

    try:
        key, store = Keyring(data).recovery, open_store(settings.backups)
        with failing_as(f"The backup to {store} failed"):
            place_marks.prepare(store, key, data)
            store.sweep()
            data.sweep()
            early = _make_room(data, settings, progress)
            inventory = inventory_of(settings.backups, key)
            thorough = bool(depth) and (thorough or _is_thorough_due(inventory, settings))
            if thorough:
                read_back_all(inventory, progress)
                inventory = inventory_of(settings.backups, key)
            is_deep = thorough or (depth and depth.accepts_changes) or _is_deep_due(inventory, data)
            with data.scratch_folder() as folder:
                with failing_as(f"The backup's snapshot in {data.scratch} failed"):
                    copy = DataDir(folder)
                    manifest = snapshot.take(data, copy, inventory, trims, depth if is_deep else None, progress)
                    with snapshot.blaming_the_database():
                        is_outdated = is_superseded(data) or _is_old(data, inventory)
                    manifest.number = 0 if is_outdated else _next_number(manifest, inventory)
                    manifest.thorough, manifest.files = thorough, archive.describe_members(folder, progress)
                    import_ids = [] if manifest.faults else _unarchived_imports(copy)
                name = archive_store.put(store, key, folder, manifest, progress)
            _mark_imports_archived(data, import_ids)
            after = inventory_of(settings.backups, key)
            stored = next(one.stored for one in after.archives if one.stored.name == name)
            ReadBack(data).note_verified(settings.backups, stored)
        with failing_as(f"{store}/{name} was written, but expired archives could not be removed"):
            unlogged = depth.unlogged if depth else None
            removed, warnings = keep_up(after, data, settings, name, trims, unlogged, progress)
    except Failure as failure:
        record(None, str(failure), ok=False)
        raise
    of_database = list(troubles.of_database(manifest))
    record(name, of_database[0].detail if of_database else f"{stored.size:,} bytes, verified.", ok=not manifest.faults)
    found = [f"{one.detail} {one.fix}" for one in (*of_database, *troubles.of_damaged_objects(after))]
    return Backup(
        f"{store}/{name}",
        stored.size,
        manifest.data_as_of,
        manifest.journal_seq,
        early.expired + removed.expired,
        early.thinned + removed.thinned,
        early.given_up + removed.given_up,
        verified=not of_database,
        damage=manifest.faults,
        warnings=found + warnings,
    )


def keep_up(
    inventory: Inventory,
    data: DataDir,
    settings: Settings,
    verified: str | None,
    trims: Sequence[SnapshotTrim],
    unlogged: Sequence[Unlogged] | None,
    progress: Progress = no_progress,
) -> tuple[Removed, list[str]]:
    """Roll the oldest archive forward if it is due, and remove what can go. Also returns any warnings.

    Without `unlogged` nothing is rolled, and an archive that waits for that stays.
    """
    home.require_original(data)
    upkeep, warnings = Upkeep(inventory, data, settings, verified), []
    if (roll := upkeep.roll()) and unlogged is not None:
        try:
            with failing_as("No successor could be made"):
                rolling.roll_forward(data, inventory, roll, trims, unlogged, progress)
        except Failure as failure:  # What was forgotten must go on time all the same.
            warnings.append(f"The moments just after {roll.archive} expire with it, early. {failure}")
        upkeep, roll = Upkeep(inventory_of(inventory.place, inventory.key), data, settings, verified), None
    return upkeep.remove(sparing=roll), warnings


def examine(
    data: DataDir, settings: Settings, trims: Sequence[SnapshotTrim], unlogged: Sequence[Unlogged]
) -> list[Trouble]:
    """For `doctor`: all the checks of a thorough backup, with no archive made."""
    try:
        key = Keyring(data).recovery
    except Failure:  # Another check reports that.
        return []
    try:
        home.require_original(data)  # A copy leaves no mark there.
        read_back_all(inventory_of(settings.backups, key), no_progress)
        inventory = inventory_of(settings.backups, key)
    except (OSError, Failure):  # Other checks report a place that cannot be used. The database is still examined.
        inventory = Inventory(settings.backups, key, [], [])
    found = list(troubles.of_damaged_objects(inventory))
    try:
        with failing_as(f"The database could not be examined in {data.scratch}"), data.scratch_folder() as folder:
            manifest = snapshot.take(data, DataDir(folder), inventory, trims, snapshot.Depth(unlogged), no_progress)
        found += troubles.of_database(manifest)
    except snapshot.TooDamaged as error:
        found.append(
            Trouble("database_damaged", "problem", troubles.say_damaged([error.fault]), troubles.MEND_DATABASE)
        )
    except Failure as failure:
        found.append(Trouble("database_unexamined", "problem", str(failure), "Mend that, and run `appliance doctor`."))
    return found


def _make_room(data: DataDir, settings: Settings, progress: Progress) -> Removed:
    """Before a backup that would not fit. The newest archive is read back first, since it may be all that is left."""
    if room.shortage(data, settings.backups).wanted:
        inventory = inventory_of(settings.backups, Keyring(data).recovery)
        sound = [one.stored.name for one in inventory.archives if inventory.is_sound(one)]
        if len(inventory.archives) > 1 and sound:
            try:
                archive_store.fetch(f"{inventory.place}/{sound[-1]}", inventory.key, None, progress)
            except ArchiveDamaged:
                inventory.mark_damaged(sound[-1])
                return _make_room(data, settings, progress)
            upkeep = Upkeep(inventory, data, settings, sound[-1])
            return upkeep.remove(sparing=upkeep.roll())
    return Removed()


def _is_thorough_due(inventory: Inventory, settings: Settings) -> bool:
    """Several times in `backup_days`, so that rot is found long before the last sound copy could expire."""
    thorough = [one for one in inventory.archives if one.manifest and one.manifest.thorough]
    last = [*inventory.archives[:1], *thorough][-1:]
    return any(abs(now_ms() - one.as_of_ms) >= settings.backup_days * DAY_MS // SPARES for one in last)


def _is_deep_due(inventory: Inventory, data: DataDir) -> bool:
    """Damage that only the slower checks can see must not seem to have gone at the next backup."""
    is_in_doubt = any(not inventory.is_sound(one) for one in inventory.archives[-1:])
    return is_in_doubt or room.database_bytes(data) <= ALWAYS_DEEP_BYTES


def _next_number(manifest: Manifest, inventory: Inventory) -> int:
    """0 if another archive has seen more of the deletion journal: this copy of the data is then an outdated one."""
    earlier = [one.manifest for one in inventory.archives if one.manifest]
    if any(one.journal_seq > manifest.journal_seq for one in inventory.believable(manifest.journal_id).values()):
        return 0
    return 1 + max((one.number for one in earlier), default=0)


def _is_old(data: DataDir, backups: Inventory) -> bool:
    """Whether these are old files that no start has brought up to date. A branch that is new has no place yet."""
    with closing(connect(data.database)) as connection, (db := Reader(connection, Services(Keyring(data)))).snapshot():
        state = outbox.state_of(db)
        return is_behind(db, backups, trusting_positions=bool(state and state.place))


def is_superseded(data: DataDir) -> bool:
    """Whether another data directory has claimed the deletion journal, as far as this one's database knows."""
    with closing(connect(data.database)) as connection:
        return entries.claimant(Reader(connection, Services())) not in (None, data.writer_id())


def _unarchived_imports(copy: DataDir) -> list[str]:
    with closing(connect(copy.database)) as connection:
        return imports.unarchived(connection)


def _mark_imports_archived(live: DataDir, import_ids: list[str]) -> None:
    """Record that an archive holds these imports, which lets each handoff's source purge its copy.

    A failure here only delays that purge, so it does not fail the backup. The change log does not record this, and
    need not: a restored server makes an archive of its own at once.
    """
    if import_ids:
        try:
            with closing(connect(live.database)) as connection, connection:
                imports.note_archived(connection, import_ids)
        except apsw.Error as error:
            log.warning("Handoffs to this instance will wait for the next backup to complete (%s).", error)
