"""Merging an hour's small pieces into few, so that a listing stays short and a restore makes few requests."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from appliance.protocol.encoding import HOUR_MS, now_ms
from appliance.recovery.change_log.pieces import BadPiece, PieceStore, StoredPiece, chain

MERGED_BYTES = 1 << 20


def merge_past_hours(pieces: PieceStore, listed: Sequence[StoredPiece]) -> None:
    """The merged piece is written before its parts are removed, so a kill at any point leaves every change stored."""
    branches: dict[str, list[StoredPiece]] = defaultdict(list)
    for piece in listed:
        branches[piece.branch].append(piece)
    for own in branches.values():
        needed = list(chain(own, 0))
        leftovers = set(own) - set(needed)  # Of a merge or a shipment that was cut off.
        for run in _runs(needed):
            covered = [piece for piece in leftovers if run[0].first <= piece.first and piece.last <= run[-1].last]
            if len(run) + len(covered) > 1:
                merged = _merge(pieces, run)
                for name in {piece.name for piece in (*run, *covered)} - {merged}:
                    pieces.store.delete(name)


def _runs(needed: Sequence[StoredPiece]) -> Iterator[list[StoredPiece]]:
    """Consecutive pieces that began in the same past hour, and together fit in MERGED_BYTES."""
    run: list[StoredPiece] = []
    size = 0
    for piece in needed:
        hour = piece.earliest_ms // HOUR_MS
        continues = run and piece.first <= run[-1].last + 1 and hour == run[0].earliest_ms // HOUR_MS
        if run and not (continues and size + piece.size <= MERGED_BYTES):
            yield run
            run, size = [], 0
        if hour != now_ms() // HOUR_MS:
            run.append(piece)
            size += piece.size
    if run:
        yield run


def _merge(pieces: PieceStore, run: Sequence[StoredPiece]) -> str:
    """Write the run as one piece, and return its name."""
    parts = pieces.read(run)
    merged = next(parts)
    digest = merged.digests()[-1]
    for stored, part in zip(run[1:], parts, strict=True):
        overlap, digests = merged.last + 1 - part.first, part.digests()
        if digests[overlap] != digest or part.schema != merged.schema:
            raise BadPiece(f"{stored.name} does not continue the piece before it")
        merged.changes += part.changes[overlap:]
        merged.journal_seq, digest = part.journal_seq, digests[-1]
    return pieces.write(run[0].branch, merged)[0]
