"""The server's side of protocol/witness.py."""

from appliance.deletion import entries
from appliance.protocol.witness import NO_LINE
from appliance.storage.sql import Reader


def has_line(db: Reader, seen: str) -> bool:
    """Whether the journal holds the line that a client says it has seen. True if it names none."""
    if seen in ("", NO_LINE):
        return True
    seq, _, line_hash = seen.partition(" ")
    return bool(db.value("SELECT 1 FROM journal_entry WHERE seq = ? AND hash = ?", seq, line_hash))


def newest_line(db: Reader) -> str:
    line = entries.last_line(db)
    return f"{line.seq} {line.hash} {db.keyring.instance.public.text}"
