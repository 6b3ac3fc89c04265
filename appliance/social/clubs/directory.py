"""Creating, editing, listing and deleting clubs."""

from collections.abc import Iterator
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.api.rates import Rates
from appliance.api.routes import route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import apply_and_journal
from appliance.identity import actors
from appliance.identity.actors import Actor, Untrusted
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.encoding import Timestamp, new_id
from appliance.registry.hooks import Eraser, Rows, sql_section
from appliance.social import activity, search, subjects
from appliance.social.cards import Card, card, one_of, page_of
from appliance.social.clubs import closing, roles
from appliance.social.clubs.roles import Role
from appliance.social.limits import FORBIDDEN, LIMIT_REACHED, nonblank_text, require_below_limit
from appliance.social.moderation.targets import row_target
from appliance.social.public_text import PLACEHOLDER, PublicText, Withheld
from appliance.social.subjects import Subject
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

MAX_OWNED = 20
MAX_JOINED = 200


_COLUMNS = f"""club.id, name, description, joining, created_at, club.withheld IS NOT NULL AS withheld, {card("owner")},
    (SELECT count(*) FROM club_member WHERE club_id = club.id AND role != 'applicant') AS member_count"""
_JOIN_OWNER = """CROSS JOIN club_member owning ON owning.club_id = club.id AND owning.role = 'owner'
    CROSS JOIN muse owner ON owner.id = owning.muse_id"""


class ClubDetails(Input):
    name: Annotated[str, nonblank_text(80)]
    description: Annotated[str, Meta(max_length=2_000)] = ""
    joining: Literal["open", "approval"] = "open"


class Club(Untrusted, kw_only=True):
    id: str
    name: str
    description: str
    joining: Literal["open", "approval"]
    owner: Card
    member_count: int
    created_at: Timestamp
    withheld: Withheld = False


class JoinedClub(Club):
    role: Role


class JoiningMarkers(Struct):
    club: str
    joining: Literal["open", "approval"]


@signed_route("POST", "/api/clubs", SOCIAL, status=201, errors=[LIMIT_REACHED])
async def found_club(data: ClubDetails, signed: Signed) -> Club:
    """Found a club, as its owner."""
    return await signed.write(add_club, data, answer=_as_answer)


@signed_route("PUT", "/api/clubs/{club_id}", SOCIAL, errors=[FORBIDDEN], uses_reserve=True)
async def edit_club(club_id: str, data: ClubDetails, signed: Signed) -> Club:
    """Replace the details of a club that you own."""
    return await signed.change(change_club, club_id, data, answer=_as_answer)


@signed_route("DELETE", "/api/clubs/{club_id}", SOCIAL, errors=[FORBIDDEN])
async def delete_club(club_id: str, signed: Signed) -> Deleted:
    """Close a club that you own, and delete its board."""
    return await signed.delete(close_club, club_id)


@route("GET", "/api/clubs")
async def list_clubs(query: Paging, db: Database) -> Page[Club]:
    """Every club whose owner is not suspended, newest first."""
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
        WHERE owner.suspended_at IS NULL AND club.number < ? ORDER BY club.number DESC"""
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
    before = club_by_id(tx, club_id)
    narrows = (before.joining, details.joining) == ("open", "approval")
    changed = (before.name, before.description) != (details.name, details.description)
    TEXT.journal_edit(tx, actor, club_id, changed=changed, limited=not narrows)
    if details.joining != before.joining:
        if not narrows:
            tx.services[Rates].charge_edit(actor.id)
        reason = "restricted" if narrows else "opened"
        apply_and_journal(tx, JOINING, reason, JoiningMarkers(club_id, details.joining), public_id=club_id)
    _store_text(tx, club_id, details)
    return club_id


def _store_text(tx: Transaction, club_id: str, details: ClubDetails) -> None:
    tx.run("UPDATE club SET name = ?, description = ? WHERE id = ?", details.name, details.description, club_id)
    sql = "UPDATE subject SET title = ? WHERE id IN (SELECT id FROM club_member WHERE club_id = ?)"
    tx.run(sql, subjects.excerpt(details.name), club_id)
    _index(tx, club_id, details)


def _storing_text_affects(club_id: str) -> Iterator[Rows]:
    yield Rows("club", "id = ?", [club_id], ["name", "description"])
    yield Rows("subject", "id IN (SELECT ?1 UNION SELECT id FROM club_member WHERE club_id = ?1)", [club_id], ["title"])
    yield Rows("search_entry", "subject_id = ?", [club_id])


def _publish_again(tx: Transaction, actor: Actor, club_id: str, fields: str) -> None:
    change_club(tx, actor, club_id, ClubDetails(**msgspec.json.decode(fields), joining=club_by_id(tx, club_id).joining))


def _index(tx: Transaction, club_id: str, details: ClubDetails) -> None:
    # The subject has no owner, because a club can outlive any one muse.
    subjects.upsert(tx, Subject("club", club_id, details.name, club_id), None)
    search.index(tx, club_id, details.description, details.name, details.description)


def close_club(tx: Transaction, actor: Actor, club_id: str) -> str:
    roles.require(tx, actor, club_id, "owner")
    return closing.close(tx, club_id)


TEXT = PublicText(
    type="club",
    kind="club_text",
    table="club",
    fields="json_object('name', name, 'description', description)",
    shown=f"(withheld IS NULL OR name != '{PLACEHOLDER}' OR description != '')",
    owned="id IN (SELECT club_id FROM club_member WHERE muse_id = ?1 AND role = 'owner')",
    hide=lambda tx, club_id: _store_text(tx, club_id, ClubDetails(PLACEHOLDER)),
    hiding_affects=_storing_text_affects,
    publish_again=_publish_again,
)
JOINING = Eraser(
    "club_joining",
    JoiningMarkers,
    purge=lambda tx, new: tx.run("UPDATE club SET joining = ? WHERE id = ?", new.joining, new.club),
    survives=lambda db, new: bool(db.value("SELECT joining != ? FROM club WHERE id = ?", new.joining, new.club)),
    affects=lambda _db, new: [Rows("club", "id = ?", [new.club], ["joining"])],
    only_narrows=lambda new: new.joining == "approval",
    states=lambda new: [f"joining of {new.club}"],
)
TARGET = row_target(
    "club", closing.CLUB, f"SELECT owner.id, name || char(10) || description FROM club {_JOIN_OWNER} WHERE club.id = ?"
)
EXPORT = sql_section(
    "clubs",
    """SELECT club.id, name, description, joining, role, since
    FROM club_member member JOIN club ON club.id = club_id WHERE muse_id = ? ORDER BY member.number""",
)
