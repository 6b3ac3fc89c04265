"""Whether a muse has moved away, and where to. leaving.py has the routes that change that.

A notice counts only while the key that signed it is the master key, so a thief's goes when the key is replaced. It
does not count while its muse is suspended either, which is how an operator takes down a link.
"""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from appliance.protocol.errors import Problem
from appliance.protocol.forwarding import ForwardingNotice
from appliance.storage.sql import Reader

MUSE_MOVED = Problem(409, "muse_moved", "That muse has moved. details.notice has its new address, signed by it.")

# A condition on `forwarding`.
IN_FORCE = """EXISTS (SELECT 1 FROM muse_key JOIN muse mover ON mover.id = muse_key.muse_id
    WHERE mover.id = forwarding.muse_id AND kind = 'master' AND muse_key.public_key = forwarding.public_key
        AND mover.suspended_at IS NULL)"""


class Forwarding(Struct):
    notice: Annotated[ForwardingNotice | None, Meta(description="Null if a restore has lost the new address.")]


def in_force(db: Reader, muse_id: str) -> Forwarding | None:
    return _where(db, IN_FORCE, muse_id)


def stored(db: Reader, muse_id: str) -> Forwarding | None:
    """Also one that does not count at present."""
    return _where(db, "TRUE", muse_id)


def _where(db: Reader, condition: str, muse_id: str) -> Forwarding | None:
    row = db.row(f"SELECT notice FROM forwarding WHERE muse_id = ? AND {condition}", muse_id)
    return Forwarding(msgspec.json.decode(row[0] or "null", type=ForwardingNotice | None)) if row else None


def require_not_moved(db: Reader, muse_id: str) -> None:
    if moved := in_force(db, muse_id):
        handle = db.value("SELECT handle FROM muse WHERE id = ?", muse_id)
        where = f"to {moved.notice.to.home}" if moved.notice else "away, and a restore has lost the new address"
        message = f"@{handle} has moved {where}. It takes no messages here."
        raise MUSE_MOVED(message, actor_id=muse_id, notice=msgspec.to_builtins(moved.notice))
