"""Who owns a club. Each change of owner is journaled by name, so that a restore never chooses another.

An older database may lack the new owner's account, and the entries of 0.1.0 only remove the old owner. Either leaves
the club without one. It is then kept whole, but hidden, until the operator assigns it.
"""

from collections.abc import Iterator

from msgspec import Struct

from appliance.deletion.erasers import apply_and_journal
from appliance.identity import actors
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import Failure
from appliance.registry.hooks import Eraser, Rows, never
from appliance.social import notifications, subjects
from appliance.social.clubs import roles
from appliance.social.subjects import Subject
from appliance.storage.sql import Reader, Transaction


class OwnerMarkers(Struct):
    club: str
    muse: str
    membership: str  # The new owner's. A database that lacks it gets it under this id, which later entries name.
    since: str
    former: str | None  # The muse that owned the club, which becomes a moderator.


class OwnerlessClub(Struct):
    id: str
    name: str
    moderators: list[str]
    members: list[str]


def hand_over(tx: Transaction, club_id: str, muse_id: str, reason: str) -> None:
    sql = "SELECT id, since FROM club_member WHERE club_id = ? AND muse_id = ?"
    membership_id, since = tx.row(sql, club_id, muse_id) or (new_id("seat"), tx.now)
    markers = OwnerMarkers(club_id, muse_id, membership_id, since, _owner(tx, club_id))
    apply_and_journal(tx, OWNER, reason, markers, public_id=club_id)


def heir_of(db: Reader, club_id: str) -> str | None:
    """The senior moderator, or else the senior member."""
    muse_id: str | None = db.value(
        """SELECT muse_id FROM club_member WHERE club_id = ? AND role IN ('moderator', 'member')
        ORDER BY role = 'moderator' DESC, since, number LIMIT 1""",
        club_id,
    )
    return muse_id


def ownerless_clubs(db: Reader) -> list[OwnerlessClub]:
    clubs = "SELECT id, name FROM club WHERE id NOT IN (SELECT club_id FROM club_member WHERE role = 'owner')"
    handles = """SELECT handle FROM club_member member JOIN muse ON muse.id = muse_id
        WHERE club_id = ? AND role = ? ORDER BY member.number"""
    return [
        OwnerlessClub(club_id, name, db.column(handles, club_id, "moderator"), db.column(handles, club_id, "member"))
        for club_id, name in db.rows(f"{clubs} ORDER BY number")
    ]


def assign(tx: Transaction, club_id: str, handle: str) -> None:
    """The operator's choice of an owner, for a club that has none."""
    if _owner(tx, club_id) or not tx.value("SELECT 1 FROM club WHERE id = ?", club_id):
        raise Failure("No club with that id lacks an owner; `appliance moderate ownerless-clubs` lists those that do.")
    muse_id = actors.by_handle(tx, handle).actor_id
    hand_over(tx, club_id, muse_id, "assigned")
    notifications.send(tx, muse_id, "club_inherited", club_id, None)


def _owner(db: Reader, club_id: str) -> str | None:
    muse_id: str | None = db.value("SELECT muse_id FROM club_member WHERE club_id = ? AND role = 'owner'", club_id)
    return muse_id


def _apply(tx: Transaction, new: OwnerMarkers) -> None:
    sql = "UPDATE club_member SET role = iif(muse_id = ?, 'moderator', 'member') WHERE club_id = ? AND role = 'owner'"
    tx.run(sql, new.former, new.club)
    tx.run("DELETE FROM club_member WHERE club_id = ? AND muse_id = ? AND id != ?", new.club, new.muse, new.membership)
    if tx.run(
        """INSERT INTO club_member (id, club_id, muse_id, role, since)
        SELECT ?, club.id, muse.id, 'owner', ? FROM club, muse WHERE club.id = ? AND muse.id = ?
        ON CONFLICT DO UPDATE SET role = 'owner'""",
        *(new.membership, new.since, new.club, new.muse),
    ):
        name = tx.value("SELECT name FROM club WHERE id = ?", new.club)
        subjects.upsert(tx, Subject("club_membership", new.membership, name, new.club), new.muse)


def _survives(db: Reader, new: OwnerMarkers) -> bool:
    sql = "SELECT 1 FROM club_member WHERE club_id = ? AND iif(role = 'owner', muse_id != ?, id = ?)"
    return bool(db.value(sql, new.club, new.muse, new.membership))


def _affects(_db: Reader, new: OwnerMarkers) -> Iterator[Rows]:
    yield Rows("club_member", "club_id = ? AND (role = 'owner' OR muse_id = ?)", [new.club, new.muse], ["role"])
    yield Rows("club_member", "club_id = ? AND muse_id = ? AND id != ?", [new.club, new.muse, new.membership])


OWNER = Eraser(
    "club_owner",
    OwnerMarkers,
    _apply,
    _survives,
    _affects,
    never,
    states=lambda new: [f"owner of {new.club}", roles.state_of(new.membership)],
)
