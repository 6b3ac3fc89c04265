"""What an inventory of the backups shows to be wrong, in words for the operator. It makes no request."""

from collections.abc import Iterator, Sequence

from appliance.config.datadir import DataDir
from appliance.protocol.encoding import rfc3339
from appliance.recovery.archives.archive import Manifest
from appliance.recovery.archives.inventory import Inventory
from appliance.recovery.backups import room
from appliance.recovery.places.place_checks import Trouble

MEND_DATABASE = "Stop the server, run `appliance restore --in-place`, and start it again."


def say_damaged(faults: Sequence[str]) -> str:
    return f"The database is damaged: {'; '.join(faults)}."


def of_database(manifest: Manifest) -> Iterator[Trouble]:
    if manifest.faults:
        forgetting = " A damaged record also goes if its owner forgets it." if " record " in manifest.faults[0] else ""
        yield Trouble("database_damaged", "problem", say_damaged(manifest.faults), MEND_DATABASE + forgetting)
    elif manifest.differences:
        detail = f"The database does not hold what was written to it, in {'; '.join(manifest.differences)}."
        fix = f"{MEND_DATABASE} If you changed it yourself, run `appliance backup --accept-changes` instead."
        yield Trouble("database_damaged", "problem", detail, fix)


def of_backups(inventory: Inventory, data: DataDir, restored_ms: int) -> Iterator[Trouble]:
    """`restored_ms` is when the data directory was created or restored. Earlier archives are of another database."""
    manifests = [one.manifest for one in inventory.archives if one.manifest]
    if manifests and manifests[-1].as_of_ms > restored_ms:
        yield from of_database(manifests[-1])
    yield from of_damaged_objects(inventory)
    if manifests and room.is_shortened(data):
        detail = f"For lack of room, the backups reach back only to {rfc3339(manifests[0].as_of_ms)}."
        fix = "Free some space, or move them with `appliance offsite URL`."
        yield Trouble("backups_shortened", "warning", detail, fix)


def of_damaged_objects(inventory: Inventory) -> Iterator[Trouble]:
    """It is a problem until a sound archive has been made since, after which only earlier moments may need them."""
    present = {one.stored.name for one in inventory.archives} | {one.name for one in inventory.pieces}
    found_ms = {one.stored.name: one.stored.made_ms for one in inventory.archives if not one.manifest}
    found_ms |= {name: mark.found_ms for name, mark in inventory.marks.items() if name in present}
    if found_ms:
        detail = f"These backups in {inventory.place} are damaged: {', '.join(sorted(found_ms))}."
        if any(inventory.is_sound(one) and one.as_of_ms > max(found_ms.values()) for one in inventory.archives):
            fix = "A newer archive is sound, and these go as they expire. Check that disk."
            yield Trouble("backups_damaged", "warning", detail, fix)
        else:
            yield Trouble("backups_damaged", "problem", detail, "Run `appliance backup`, and check that disk.")
