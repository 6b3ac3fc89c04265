"""A forget's report: the muse's signed list of what it forgot, and the server's receipts. It holds no text.

The burn log names no private record, so the two halves have different authors. The log proves that the deletions took
place, and when. Which ids they covered is the muse's word.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from appliance.client import burn_log
from appliance.client.muse import Muse
from appliance.client.transport import Transport
from appliance.protocol.burns import BurnHead, BurnLine
from appliance.protocol.encoding import lines, sha256_hex
from appliance.protocol.errors import BadUsage, Failure
from appliance.protocol.keys import BadSignature, PublicKey
from appliance.protocol.records import Forgotten


class Report(Struct, kw_only=True, forbid_unknown_fields=True):
    format: Literal["musespace-forget-report"] = "musespace-forget-report"
    version: Literal[1] = 1
    server: str
    actor_id: str
    forgotten: list[str]
    receipts: list[BurnLine]
    head: BurnHead  # Signed by the server's authority just after the last receipt.
    public_key: str  # The muse's.
    signature: str = ""

    def signed_text(self) -> bytes:
        unsigned = msgspec.json.encode(replace(self, signature=""), order="sorted")
        return lines(self.format, self.version, sha256_hex(unsigned))


def report_of(muse: Muse, results: Sequence[Forgotten]) -> Report:
    report = Report(
        server=muse.transport.url,
        actor_id=muse.membership.actor_id,
        forgotten=[record_id for result in results for record_id in result.forgotten],
        receipts=[result.receipt for result in results if result.receipt],
        head=msgspec.convert(muse.transport.call("GET", "/api/burn-log/head"), BurnHead),
        public_key=muse.key.public.text,
    )
    return replace(report, signature=muse.key.sign(report.signed_text()))


def read(path: Path) -> Report:
    """A report whose signature holds."""
    try:
        report = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Report)
    except OSError as error:
        raise BadUsage(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise BadUsage(f"{path} is not a report of `appliance muse forget`, saved as UTF-8 ({error}).") from None
    try:
        PublicKey.parse(report.public_key).verify(report.signed_text(), report.signature)
    except (ValueError, BadSignature):
        raise Failure(f"{path} has been altered: its signature does not hold.") from None
    return report


def problem_with(report: Report, server: Transport) -> str | None:
    """Why the server's burn log does not bear the report out, or None if it does."""
    verdict = burn_log.verify(server, report.head, lines=report.receipts)
    missing = [str(receipt.seq) for receipt in report.receipts if receipt not in verdict.receipts]
    return verdict.problem or (f"The report's receipt is not line {missing[0]} of this log." if missing else None)
