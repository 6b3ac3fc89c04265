"""Listing the subjects of a muse's records.

The database has only keyed tokens of them, so each subject's name is read from its last record.
"""

from contextlib import closing
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from appliance.api.limiter import QUERY, Limiter
from appliance.api.paging import Page
from appliance.folding import fold
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import READ_BY_POST
from appliance.memory.collections import cursors
from appliance.memory.collections.cursors import RecordPaging
from appliance.memory.collections.wall import row_among
from appliance.memory.records import store
from appliance.memory.records.store import Stored
from appliance.memory.space import Space, space_for
from appliance.storage.sql import Reader

PAGE_SCAN_BYTES = 2 << 20  # A page ends once this much has been decrypted, whether or not anything matched.


class SubjectsRequest(RecordPaging, kw_only=True):
    containing: Annotated[str, Meta(description="Part of the name, whatever its case or accents.", max_length=200)] = ""


class MemorySubject(Struct):
    subject: str
    records: int
    id: Annotated[str, Meta(description="Of the record that was written last.")]


@signed_route("POST", "/v1/me/memory/subjects", READ_BY_POST, uses_reserve=True)
async def list_memory_subjects(data: SubjectsRequest, signed: Signed, limiter: Limiter) -> Page[MemorySubject]:
    """Your records' subjects, the last written about first. A page may be empty: go on until next_cursor is null."""
    page = await limiter.read(signed.actor.id, QUERY, subjects_of, signed.actor, data)
    page.items = await signed.read(lambda db, actor: store.surviving(db, space_for(db, actor), page.items))
    return page


def subjects_of(db: Reader, actor: Actor, query: SubjectsRequest) -> Page[MemorySubject]:
    space = space_for(db, actor, query.collections)
    return cursors.sealed_page(space, "subjects", _page_of(db, space, cursors.opened(space, "subjects", query)))


def _page_of(db: Reader, space: Space, query: SubjectsRequest) -> Page[MemorySubject]:
    wanted = fold(query.containing)
    first, last = space.span
    found: list[MemorySubject] = []
    counted: set[int] = set()  # The rows of every subject that has been read.
    scanned = 0
    sql = f"""SELECT row FROM memory_record WHERE row BETWEEN ? AND ? AND subject IS NOT NULL AND {store.IN_VIEW}
              AND {space.is_shown} ORDER BY row DESC"""
    with closing(db.connection.execute(sql, (first, min(last, first + query.before - 1)))) as candidates:
        for (row,) in candidates:
            if row in counted:
                continue
            if len(found) == query.limit or scanned >= PAGE_SCAN_BYTES:
                return Page(found, str(row - first + 1))
            stored = Stored.at(db, row)
            scanned += len(stored.sealed)
            if not (subject := stored.open(space.keys).subject):  # It is damaged.
                continue
            rows = _rows_labelled(db, space, space.keys.label("subject", subject))
            counted.update(rows)
            # A later row that can be read has put the subject on an earlier page.
            later = (Stored.at(db, other).open(space.keys) for other in rows if other > row)
            if wanted in fold(subject) and all(record.damaged for record in later):
                found.append(MemorySubject(subject, len(rows), stored.id))
    return Page(found, None)


def _rows_labelled(db: Reader, space: Space, token: bytes) -> list[int]:
    sql = f"SELECT json_group_array(row) FROM memory_label WHERE token = ? AND {store.IN_VIEW}"
    return msgspec.json.decode(db.value(f"{sql} AND {row_among('memory_label', space.shown)}", token), type=list[int])
