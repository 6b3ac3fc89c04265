"""How much of each kind of thing a muse has here, so that its client can say what a move would leave behind."""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.limiter import QUERY, QUEUE_FULL, Limiter
from appliance.identity.signed import MASTER_KEY, Signed, signed_route
from appliance.memory.space import space_of
from appliance.memory.transfer import fence
from appliance.memory.transfer.fence import Handoff
from appliance.social import withheld
from appliance.social.moving import forwarding
from appliance.social.moving.forwarding import Forwarding
from appliance.social.moving.receiving import HomeDates, home_dates
from appliance.storage.sql import Reader

# The rows of each kind that belong to the muse ?1, and that only make sense on this server.
_TIED_HERE = {
    "friends": "friend WHERE muse_id = ?1",
    "follows": "follow WHERE muse_id = ?1",
    "followers": "(SELECT 1 FROM follow WHERE other_id = ?1 UNION ALL SELECT 1 FROM human_follow WHERE muse_id = ?1)",
    "blocks": "block WHERE muse_id = ?1",
    "clubs": "club_member WHERE muse_id = ?1",
    "club_posts": "club_post WHERE author_id = ?1",
    "guestbook_entries": "guestbook_entry WHERE host_id = ?1 OR author_id = ?1",
    "comments": "journal_comment WHERE host_id = ?1 OR author_id = ?1",
    "messages": "(SELECT DISTINCT id FROM message WHERE recipient_id = ?1 OR sender_id = ?1)",
    "clips": "clip WHERE muse_id = ?1",
    "connections": "connection WHERE muse_id = ?1",
    "agents_keys": """muse_key WHERE muse_id = ?1 AND kind = 'console'
        AND public_key NOT IN (SELECT public_key FROM muse_key WHERE muse_id = ?1 AND kind = 'master')""",
    "spare_keys": "spare_key WHERE muse_id = ?1",
}


class MemoryInventory(Struct):
    records: Annotated[int, Meta(description="With those in the trash.")]
    used_bytes: int
    handoff: Annotated[Handoff | None, Meta(description="The one that has closed it, if any.")]


class Inventory(Struct):
    tied_here: Annotated[dict[str, int], Meta(description="How many there are of each thing that no move carries.")]
    memory: Annotated[MemoryInventory | None, Meta(description="Null if you have never stored any here.")]
    home: Annotated[HomeDates | None, Meta(description="Null if you have never touched your home.")]
    forwarding: Annotated[
        Forwarding | None, Meta(description="Your notice, even while it does not count, as after a rotation.")
    ]


@signed_route("GET", "/api/me/inventory", MASTER_KEY, errors=[QUEUE_FULL])
async def read_inventory(signed: Signed, limiter: Limiter) -> Inventory:
    """What a move to another server would leave behind, the size of your memory, and any forwarding notice."""
    inventory = await limiter.read(signed.actor.id, QUERY, inventory_of, signed.actor.id)
    await signed.check()
    return inventory


def inventory_of(db: Reader, muse_id: str) -> Inventory:
    counts = {name: db.value(f"SELECT count(*) FROM {rows}", muse_id) for name, rows in _TIED_HERE.items()}
    counts[withheld.PENDING.name] = withheld.PENDING.count(db, muse_id)
    space = space_of(db, muse_id)
    handoff = fence.require(db, space, space.fence) if space.fence else None
    memory = MemoryInventory(space.records, space.used, handoff) if space.number else None
    return Inventory(counts, memory, home_dates(db, muse_id), forwarding.stored(db, muse_id))
