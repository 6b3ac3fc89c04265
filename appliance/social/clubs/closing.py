"""The eraser of a closed club. Its members go at once, which hides it, and its posts go slice by slice."""

from dataclasses import replace

from appliance.deletion import slices
from appliance.deletion.erasers import RowMarkers, row_eraser
from appliance.registry.hooks import SlicedChange
from appliance.storage.sql import Transaction

_WHOLE = row_eraser("club", "club")


def _purge(tx: Transaction, club: RowMarkers) -> None:
    if owner_id := tx.value("SELECT muse_id FROM club_member WHERE club_id = ? AND role = 'owner'", club.id):
        tx.run("DELETE FROM club_member WHERE club_id = ?", club.id)
        slices.start(tx, CLOSING, owner_id, club)
    else:
        _WHOLE.purge(tx, club)


def _close_slice(tx: Transaction, club: RowMarkers) -> RowMarkers | None:
    if slices.delete_some(tx, "club_post", "club_id = ?", club.id, "octet_length(text)"):
        return club
    _WHOLE.purge(tx, club)
    return None


CLOSING = SlicedChange("close_club", RowMarkers, _close_slice)
CLUB = replace(_WHOLE, purge=_purge)
