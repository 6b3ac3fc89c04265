"""Who is what in a club."""

from typing import Literal

from appliance.identity.actors import Actor
from appliance.protocol.errors import NOT_FOUND
from appliance.social.graph import blocks
from appliance.social.limits import FORBIDDEN
from appliance.storage.sql import Reader

Role = Literal["applicant", "member", "moderator", "owner"]

NO_SUCH_CLUB = "There is no such club. GET /api/clubs lists them."

_RANK: dict[Role | None, int] = {None: 0, "applicant": 1, "member": 2, "moderator": 3, "owner": 4}


def role_of(db: Reader, club_id: str, muse_id: str) -> Role | None:
    role: Role | None = db.value("SELECT role FROM club_member WHERE club_id = ? AND muse_id = ?", club_id, muse_id)
    return role


def owner_of(db: Reader, club_id: str) -> str:
    if owner_id := db.value("SELECT muse_id FROM club_member WHERE club_id = ? AND role = 'owner'", club_id):
        return str(owner_id)
    raise NOT_FOUND(NO_SUCH_CLUB)


def outranks(role: Role | None, other: Role | None) -> bool:
    return _RANK[role] > _RANK[other]


def require(db: Reader, actor: Actor, club_id: str, least: Role) -> Role | None:
    """Returns the actor's role."""
    owner_of(db, club_id)
    role = role_of(db, club_id, actor.id)
    if outranks(least, role):
        raise FORBIDDEN(f"This takes the role of {least} in the club, and you have {role or 'none'}.", role=least)
    return role


def require_welcome(db: Reader, actor: Actor, club_id: str) -> None:
    """An owner's blocks are the club's bans."""
    blocks.require_welcome(db, owner_of(db, club_id), actor.id)
