"""Finding, in a part of the change log that is not replayed, the deletions that never reached the authority."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import apsw
import msgspec

from appliance.deletion.entries import JOURNAL, Entry
from appliance.recovery.change_log.pieces import BadPiece, PieceStore, StoredPiece
from appliance.storage.outbox import Change


def backlog_in(log: PieceStore, stored: Iterable[StoredPiece]) -> list[Entry]:
    """The entries that these pieces of one branch queue, and do not mark as shipped. Damaged pieces are skipped."""
    waiting: dict[object, Entry] = {}
    for one in stored:
        with suppress(BadPiece):
            for change in next(log.read([one])).changes:
                if b"journal_entry\0" in change.patchset:
                    _note_entries(change, waiting)
    return [entry for entry in waiting.values() if entry.kind != JOURNAL]


def _note_entries(change: Change, waiting: dict[object, Entry]) -> None:
    """Add the deletion-journal entries that a commit queued, and remove those that it marked as shipped."""
    for row in apsw.Changeset.iter(change.patchset):
        if row.name == "journal_entry":
            values: Any = row.new if row.op == "INSERT" else row.old
            queued, entry_id, at_ms, kind, reason, subject, seq, _, _, markers = values
            if row.op == "INSERT" and seq is None:
                waiting[queued] = Entry(entry_id, at_ms, kind, reason, subject, msgspec.Raw(markers))
            else:
                waiting.pop(queued, None)
