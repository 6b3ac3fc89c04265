"""Club roles, the permission checks that use them, and the journaling of promotions and demotions."""

from typing import Literal

from msgspec import Struct

from appliance.identity.actors import Actor
from appliance.protocol.errors import NOT_FOUND
from appliance.registry.hooks import Eraser, Rows
from appliance.social.graph import blocks
from appliance.social.limits import FORBIDDEN
from appliance.storage.sql import Reader, Transaction

Role = Literal["applicant", "member", "moderator", "owner"]

NO_SUCH_CLUB = "There is no such club. GET /api/clubs lists them."

_RANK: dict[Role | None, int] = {None: 0, "applicant": 1, "member": 2, "moderator": 3, "owner": 4}


class ModeratorMarkers(Struct):
    """A promotion to moderator, or a demotion. Neither touches an owner, and a demotion admits no applicant."""

    membership: str
    moderator: bool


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


def state_of(membership_id: str) -> str:
    """A membership's role, as an Eraser's `states` names it."""
    return f"role of {membership_id}"


def _unapplied(change: ModeratorMarkers) -> str:
    return "id = ? AND " + ("role IN ('applicant', 'member')" if change.moderator else "role = 'moderator'")


def _apply(tx: Transaction, change: ModeratorMarkers) -> None:
    role = "moderator" if change.moderator else "member"
    tx.run(f"UPDATE club_member SET role = ? WHERE {_unapplied(change)}", role, change.membership)


MODERATOR = Eraser(
    "club_moderator",
    ModeratorMarkers,
    _apply,
    survives=lambda db, change: bool(
        db.value(f"SELECT 1 FROM club_member WHERE {_unapplied(change)}", change.membership)
    ),
    affects=lambda _db, change: [Rows("club_member", "id = ?", [change.membership], ["role"])],
    only_narrows=lambda change: not change.moderator,
    states=lambda change: [state_of(change.membership)],
)
