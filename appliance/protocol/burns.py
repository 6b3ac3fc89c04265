"""The burn log: a public hash chain with one line for every deletion."""

from collections.abc import Iterable
from typing import Self

from msgspec import Struct

from appliance.protocol.encoding import lines, sha256_hex
from appliance.protocol.keys import BadSignature, PublicKey, SecretKey

GENESIS = "0" * 64


class BrokenChain(Exception):
    pass


class BurnLine(Struct, frozen=True):
    """`subject` is the id of a public thing; for a private one it is a keyed value that names nothing."""

    seq: int
    at_ms: int
    kind: str
    reason: str
    subject: str
    prev: str
    hash: str

    def followed_by(self, at_ms: int, kind: str, reason: str, subject: str) -> "BurnLine":
        seq = self.seq + 1
        # The text that `lines` would make. Calling it takes 1.7 times as long, and a drill hashes every line.
        text = f"musespace-burn\n1\n{seq}\n{at_ms}\n{kind}\n{reason}\n{subject}\n{self.hash}"
        return BurnLine(seq, at_ms, kind, reason, subject, self.hash, sha256_hex(text.encode()))


START = BurnLine(0, 0, "", "", "", GENESIS, GENESIS)


def walk(chain: Iterable[BurnLine], last: BurnLine = START) -> BurnLine:
    """Check that `chain` continues from `last`, and return its end."""
    for line in chain:
        if line.seq != last.seq + 1:
            raise BrokenChain(f"line {last.seq} is followed by line {line.seq}")
        if line != last.followed_by(line.at_ms, line.kind, line.reason, line.subject):
            raise BrokenChain(f"line {line.seq} does not match its hash or the line before it")
        last = line
    return last


class BurnHead(Struct, frozen=True):
    """The authority's signed word that its journal reaches at least this line."""

    journal_id: str
    seq: int
    at_ms: int
    hash: str
    public_key: str
    signature: str
    version: int = 1

    @classmethod
    def sign(cls, key: SecretKey, journal_id: str, line: BurnLine) -> Self:
        fields = (journal_id, line.seq, line.at_ms, line.hash)
        return cls(*fields, key.public.text, key.sign(lines("musespace-burn-head", 1, *fields)))

    def verify(self, key: PublicKey) -> None:
        text = lines("musespace-burn-head", self.version, self.journal_id, self.seq, self.at_ms, self.hash)
        key.verify(text, self.signature)
        if self.public_key != key.text:
            raise BadSignature("the head names another key")
