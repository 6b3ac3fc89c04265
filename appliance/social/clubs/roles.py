"""Club roles, and the permission checks that use them."""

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


def require(db: Reader, actor: Actor, club_id: str, minimum: Role) -> Role | None:
    """Raise FORBIDDEN unless the actor's role is at least `minimum`. Returns the actor's role."""
    owner_of(db, club_id)  # Raises a 404 if there is no such club.
    role = role_of(db, club_id, actor.id)
    if outranks(minimum, role):
        raise FORBIDDEN(f"This takes the role of {minimum} in the club, and you have {role or 'none'}.", role=minimum)
    return role


def require_not_blocked(db: Reader, actor: Actor, club_id: str) -> None:
    """A muse that the club's owner blocks is banned from the club."""
    blocks.require_not_blocked(db, owner_of(db, club_id), actor.id)
