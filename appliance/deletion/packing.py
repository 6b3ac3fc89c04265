"""Replacing the authority's many small segments with packs.

A pack is written, read back, and only then are its segments removed. Readers prefer a pack to the segments that it
covers, so the journal is whole at every moment, and the next run finishes whatever a killed one left. A range has only
one possible content, so two packers cannot disagree.
"""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

from appliance.deletion import entries, layout
from appliance.deletion.authority import Authority
from appliance.deletion.chain import truncated
from appliance.deletion.entries import Shipped
from appliance.deletion.formats import altered
from appliance.deletion.journal import DeletionJournal
from appliance.deletion.layout import RANGE_LINES, is_pack, pack_name, range_start, segment_name, seq_in
from appliance.protocol.errors import Failure
from appliance.registry.hooks import Worker
from appliance.services import Services
from appliance.storage.database import Database
from appliance.storage.objects.store import Listed, delete_many, read_many
from appliance.threads import DaemonThreads

log = logging.getLogger(__name__)

CHECK_SECONDS = 5
RETRY_SECONDS = 600
MAX_PACK_BYTES = 4 << 20  # A pack is read whole. Segments that together exceed this are not small, and stay.


def pack(authority: Authority, seq: int) -> Iterator[int]:
    """Pack every range before the one that holds line `seq`. Yields the number of segments that each pack replaced.

    The newest segment always stays, so that no release takes the place for an empty one.
    """
    with authority.translating_errors():
        authority.create_only.sweep()
        listing = layout.objects_in(authority.store)
        below = range_start(min(seq, seq_in(listing[-1].name))) if listing else 1
        for start, group in groupby(listing, lambda one: range_start(seq_in(one.name))):
            if start < below and (replaced := _pack_range(authority, start, list(group))):
                yield replaced
    authority.packed_below = range_start(seq)


def _pack_range(authority: Authority, start: int, listed: list[Listed]) -> int:
    store, name = authority.store, pack_name(start)
    segments = [one.name for one in listed if not is_pack(one.name)]
    if is_pack(listed[0].name):
        if segments in ([], [segment_name(1)]):
            return 0
    elif sum(one.size for one in listed) > MAX_PACK_BYTES:
        return 0
    else:
        fetched = list(read_many(store, segments))
        if store.read(name) is None:  # Otherwise another packer was first, and some of these may be strays.
            with suppress(FileExistsError):
                authority.create_only.create(*authority.sealer.pack(_joined(authority, start, fetched)))
    first = authority.sealer.open(name, store.read(name) or b"")[0].line
    if first.seq > seq_in(segments[0]):
        raise altered(name)
    if start == 1:
        store.write(*authority.sealer.packed_notice(), replace=True)
    delete_many(store, [segment for segment in segments if segment != segment_name(1)])
    return len(segments)


def _joined(authority: Authority, start: int, segments: list[tuple[str, bytes | None]]) -> list[Shipped]:
    """The lines of a range's segments, which must be all of them: a pack would hide one that was put back later."""
    lines: list[Shipped] = []
    for name, sealed in segments:
        opened = authority.sealer.open(name, sealed or b"")
        if lines and opened[0].line.prev != lines[-1].line.hash:
            raise truncated(lines[-1].line.seq)
        lines += opened
    if lines[-1].line.seq < start + RANGE_LINES - 1:
        raise truncated(lines[-1].line.seq)
    if lines[0].line.seq > start and _hash_before(authority, start) != lines[0].line.prev:
        raise truncated(lines[0].line.seq - 2)
    return lines


def _hash_before(authority: Authority, start: int) -> str | None:
    """The hash at the end of the last object that begins before line `start`, which may reach beyond that line."""
    for earlier in range(start - RANGE_LINES, 0, -RANGE_LINES):
        for name in (pack_name(earlier), *map(segment_name, reversed(range(earlier, earlier + RANGE_LINES)))):
            if (sealed := authority.store.read(name)) is not None:
                return authority.sealer.open(name, sealed)[-1].line.hash
    return None


async def _pack_forever(services: Services) -> None:
    journal, db, thread = services[DeletionJournal], services[Database].reader, DaemonThreads("packing")
    while True:
        # Only lines from before the pause are packed, so that servers that are polling have read them as segments.
        seq = entries.last_line(db).seq
        await asyncio.sleep(CHECK_SECONDS)
        authority = journal.authority
        if not _may_pack(journal, authority) or range_start(seq) <= authority.packed_below:
            continue
        packs, replaced = pack(authority, seq), 0
        try:
            while _may_pack(journal, authority) and (count := await asyncio.wrap_future(thread.submit(next, packs, 0))):
                replaced += count
        except Failure as failure:
            log.error("The deletion journal could not be packed. %s", failure)
            await asyncio.sleep(RETRY_SECONDS)
        if replaced:
            log.info("Packed %d segments of the deletion journal.", replaced)


def _may_pack(journal: DeletionJournal, authority: Authority) -> bool:
    return journal.caught_up and not journal.sync_error and not journal.superseded and journal.authority is authority


PACKING = Worker(_pack_forever)
