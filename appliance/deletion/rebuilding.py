"""Writing a lost authority again, from the database of a server that has kept memory open.

1. Copy the journal to an empty place, add a `rebuilt` line, and read it all back. With no head, no restore accepts it.
2. Write a note in the data directory. This is the commit: from here a server finishes the job, even after a restart.
3. Save the setting, write the head, and remove the note.
"""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from appliance import files
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.deletion import entries
from appliance.deletion.authority import Authority, Moved
from appliance.deletion.entries import JOURNAL, REBUILT, Claim, Shipped
from appliance.deletion.layout import RANGE_LINES
from appliance.protocol.burns import START, BurnLine
from appliance.protocol.errors import AuthorityUnavailable, Failure
from appliance.services import Services
from appliance.storage.objects.places import open_store
from appliance.storage.sql import Reader, connect

SUPERSEDED = "Another copy of this server holds the journal, so this one may lack deletions. Use that one."
MEMORY_CLOSED = (
    "This server has not verified the authority since it started, so memory is closed and its files may be an old copy."
    " Bring the authority back, or see `appliance restore --help`."
)


class Unfinished(Struct):
    version: Literal[1]
    place: str
    line: BurnLine
    replaces: list[str]


def _note(data: DataDir) -> Path:
    return data.path / "authority.rebuild-unfinished"


def unfinished(data: DataDir) -> Unfinished | None:
    try:
        return msgspec.json.decode(_note(data).read_bytes(), type=Unfinished)
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise Failure(f"{_note(data)} is damaged or from a newer release ({error}).") from None


def require_lost(location: str, sync_failure: Failure | None) -> None:
    """Refuse unless the sync that has just ended failed for want of the authority."""
    if not sync_failure:
        raise Failure(f"The deletion authority at {location} is sound; `appliance authority move` changes its place.")
    was_moved = isinstance(sync_failure, Moved) and sync_failure.to != location
    if was_moved or not isinstance(sync_failure, AuthorityUnavailable):
        raise sync_failure


def write_copy(data: DataDir, lost: Authority, place: str, writer_id: str) -> BurnLine:
    """Steps 1 and 2. Nothing may be shipped meanwhile. Returns the `rebuilt` line."""
    new, earlier = lost.at(open_store(place)), unfinished(data)
    claim = Claim(writer_id, replaces=sorted({str(lost.store), *(earlier.replaces if earlier else ())}))
    with closing(connect(data.database, readonly=True)) as connection, new.translating_errors():
        db = Reader(connection, Services())
        end = entries.last_line(db)
        new.store.prepare()
        if new.has_head():
            raise _not_empty(new)
        new.adopt_place()
        last = _copied_so_far(db, new, claim)
        for segment in _segments_after(db, last):
            if new.append(last, [entry for _, entry in segment]) != segment:
                raise AuthorityUnavailable(f"The copy at {place} differs from the database after line {last.seq}.")
            last = segment[-1].line
        if last == end:
            new.append(last, [new.journal_entry(REBUILT, claim)])
        if (line := _copied_so_far(db, new, claim)).prev != end.hash:
            raise AuthorityUnavailable(f"{place} did not keep what was written to it; choose another place.")
    files.write(_note(data), msgspec.json.encode(Unfinished(1, place, line, claim.replaces)), replace=True)
    return line


def _not_empty(new: Authority) -> AuthorityUnavailable:
    return AuthorityUnavailable(f"{new.store} already holds a deletion journal, or part of one; choose an empty place.")


def _copied_so_far(db: Reader, new: Authority, claim: Claim) -> BurnLine:
    """The last line at the new place, which may hold only what an interrupted run of this rebuild has left there."""
    last, end = START, entries.last_line(db)
    for stored in new.objects():
        last, entry = stored.lines[-1]
        is_rebuilt_line = (last.prev, last.kind, last.reason) == (end.hash, JOURNAL, REBUILT)
        if last != entries.line_at(db, last.seq) and not (
            is_rebuilt_line and msgspec.json.decode(entry.markers, type=Claim) == claim
        ):
            raise _not_empty(new)
    return last


def _segments_after(db: Reader, last: BurnLine) -> Iterator[list[Shipped]]:
    while segment := entries.shipped(db, last.seq, RANGE_LINES - last.seq % RANGE_LINES):
        yield segment
        last = segment[-1].line


def save_setting(data: DataDir, rebuild: Unfinished) -> None:
    if settings_file.from_file(data).get("authority") != rebuild.place:
        settings_file.save(data, {"authority": rebuild.place})


def finish(data: DataDir, new: Authority, rebuild: Unfinished) -> None:
    """Write the head and remove the note. A head is signed only for a journal that is exactly as it was rebuilt."""
    if not new.has_head():
        last = START
        for stored in new.objects():
            last = stored.last
        if last != rebuild.line:
            raise AuthorityUnavailable(f"The deletion authority at {new.store} no longer holds what was rebuilt there.")
        new.advance_head(last)
    _note(data).unlink()
    files.sync_folder(data.path)
