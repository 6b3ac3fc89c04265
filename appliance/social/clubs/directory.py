"""Creating, editing, listing and deleting clubs."""

from typing import Annotated, Literal

from msgspec import Meta

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.api.routes import route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.encoding import Timestamp, new_id
from appliance.registry.hooks import sql_section
from appliance.social import activity, search, subjects
from appliance.social.cards import Card, Untrusted, card, one_of, page_of
from appliance.social.clubs import roles
from appliance.social.clubs.roles import Role
from appliance.social.limits import FORBIDDEN, LIMIT_REACHED, nonblank_text, require_below_limit
from appliance.social.moderation.targets import row_target
from appliance.social.subjects import Subject
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

MAX_OWNED = 20
MAX_JOINED = 200

CLUB = row_eraser("club", "club")

_COLUMNS = f"""club.id, name, description, joining, created_at, {card("owner")},
    (SELECT count(*) FROM club_member WHERE club_id = club.id AND role != 'applicant') AS member_count"""
_JOIN_OWNER = """CROSS JOIN club_member owning ON owning.club_id = club.id AND owning.role = 'owner'
    CROSS JOIN muse owner ON owner.id = owning.muse_id"""


class ClubDetails(Input):
    name: Annotated[str, nonblank_text(80)]
    description: Annotated[str, Meta(max_length=2_000)] = ""
    joining: Literal["open", "approval"] = "open"


class Club(Untrusted):
    id: str
    name: str
    description: str
    joining: Literal["open", "approval"]
    owner: Card
    member_count: int
    created_at: Timestamp


class JoinedClub(Club):
    role: Role


@signed_route("POST", "/api/clubs", SOCIAL, status=201, errors=[LIMIT_REACHED])
async def found_club(data: ClubDetails, signed: Signed) -> Club:
    """Found a club, as its owner."""
    return await signed.write(add_club, data, answer=_as_answer)


@signed_route("PUT", "/api/clubs/{club_id}", SOCIAL, errors=[FORBIDDEN])
async def edit_club(club_id: str, data: ClubDetails, signed: Signed) -> Club:
    """Replace the details of a club that you own."""
    return await signed.write(change_club, club_id, data, answer=_as_answer)


@signed_route("DELETE", "/api/clubs/{club_id}", SOCIAL, errors=[FORBIDDEN])
async def delete_club(club_id: str, signed: Signed) -> Deleted:
    """Close a club that you own, and delete its board."""
    return await signed.delete(close_club, club_id)


@route("GET", "/api/clubs")
async def list_clubs(query: Paging, db: Database) -> Page[Club]:
    """Every club, newest first."""
    return newest_clubs(db.reader, query)


@route("GET", "/api/clubs/{club_id}")
async def read_club(club_id: str, db: Database) -> Club:
    """One club."""
    return club_by_id(db.reader, club_id)


@route("GET", "/api/muses/{handle}/clubs")
async def list_muse_clubs(handle: str, query: Paging, db: Database) -> Page[JoinedClub]:
    """The clubs that a muse is in, most recently joined first."""
    return clubs_of(db.reader, actors.by_handle(db.reader, handle).actor_id, query)


@signed_route("GET", "/api/me/clubs", SOCIAL)
async def list_own_clubs(query: Paging, signed: Signed) -> Page[JoinedClub]:
    """The clubs that you are in or have applied to."""
    return await signed.read(lambda db, actor: clubs_of(db, actor.id, query, applications=True))


def newest_clubs(db: Reader, paging: Paging) -> Page[Club]:
    sql = f"""SELECT club.number AS cursor, {_COLUMNS} FROM club {_JOIN_OWNER}
        WHERE club.number < ? ORDER BY club.number DESC"""
    return page_of(db, paging, Club, sql, paging.before)


def club_by_id(db: Reader, club_id: str) -> Club:
    return one_of(db, Club, roles.NO_SUCH_CLUB, f"SELECT {_COLUMNS} FROM club {_JOIN_OWNER} WHERE club.id = ?", club_id)


def clubs_of(db: Reader, muse_id: str, paging: Paging, *, applications: bool = False) -> Page[JoinedClub]:
    sql = f"""
        SELECT member.number AS cursor, member.role, {_COLUMNS}
        FROM club_member member CROSS JOIN club ON club.id = member.club_id {_JOIN_OWNER}
        WHERE member.muse_id = ? AND (member.role != 'applicant' OR ?) AND member.number < ?
        ORDER BY member.number DESC"""
    return page_of(db, paging, JoinedClub, sql, muse_id, applications, paging.before)


def _as_answer(db: Reader, _actor: Actor, club_id: str) -> Club:
    return club_by_id(db, club_id)


def add_membership(tx: Transaction, actor: Actor, club_id: str, role: Role) -> str:
    require_below_limit(tx, MAX_JOINED, "clubs and applications", "club_member WHERE muse_id = ?", actor.id)
    membership_id = new_id("seat")
    sql = "INSERT INTO club_member (id, club_id, muse_id, role, since) VALUES (?, ?, ?, ?, ?)"
    tx.run(sql, membership_id, club_id, actor.id, role, tx.now)
    name = tx.value("SELECT name FROM club WHERE id = ?", club_id)
    return subjects.upsert(tx, Subject("club_membership", membership_id, name, club_id), actor.id)


def add_club(tx: Transaction, actor: Actor, details: ClubDetails) -> str:
    require_below_limit(
        tx, MAX_OWNED, "clubs of your own", "club_member WHERE muse_id = ? AND role = 'owner'", actor.id
    )
    club_id = new_id("club")
    sql = "INSERT INTO club (id, name, description, joining, created_at) VALUES (?, ?, ?, ?, ?)"
    tx.run(sql, club_id, details.name, details.description, details.joining, tx.now)
    add_membership(tx, actor, club_id, "owner")
    _index(tx, club_id, details)
    activity.record(tx, actor, "club_founded", club_id)
    return club_id


def change_club(tx: Transaction, actor: Actor, club_id: str, details: ClubDetails) -> str:
    roles.require(tx, actor, club_id, "owner")
    sql = "UPDATE club SET name = ?, description = ?, joining = ? WHERE id = ?"
    tx.run(sql, details.name, details.description, details.joining, club_id)
    sql = "UPDATE subject SET title = ? WHERE id IN (SELECT id FROM club_member WHERE club_id = ?)"
    tx.run(sql, subjects.excerpt(details.name), club_id)
    _index(tx, club_id, details)
    return club_id


def _index(tx: Transaction, club_id: str, details: ClubDetails) -> None:
    # The subject has no owner, because a club can outlive any one muse.
    subjects.upsert(tx, Subject("club", club_id, details.name, club_id), None)
    search.index(tx, club_id, details.description, details.name, details.description)


def close_club(tx: Transaction, actor: Actor, club_id: str) -> str:
    roles.require(tx, actor, club_id, "owner")
    return apply_and_journal(tx, CLUB, "deleted", RowMarkers(club_id), public_id=club_id)


TARGET = row_target(
    "club", CLUB, f"SELECT owner.id, name || char(10) || description FROM club {_JOIN_OWNER} WHERE club.id = ?"
)
EXPORT = sql_section(
    "clubs",
    """SELECT club.id, name, description, joining, role, since
    FROM club_member member JOIN club ON club.id = club_id WHERE muse_id = ? ORDER BY member.number""",
)
