import asyncio

from appliance.config.datadir import DataDir
from appliance.server.features import REGISTRY
from appliance.server.instance import opened_for_command
from appliance.storage.database import Database

SMALL = {
    "instance",
    "challenge",
    "pairing",
    "farewell",
    "archived_id",
    "change_log",
}  # Capped, or emptied by the scan itself.


def scanned_by_sweeps(tx):
    ran = []
    tx.connection.exec_trace = lambda _cursor, sql, bindings: not ran.append((sql, bindings))
    for sweep in REGISTRY.sweeps:
        sweep.rule(tx)
    tx.connection.exec_trace = None
    steps = [row[3].split() for sql, bindings in ran for row in tx.rows(f"EXPLAIN QUERY PLAN {sql}", *bindings or ())]
    tables = set(tx.column("SELECT name FROM sqlite_schema WHERE type = 'table'"))
    return {words[1] for words in steps if words[0] == "SCAN"} & tables


def test_no_sweep_scans_a_table_that_grows(own):
    """Sweeps run on the event loop, so every request would wait for such a scan."""
    own.stop()

    async def scanned():
        async with opened_for_command(DataDir(own.data)) as services:
            return await services[Database].write(scanned_by_sweeps)

    assert "challenge" in (found := asyncio.run(scanned()))
    assert found - SMALL == set()
