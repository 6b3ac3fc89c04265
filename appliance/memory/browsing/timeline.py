"""Counting a muse's records by month."""

from bisect import bisect_left
from datetime import UTC, datetime, tzinfo
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from appliance.api.limiter import QUERY, Limiter
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import READ_BY_POST
from appliance.memory.browsing.selection import Selection
from appliance.memory.records import store
from appliance.memory.space import space_for
from appliance.memory.time_zones import ZoneName, zone_named
from appliance.protocol.encoding import from_ms, to_ms
from appliance.protocol.errors import NOT_FOUND
from appliance.storage.sql import Reader

MAX_MONTHS = 1_200

# Nearer to the calendar's ends, a time may have no local date.
_EARLIEST_MS, _LATEST_MS = to_ms(datetime(1, 2, 2, tzinfo=UTC)), to_ms(datetime(9999, 12, 2, tzinfo=UTC))


class TimelineRequest(Selection, kw_only=True):
    timezone: ZoneName | None = None


class MonthCount(Struct):
    month: Annotated[str, Meta(description="Such as 2025-03.")]
    records: int


class Timeline(Struct):
    total: int
    months: Annotated[list[MonthCount], Meta(description=f"The latest {MAX_MONTHS} that have a record, oldest first.")]


@signed_route(
    "POST",
    "/v1/me/memory/timeline",
    READ_BY_POST,
    errors=[NOT_FOUND, store.FORGOTTEN, store.TRASHED],
    uses_reserve=True,
)
async def read_memory_timeline(data: TimelineRequest, signed: Signed, limiter: Limiter) -> Timeline:
    """How many records match, in all and in each month."""
    zone = UTC if data.timezone is None else zone_named(data.timezone)
    timeline = await limiter.read(signed.actor.id, QUERY, timeline_of, signed.actor, data, zone)
    await signed.check()
    return timeline


def timeline_of(db: Reader, actor: Actor, selection: Selection, zone: tzinfo) -> Timeline:
    where, params = selection.where(db, space_for(db, actor, selection.collections))
    sql = f"SELECT json_group_array(min(max(time_ms, ?), ?)) FROM memory_record WHERE {where}"
    times = sorted(msgspec.json.decode(db.value(sql, _EARLIEST_MS, _LATEST_MS, *params)))
    months: list[MonthCount] = []
    end = len(times)
    while end and len(months) < MAX_MONTHS:
        latest = from_ms(times[end - 1]).astimezone(zone)
        start = bisect_left(times, to_ms(datetime(latest.year, latest.month, 1, tzinfo=zone)), hi=end - 1)
        months.append(MonthCount(f"{latest.year:04}-{latest.month:02}", end - start))
        end = start
    return Timeline(len(times), months[::-1])
