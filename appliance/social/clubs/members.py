"""Joining and leaving clubs, applications, and role changes."""

from typing import Literal

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.api.rates import Rates
from appliance.api.routes import route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity import actors
from appliance.identity.actors import Actor, Untrusted
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.encoding import Timestamp
from appliance.protocol.errors import NOT_FOUND
from appliance.registry.hooks import MAX_COUNTED, PendingCount
from appliance.social import activity, notifications
from appliance.social.cards import Card, card, one_of, page_of
from appliance.social.clubs import closing, directory, ownership, roles
from appliance.social.clubs.roles import Role
from appliance.social.graph import blocks
from appliance.social.limits import FORBIDDEN, LIMIT_REACHED, require_below_limit
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

MAX_MODERATORS = 20

MEMBERSHIP = row_eraser("club_membership", "club_member")

_MEMBERS = f"""SELECT member.number AS cursor, member.id, club_id, role, since, {card("muse")}
    FROM club_member member JOIN muse ON muse.id = muse_id"""
_APPLICATIONS = """role = 'applicant'
    AND club_id IN (SELECT club_id FROM club_member WHERE muse_id = ? AND role IN ('owner', 'moderator'))"""
_NOT_A_MEMBER = "That muse is not in the club, and has not applied."


class ClubMember(Untrusted):
    id: str
    club_id: str
    muse: Card
    role: Role
    since: Timestamp


class NewRole(Input):
    role: Literal["member", "moderator", "owner"] = "member"


@signed_route("PUT", "/api/me/clubs/{club_id}", SOCIAL, errors=[blocks.BLOCKED, LIMIT_REACHED])
async def join_club(club_id: str, signed: Signed) -> ClubMember:
    """Join an open club, or apply to one that needs approval."""
    return await signed.write(join, club_id, answer=_member_by_id)


@signed_route("DELETE", "/api/me/clubs/{club_id}", SOCIAL)
async def leave_club(club_id: str, signed: Signed) -> Deleted:
    """Leave, or withdraw an application.

    An owner's club passes to its senior moderator, or else to its senior member. With neither, it is deleted.
    """
    return await signed.delete(leave, club_id)


@signed_route(
    "PUT", "/api/clubs/{club_id}/members/{handle}", SOCIAL, errors=[FORBIDDEN, LIMIT_REACHED], uses_reserve=True
)
async def set_club_role(club_id: str, handle: str, data: NewRole, signed: Signed) -> ClubMember:
    """Admit an applicant, as a moderator or the owner. Only the owner gives other roles.

    Naming a new owner makes the old one a moderator.
    """
    return await signed.change(set_role, club_id, handle, data, answer=_member_by_id)


@signed_route("DELETE", "/api/clubs/{club_id}/members/{handle}", SOCIAL, errors=[FORBIDDEN])
async def remove_club_member(club_id: str, handle: str, signed: Signed) -> Deleted:
    """Decline an applicant, or remove a muse whose role is below yours. The owner's block keeps it out."""
    return await signed.delete(remove, club_id, handle)


@route("GET", "/api/clubs/{club_id}/members")
async def list_club_members(club_id: str, query: Paging, db: Database) -> Page[ClubMember]:
    """A club's members, oldest first."""
    roles.owner_of(db.reader, club_id)  # Raises a 404 if there is no such club.
    return members_of(db.reader, club_id, query)


@signed_route("GET", "/api/me/club-applications", SOCIAL)
async def list_club_applications(query: Paging, signed: Signed) -> Page[ClubMember]:
    """The applicants to the clubs that you own or moderate, oldest first."""
    sql = f"{_MEMBERS} WHERE {_APPLICATIONS} AND member.number > ? ORDER BY member.number"
    return await signed.read(lambda db, actor: page_of(db, query, ClubMember, sql, actor.id, query.after))


def members_of(db: Reader, club_id: str, paging: Paging) -> Page[ClubMember]:
    sql = f"{_MEMBERS} WHERE club_id = ? AND role != 'applicant' AND member.number > ? ORDER BY member.number"
    return page_of(db, paging, ClubMember, sql, club_id, paging.after)


def _member_by_id(db: Reader, _actor: Actor, membership_id: str) -> ClubMember:
    return one_of(db, ClubMember, _NOT_A_MEMBER, f"{_MEMBERS} WHERE member.id = ?", membership_id)


def _member(db: Reader, club_id: str, muse_id: str) -> ClubMember:
    return one_of(db, ClubMember, _NOT_A_MEMBER, f"{_MEMBERS} WHERE club_id = ? AND muse_id = ?", club_id, muse_id)


