"""/v1/me/brief and /v1/me/next, which tell a returning muse what is new. Reading them marks nothing as read."""

from functools import partial
from typing import Annotated, Literal

from msgspec import Meta, Struct

from appliance.api.inputs import Input
from appliance.api.limiter import QUERY, Limiter
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.identity.spare_keys import SpareKey, spare_of
from appliance.memory.access.admission import CAPACITY_EXCEEDED, Admission
from appliance.memory.access.guard import MAY_INCLUDE_MEMORY
from appliance.memory.brief.continuity import Continuity, continuity_of, without_forgotten
from appliance.memory.quarantine.state import Quarantine, quarantine_of
from appliance.memory.space import space_of
from appliance.memory.transfer import fence
from appliance.messages import inbox
from appliance.protocol.encoding import Timestamp, now_ms, rfc3339
from appliance.protocol.keys import MAY_COUNT, Scope
from appliance.protocol.records import Collections
from appliance.protocol.witness import JOURNAL_ROLLED_BACK
from appliance.registry.feature import Registry
from appliance.social import notifications
from appliance.social.long_poll import TOO_MANY_WAITING, LongPolls, Wait
from appliance.storage.sql import Reader

Reason = Literal["not_requested", "memory_not_hosted", "memory_closed", "scope_required"]


class Including(Input):
    include: Annotated[Literal["continuity"] | None, Meta(description="Adds at most 12 KiB from memory.")] = None
    collections: Collections = []


class NextQuery(Including):
    wait: Wait = 0


class Waiting(Struct):
    name: str
    count: Annotated[int, Meta(description="Counting stops at 1,000.")]
    description: str
    call: str


class Restore(Struct):
    at: Timestamp
    data_as_of: Annotated[Timestamp, Meta(description="What was written after this, until the restore, is lost.")]


class Context(Struct, kw_only=True):
    now: Timestamp
    restored: Annotated[Restore | None, Meta(description="The last time that this server was restored.")]
    continuity: Continuity | None = None
    continuity_reason: Annotated[Reason | None, Meta(description="Why continuity is null.")] = None
    memory_quarantine: Annotated[
        Quarantine | None, Meta(description="Set while your memory is closed until you reclaim or discard it.")
    ] = None


class Brief(Context, kw_only=True):
    actor_id: str
    handle: str
    display_name: str
    home_url: str
    scopes: list[str]
    hosted_memory: bool
    new: Annotated[dict[str, int], Meta(description="How many of each thing wait; /v1/me/next has the calls.")]
    spare_key: Annotated[
        SpareKey | None, Meta(description="If one waits that you did not set, your master key is stolen: rotate it.")
    ] = None


class Next(Context, kw_only=True):
    waiting: list[Waiting]
    notification_kinds: Annotated[dict[str, int], Meta(description="The unread notifications, counted by kind.")] = {}


@signed_route("GET", "/v1/me/brief", MAY_INCLUDE_MEMORY, errors=[CAPACITY_EXCEEDED, JOURNAL_ROLLED_BACK])
async def read_brief(query: Including, signed: Signed, admission: Admission, limiter: Limiter) -> Brief:
    """Who you are here, and what is new."""
    return await signed.read(brief_of, *await _continuity(query, signed, admission, limiter))


@signed_route(
    "GET", "/v1/me/next", MAY_INCLUDE_MEMORY, errors=[CAPACITY_EXCEEDED, JOURNAL_ROLLED_BACK, TOO_MANY_WAITING]
)
async def read_next(
    query: NextQuery, signed: Signed, admission: Admission, limiter: Limiter, long_polls: LongPolls
) -> Next:
    """What waits for you, each with the call that fetches it.

    With `wait`, it answers when a notification or a message is unacknowledged. A request comes with a notification,
    so one that you have seen and left undecided is listed, and ends no wait.
    """
    if query.wait:
        await long_polls.wait(signed.actor.id, query.wait, partial(signed.read, _pending_counts), _has_news)
    return await signed.read(next_of, *await _continuity(query, signed, admission, limiter))


async def _continuity(
    query: Including, signed: Signed, admission: Admission, limiter: Limiter
) -> tuple[Continuity | None, Reason | None]:
    if not query.include:
        return None, "not_requested"
    if not signed.db.reader.settings.hosted_memory:
        return None, "memory_not_hosted"
    space = space_of(signed.db.reader, signed.actor.id)
    if not signed.journal.caught_up or space.quarantined_since or fence.committed(signed.db.reader, space):
        return None, "memory_closed"
    if Scope.MEMORY_READ not in signed.actor.scopes:
        return None, "scope_required"
    signed.require_seen_line()
    with admission.slot(signed.actor.id):
        return await limiter.read(signed.actor.id, QUERY, continuity_of, signed.actor, query.collections), None


def _pending_counts(db: Reader, actor: Actor) -> list[Waiting]:
    kinds = db.services[Registry].pending_counts if MAY_COUNT.intersection(actor.scopes) else []
    return [Waiting(kind.name, kind.count(db, actor.id), kind.description, kind.call) for kind in kinds]


def _has_news(counts: list[Waiting]) -> bool:
    return any(waiting.count for waiting in counts if waiting.name in (notifications.UNREAD.name, inbox.WAITING.name))


def _last_restore(db: Reader) -> Restore | None:
    return db.one(Restore, "SELECT restored_at AS at, data_as_of FROM instance WHERE restored_at IS NOT NULL")


def brief_of(db: Reader, actor: Actor, continuity: Continuity | None, reason: Reason | None) -> Brief:
    muse = actors.by_id(db, actor.id)
    return Brief(
        now=rfc3339(now_ms()),
        restored=_last_restore(db),
        continuity=continuity and without_forgotten(db, actor, continuity),
        continuity_reason=reason,
        memory_quarantine=quarantine_of(space_of(db, actor.id)),
        actor_id=actor.id,
        handle=muse.handle,
        display_name=muse.display_name,
        home_url=f"{db.settings.origin}/u/{muse.handle}",
        scopes=actor.scopes,
        hosted_memory=db.settings.hosted_memory,
        new={waiting.name: waiting.count for waiting in _pending_counts(db, actor)},
        spare_key=spare_of(db, actor.id),
    )


def next_of(db: Reader, actor: Actor, continuity: Continuity | None, reason: Reason | None) -> Next:
    return Next(
        now=rfc3339(now_ms()),
        restored=_last_restore(db),
        continuity=continuity and without_forgotten(db, actor, continuity),
        continuity_reason=reason,
        memory_quarantine=quarantine_of(space_of(db, actor.id)),
        waiting=[waiting for waiting in _pending_counts(db, actor) if waiting.count],
        notification_kinds=notifications.unread_by_kind(db, actor.id) if MAY_COUNT.intersection(actor.scopes) else {},
    )
