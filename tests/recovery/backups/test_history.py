"""The history of backups and drills, which the server and the operator's commands use at the same time."""

import asyncio

from appliance.config.datadir import DataDir
from appliance.recovery.backups import history


def test_reading_an_empty_history_writes_nothing_and_the_first_run_is_then_recorded(tmp_path):
    data, run = DataDir(tmp_path), history.Run("backup", 1, 0.5, True, "first.age", "")
    data.operations.touch()
    assert asyncio.run(history.recent(data, 5)) == []
    assert data.operations.read_bytes() == b""

    history.record(data, run)
    assert asyncio.run(history.recent(data, 5)) == [run]
