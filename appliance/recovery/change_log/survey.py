"""Comparing the database with what the backups' place holds, to decide whether its branch can go on there."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from appliance.config.datadir import DataDir
from appliance.recovery.archives import archive_store
from appliance.recovery.archives.archive import LogPosition
from appliance.recovery.change_log.pieces import PieceStore, StoredPiece, chain, short_digest
from appliance.recovery.places import place_marks
from appliance.storage import outbox
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.places import open_store
from appliance.storage.sql import Reader


class Verdict(Enum):
    CONTINUE = auto()
    NEEDS_ARCHIVE = auto()  # A restore would follow another branch, or would meet a gap in this one.
    DIVERGED = auto()  # The place has changes of this branch that the database lacks: it is an older copy.


class Survey(NamedTuple):
    archives: list[LogPosition | None]  # Oldest first. None for an archive that begins no branch.
    pieces: Sequence[StoredPiece]


def survey(place: str, key: RecoveryKey, data: DataDir, *, may_be_missing: bool) -> Survey:
    """Unless `may_be_missing`, a folder that has gone is an error: its disk may only be unmounted."""
    store = open_store(place)
    place_marks.require_recognised(store, key, data)
    if not may_be_missing:
        store.list()
    archives = archive_store.in_order(store, key)
    return Survey(
        [one.manifest.change_log if one.manifest else None for one in archives], PieceStore(place, key).list()
    )


def judge(db: Reader, found: Survey) -> Verdict:
    state = outbox.current_state(db)
    pieces = [piece for piece in found.pieces if piece.branch == state.branch]
    archives = [one for one in found.archives if one and one.branch == state.branch]

    # What lies beyond `shipped` is either a shipment that was cut off before it was noted, or another copy's.
    marks = {(piece.last, piece.digest) for piece in pieces}
    marks |= {(one.position, short_digest(one.digest)) for one in archives}
    unmatched = {mark for mark in marks if mark[0] >= state.shipped}
    for position, digest in outbox.digests(db):
        unmatched.discard((position, short_digest(digest)))
        if not unmatched:
            break
    if unmatched:
        return Verdict.DIVERGED

    if not archives or found.archives[-1] != archives[-1]:
        return Verdict.NEEDS_ARCHIVE
    reach = archives[-1].position
    for piece in chain(pieces, reach):
        if piece.first > reach + 1:
            break
        reach = piece.last
    return Verdict.CONTINUE if reach >= state.shipped else Verdict.NEEDS_ARCHIVE
