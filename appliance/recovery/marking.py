"""Reading back what lies in the backups' place, since it too can rot, and marking what no longer does."""

from collections.abc import Iterable

from appliance.protocol.errors import ArchiveUnreadable
from appliance.recovery import archive_store
from appliance.recovery.archive import ArchiveDamaged
from appliance.recovery.catalogue import Catalogue
from appliance.recovery.change_log.pieces import StoredPiece
from appliance.recovery.streams import Progress


def read_back_all(catalogue: Catalogue, progress: Progress) -> None:
    """A mark is taken away again if the object reads back, as when the operator has put a good copy in its place."""
    for stored, _ in catalogue.archives:
        try:
            archive_store.fetch(f"{catalogue.place}/{stored.name}", catalogue.key, None, progress)
        except ArchiveDamaged:
            catalogue.mark_damaged(stored.name)
        except ArchiveUnreadable:
            if stored not in archive_store.archives(catalogue.store, catalogue.key):  # It has just expired.
                continue
            raise
        else:
            catalogue.unmark(stored.name)
    mark_damaged_pieces(catalogue, catalogue.pieces)


def mark_damaged_pieces(catalogue: Catalogue, pieces: Iterable[StoredPiece]) -> None:
    for name, is_sound in catalogue.log.check(list(pieces)):
        (catalogue.unmark if is_sound else catalogue.mark_damaged)(name)
