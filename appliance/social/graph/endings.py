"""The journal entry for an unfollow, an unfriending, a block or its lift.

The burn log is public and a block is not. So each of these acts is exactly one entry, with the same kind and reason,
and only the private markers say which it was.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from msgspec import Struct

from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.registry.hooks import Eraser, Rows, always, never
from appliance.social.graph import ties
from appliance.storage.sql import Reader, Transaction

M = TypeVar("M", bound=Struct)

_EITHER_WAY = "(muse_id = ?1 AND other_id = ?2 OR muse_id = ?2 AND other_id = ?1)"
_LIFTED = "id = ? OR muse_id = ? AND other_id = ?"


class BlockMarkers(Struct):
    id: str
    muse: str
    other: str
    since: str


class UnblockMarkers(Struct):
    """The entries of 0.1.0 have only the id."""

    id: str
    muse: str = ""
    other: str = ""


class Ending(Struct, omit_defaults=True):
    friendships: list[RowMarkers] = []
    follows: list[RowMarkers] = []
    blocks: list[BlockMarkers] = []
    unblocks: list[UnblockMarkers] = []


def apply(tx: Transaction, ending: Ending) -> str:
    """Returns the id of the deletion-journal entry."""
    return apply_and_journal(tx, _TIE[0], "ended", ending)


def between(db: Reader, muse_id: str, other_id: str) -> Ending:
    """The ending of the friendship or request, and the follows, between two muses."""
    friendships, follows = (
        [*map(RowMarkers, db.column(f"SELECT id FROM {table} WHERE {_EITHER_WAY}", muse_id, other_id))]
        for table in ("friendship", "follow")
    )
    return Ending(friendships, follows)


def _for_each(eraser: Eraser[M], part: Callable[[Ending], Sequence[M]]) -> Eraser[Ending]:
    """An eraser of endings, which runs `eraser` on one part of them."""
    return Eraser(
        "tie",
        Ending,
        purge=lambda tx, ending: [eraser.purge(tx, one) for one in part(ending)],
        survives=lambda db, ending: any(eraser.survives(db, one) for one in part(ending)),
        affects=lambda db, ending: [rows for one in part(ending) for rows in eraser.affects(db, one)],
        only_narrows=lambda ending: all(map(eraser.only_narrows, part(ending))),
        states=lambda ending: [state for one in part(ending) for state in eraser.states(one)],
    )


def _apply_block(tx: Transaction, new: BlockMarkers) -> None:
    """An older database may hold ties between the two that the server which took the block did not have."""
    tx.run(
        """INSERT OR IGNORE INTO block (id, muse_id, other_id, since)
        SELECT ?, muse.id, other.id, ? FROM muse, muse other WHERE muse.id = ? AND other.id = ?""",
        *(new.id, new.since, new.muse, new.other),
    )
    for table in ("friendship", "follow"):
        tx.run(f"DELETE FROM {table} WHERE {_EITHER_WAY}", new.muse, new.other)
    tx.run("DELETE FROM notification WHERE sender_id = ? AND muse_id = ?", new.other, new.muse)


def _block_is_missing(db: Reader, new: BlockMarkers) -> bool:
    if db.value("SELECT count(*) FROM muse WHERE id IN (?, ?)", new.muse, new.other) < 2:
        return False
    pairs = ((new.muse, new.other), (new.other, new.muse))
    return not ties.find(db, "block", new.muse, new.other) or any(
        ties.find(db, "friendship", *pair) or ties.find(db, "follow", *pair) for pair in pairs
    )


def _block_affects(_db: Reader, new: BlockMarkers) -> Iterator[Rows]:
    yield Rows("friendship", _EITHER_WAY, [new.muse, new.other])
    yield Rows("follow", _EITHER_WAY, [new.muse, new.other])
    yield Rows("notification", "sender_id = ? AND muse_id = ?", [new.other, new.muse])


def _states(markers: BlockMarkers | UnblockMarkers) -> list[str]:
    return [f"block of {markers.other} by {markers.muse}"] if markers.muse else []


_BLOCK = Eraser("blocking", BlockMarkers, _apply_block, _block_is_missing, _block_affects, always, _states)
_UNBLOCK = Eraser(
    "block",  # The kind says what is deleted: the block.
    UnblockMarkers,
    purge=lambda tx, old: tx.run(f"DELETE FROM block WHERE {_LIFTED}", old.id, old.muse, old.other),
    survives=lambda db, old: bool(db.value(f"SELECT 1 FROM block WHERE {_LIFTED}", old.id, old.muse, old.other)),
    affects=lambda _db, old: [Rows("block", _LIFTED, [old.id, old.muse, old.other])],
    only_narrows=never,
    states=_states,
)
_FRIENDSHIP = row_eraser("friendship", "friendship")
_FOLLOW = row_eraser("follow", "follow")
_TIE = [
    _for_each(_FRIENDSHIP, lambda ending: ending.friendships),
    _for_each(_FOLLOW, lambda ending: ending.follows),
    _for_each(_BLOCK, lambda ending: ending.blocks),
    _for_each(_UNBLOCK, lambda ending: ending.unblocks),
]
# The journals of earlier releases hold each part as an entry of its own kind.
ERASERS: list[Eraser[Any]] = [*_TIE, _FRIENDSHIP, _FOLLOW, _BLOCK, _UNBLOCK]
