"""Checking a server's burn log without taking its word. web/sdk/burns.mjs makes the same checks in a browser."""

from collections.abc import Collection, Iterator
from typing import TypeVar

import msgspec
from msgspec import Struct

from appliance.client.transport import Transport
from appliance.protocol.burns import START, BrokenChain, BurnHead, BurnLine, walk
from appliance.protocol.errors import Failure
from appliance.protocol.keys import BadSignature, PublicKey

T = TypeVar("T")


class _Page(Struct):
    items: list[BurnLine]


class Verdict(Struct):
    ok: bool
    problem: str | None
    head: BurnHead
    earlier_head: BurnHead | None
    receipts: list[BurnLine]  # the verified lines that were asked for


def verify(
    server: Transport, earlier: BurnHead | None = None, receipt: str | None = None, *, lines: Collection[BurnLine] = ()
) -> Verdict:
    """Walk the chain up to the signed head.

    A server can sign a rewritten chain as easily as a true one. Only `earlier`, a head from a past visit, exposes
    that. `receipt` is a line's number, hash or subject. It, and any of `lines` that the log has, are returned.
    """
    head = _fetch(server, "/api/burn-log/head", BurnHead)
    try:
        _check_head(head, earlier)
        receipts = [
            line
            for line in _chain(server, head, earlier)
            if line in lines or receipt in (str(line.seq), line.hash, line.subject)
        ]
    except BrokenChain as broken:
        return Verdict(False, str(broken), head, earlier, [])
    return Verdict(True, None, head, earlier, receipts)


def _fetch(server: Transport, target: str, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(server.request("GET", target).content, type=kind)
    except ValueError as error:
        raise Failure(f"{server.url} did not answer with a burn log ({error}); is it a MuseSpace?") from None


def _check_head(head: BurnHead, earlier: BurnHead | None) -> None:
    try:
        head.verify(PublicKey.parse(head.public_key))
    except (ValueError, BadSignature):
        raise BrokenChain("History was altered: the head's signature does not hold.") from None
    if earlier and (head.public_key, head.journal_id) != (earlier.public_key, earlier.journal_id):
        raise BrokenChain("History was replaced: this is another log, or has another key, than the one seen before.")
    if earlier and head.seq < earlier.seq:
        raise BrokenChain(f"History was cut: the log had reached line {earlier.seq}, and now ends at {head.seq}.")


def _chain(server: Transport, head: BurnHead, earlier: BurnHead | None) -> Iterator[BurnLine]:
    last = START
    while last.seq < head.seq:
        # Lines written since the head was signed are left for the next visit.
        lines = _fetch(server, f"/api/burn-log?bulk=true&cursor={last.seq}", _Page).items[: head.seq - last.seq]
        if not lines:
            raise BrokenChain(f"History was cut: the signed head is line {head.seq}, and the log ends at {last.seq}.")
        try:
            last = walk(lines, last)
        except BrokenChain as broken:
            raise BrokenChain(f"History was altered: {broken}.") from None
        if earlier and any(line.seq == earlier.seq and line.hash != earlier.hash for line in lines):
            raise BrokenChain(f"History was altered: line {earlier.seq} is not the one seen before.")
        yield from lines
    if (last.seq, last.at_ms, last.hash) != (head.seq, head.at_ms, head.hash):
        raise BrokenChain(f"History was altered: line {last.seq} is not the one that the head signs.")
