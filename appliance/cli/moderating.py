"""What the `appliance moderate` commands share: opening the instance, asking, and wording."""

import asyncio
import textwrap
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from appliance.config.datadir import DataDir

if TYPE_CHECKING:
    from appliance.deletion.burn_log import Deleted
    from appliance.deletion.journal import DeletionJournal
    from appliance.social.moderation.actions import Report
    from appliance.storage.database import Database

T = TypeVar("T")


def run_as_writer(data: DataDir, work: "Callable[[Database, DeletionJournal], Awaitable[T]]") -> T:
    from appliance.deletion.journal import DeletionJournal
    from appliance.server.instance import opened_for_command
    from appliance.storage.database import Database

    async def opened() -> T:
        async with opened_for_command(data) as services:
            services[DeletionJournal].require_writer()
            return await work(services[Database], services[DeletionJournal])

    return asyncio.run(opened())


def described(item: "Report") -> str:
    """Format a report. A muse's text is indented behind a bar, so that it cannot pass for the command's output."""

    def quoted(text: str) -> str:
        return textwrap.indent(text if len(text) <= 2_000 else f"{text[:2_000]}…", "    | ", lambda _: True)

    lines = [
        f"{item.id}  {item.created_at}  from {'@' + item.reporter if item.reporter else 'a visitor'}",
        quoted(item.reason),
        f"  about {item.target_type} {item.target_id}" + (f" by @{item.author}" if item.author else ""),
        quoted(item.content) if item.content else "",
        f"  resolved {item.resolved_at}  {item.resolution}" if item.resolved_at else "",
    ]
    return "\n".join(filter(None, lines)) + "\n"


def receipt_words(deleted: "Deleted") -> str:
    if deleted.receipt:
        return f"burn-log line {deleted.receipt.seq}"
    return "its receipt waits for the authority, and until then a restore could undo this"
