"""Journals corrections, so that a database which lacks one withholds the text that it replaced.

A withheld record is invalidated, with all that derives from it, just as the correction invalidated those. Its owner
can still read it, and correcting it makes it active again.

Only a corrected record has a row in memory_version. Until then its version is a digest of its first revision's
ciphertext. That is random, the same in every copy of the row, and new if the record is imported again.
"""

from collections.abc import Iterator
from operator import attrgetter

import msgspec

from appliance.api.rates import Rates
from appliance.deletion.erasers import TextMarkers, apply_and_journal, text_eraser
from appliance.memory.forgetting import affected_rows
from appliance.memory.records import citations
from appliance.memory.records.store import Stored
from appliance.memory.space import Space, keys_of, space_of
from appliance.protocol.encoding import new_id, sha256_hex
from appliance.protocol.records import Content, Record, files_of
from appliance.registry.hooks import Rows
from appliance.storage.sql import Reader, Transaction

REASON = (
    "This server was restored from a backup. This record was corrected after that backup, and the correction was lost."
    " Correct it, if need be with the same text, to make it active again."
)

# Labelling, completing an intention, pinning, superseding or citing newer revisions changes nothing that a record says.
_NOT_CONTENT = {
    "kind",
    "assertion",
    "tags",
    "thread",
    "status",
    "sources",
    "external_sources",  # But for those that are not files.
    "pinned",
    "supersedes",
    "expires_at",
    "undated",
    "collection",
}
_content_of = attrgetter(*(name for name in Content.__struct_fields__ if name not in _NOT_CONTENT))
_as_json = msgspec.json.Encoder(order="sorted").encode  # Compared as JSON, since in Python 1 == 1.0 == True.


def same_content(before: Content, after: Content) -> bool:
    def said(record: Content) -> bytes:
        return _as_json([_content_of(record), [source for source in record.external_sources if not source.is_file]])

    return said(before) == said(after)


def drops_a_label(before: Content, after: Content) -> bool:
    """A tag, a thread or a file's path is text too, which a restore must not show again."""
    keeps_lists = set(before.tags) <= set(after.tags) and set(files_of(before)) <= set(files_of(after))
    return not keeps_lists or before.thread not in (None, after.thread)


def journal_correction(tx: Transaction, space: Space, stored: Stored, *, changed: bool) -> None:
    marker = space.keys.id_marker(stored.id)
    if not changed and not _is_withheld(tx, marker):
        return
    tx.services[Rates].charge_edit(space.muse_id)
    edit = TextMarkers(marker.hex(), _version(tx, marker) or "", new_id("ver"))
    tx.run("REPLACE INTO memory_version VALUES (?, ?, 0)", stored.row, edit.successor)
    apply_and_journal(tx, CORRECTION, "corrected", edit)


def explained(db: Reader, muse_id: str, record: Record) -> Record:
    """The current revision `record`, with the reason if it is withheld."""
    if record.state != "active" and _is_withheld(db, keys_of(db.keyring, muse_id).id_marker(record.id)):
        record.withheld = REASON
    return record


def _is_withheld(db: Reader, marker: bytes) -> bool:
    return bool(db.value("SELECT withheld FROM memory_record JOIN memory_version USING (row) WHERE marker = ?", marker))


def _version(db: Reader, marker: bytes) -> str | None:
    """None if there is no such record."""
    sql = "SELECT version FROM memory_record JOIN memory_version USING (row) WHERE marker = ?"
    return db.value(sql, marker) or first_version(db, marker)


def first_version(db: Reader, marker: bytes) -> str | None:
    """The version that the record had before any correction here. None if there is no such record."""
    sealed = db.value(
        """SELECT coalesce(
               (SELECT sealed FROM memory_revision WHERE row = record.row ORDER BY revision LIMIT 1), sealed)
           FROM memory_record record WHERE marker = ?""",
        marker,
    )
    return sha256_hex(sealed)[:24] if sealed else None


def _holds(db: Reader, edit: TextMarkers) -> bool:
    marker = bytes.fromhex(edit.id)
    sql = "SELECT withheld AND state = 'active' FROM memory_record JOIN memory_version USING (row) WHERE marker = ?"
    return _version(db, marker) == edit.replaced or bool(db.value(sql, marker))


def _withhold(tx: Transaction, edit: TextMarkers) -> None:
    sql = "SELECT row, muse_id FROM memory_record JOIN memory_space ON number = row >> 32 WHERE marker = ?"
    row, muse_id = tx.row(sql, bytes.fromhex(edit.id))
    tx.run("REPLACE INTO memory_version VALUES (?, ?, 1)", row, edit.successor)
    space = space_of(tx, muse_id)
    citations.invalidate(tx, space, citations.with_derivatives(tx, [row], through_old_revisions=False))
    space.save_counters(tx)


def _affects(_db: Reader, edit: TextMarkers) -> Iterator[Rows]:
    return affected_rows.corrected_record(bytes.fromhex(edit.id))


CORRECTION = text_eraser("memory_text", _holds, _withhold, _affects)
