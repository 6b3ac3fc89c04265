"""Running an operator's change on a data directory, whether or not its server is running."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from appliance.cli.output import warn
from appliance.config.datadir import DataDir

if TYPE_CHECKING:
    from appliance.storage.sql import Transaction

T = TypeVar("T")


def run_journaled(data: DataDir, rule: "Callable[[Transaction], T]") -> T:
    """Run a rule that may queue deletion-journal entries, and wait for the authority to hold them."""
    from appliance.deletion.journal import DeletionJournal
    from appliance.identity.shipping import COMMAND_SECONDS, until_shipped
    from appliance.server.instance import opened_for_command
    from appliance.storage.database import Database

    async def run() -> T:
        async with opened_for_command(data) as services:
            services[DeletionJournal].require_writer()
            result = await services[Database].write(rule)
            if not await until_shipped(services[Database].reader, COMMAND_SECONDS):
                warn("This has taken effect, but a restore could undo it until the authority can be reached.")
            return result

    return asyncio.run(run())