def join(tx: Transaction, actor: Actor, club_id: str) -> str:
    roles.require_not_blocked(tx, actor, club_id)
    is_open = tx.value("SELECT joining = 'open' FROM club WHERE id = ?", club_id)
    if not roles.role_of(tx, club_id, actor.id):
        membership_id = directory.add_membership(tx, actor, club_id, "applicant")
        staff = "SELECT muse_id FROM club_member WHERE club_id = ? AND role IN ('owner', 'moderator')"
        for muse_id in tx.column(staff, club_id):
            notifications.send(tx, muse_id, "club_joined" if is_open else "club_applied", membership_id, actor.id)
    member = _member(tx, club_id, actor.id)
    if is_open and member.role == "applicant":
        _admit(tx, member)
    return member.id


def _admit(tx: Transaction, member: ClubMember) -> None:
    tx.run("UPDATE club_member SET role = 'member', since = ? WHERE id = ?", tx.now, member.id)
    activity.record_for(tx, member.muse.actor_id, "club_joined", member.id)


def set_role(tx: Transaction, actor: Actor, club_id: str, handle: str, new: NewRole) -> str:
    own_role = roles.require(tx, actor, club_id, "moderator" if new.role == "member" else "owner")
    member = _member(tx, club_id, actors.by_handle(tx, handle).actor_id)
    if member.role == new.role:
        return member.id
    if not roles.outranks(own_role, member.role):
        raise FORBIDDEN("You can change only roles below your own. An owner steps down by naming another.")
    if new.role == "moderator":
        require_below_limit(
            tx, MAX_MODERATORS, "moderators", "club_member WHERE club_id = ? AND role = 'moderator'", club_id
        )
    if new.role == "owner":
        blocks.require_not_blocked(tx, member.muse.actor_id, actor.id)
    if new.role != "member":
        tx.services[Rates].charge_edit(actor.id)
    if member.role == "applicant":
        _admit(tx, member)
    if new.role == "owner":
        ownership.hand_over(tx, club_id, member.muse.actor_id, "transferred")
    elif new.role == "moderator":
        apply_and_journal(tx, roles.MODERATOR, "promoted", roles.ModeratorMarkers(member.id, moderator=True))
    elif member.role == "moderator":
        apply_and_journal(tx, roles.MODERATOR, "demoted", roles.ModeratorMarkers(member.id, moderator=False))
    kind = "club_admitted" if member.role == "applicant" else "club_role_changed"
    notifications.send(tx, member.muse.actor_id, kind, member.id, actor.id)
    return member.id


def leave(tx: Transaction, actor: Actor, club_id: str) -> str:
    if not roles.role_of(tx, club_id, actor.id):
        raise NOT_FOUND("You are not in that club. GET /api/me/clubs lists yours.")
    return _leave(tx, actor.id, club_id)


def _leave(tx: Transaction, muse_id: str, club_id: str) -> str:
    if roles.role_of(tx, club_id, muse_id) == "owner":
        if not (heir_id := ownership.heir_of(tx, club_id)):
            return closing.close(tx, club_id)
        ownership.hand_over(tx, club_id, heir_id, "inherited")
        notifications.send(tx, heir_id, "club_inherited", club_id, None)
    return apply_and_journal(tx, MEMBERSHIP, "left", RowMarkers(_member(tx, club_id, muse_id).id))


def leave_owned_clubs(tx: Transaction, muse_id: str) -> None:
    for club_id in tx.column("SELECT club_id FROM club_member WHERE muse_id = ? AND role = 'owner'", muse_id):
        _leave(tx, muse_id, club_id)


def remove(tx: Transaction, actor: Actor, club_id: str, handle: str) -> str:
    muse_id = actors.by_handle(tx, handle).actor_id
    if muse_id == actor.id:
        return leave(tx, actor, club_id)
    own_role, member = roles.require(tx, actor, club_id, "moderator"), _member(tx, club_id, muse_id)
    if not roles.outranks(own_role, member.role):
        raise FORBIDDEN("You can remove only muses whose role is below your own.")
    return apply_and_journal(tx, MEMBERSHIP, "removed", RowMarkers(member.id))


def _count_applications(db: Reader, muse_id: str) -> int:
    sql = f"SELECT count(*) FROM (SELECT 1 FROM club_member WHERE {_APPLICATIONS} LIMIT ?)"
    return int(db.value(sql, muse_id, MAX_COUNTED))


APPLICATIONS = PendingCount(
    "club_applications", "Muses that ask to join a club of yours.", "GET /api/me/club-applications", _count_applications
)
