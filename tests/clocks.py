"""Making time pass for a server, or only setting its clock. Expiry follows the first, and distrusts the second."""

import time

from appliance import files
from appliance.config.datadir import DataDir
from appliance.protocol.encoding import now_ms
from appliance.storage import clock
from tests.faults import faulty


def vouch_for(appliance, wall_ms):
    """Leave a stopped appliance's directory as if its server had been running until this time."""
    clock.Clock(DataDir(appliance.data)).save(clock.Reading(1, wall_ms, []))


class Clock:
    """The clock of an appliance in a process of its own, and of its commands. Make it before the appliance starts.

    `muse.muse.call` follows the server's time. `muse.get` and its like sign with the test's, and so are refused.
    """

    def __init__(self, appliance):
        self.appliance, self.file = appliance, appliance.folder / "clock"
        self.passed_ms = 0
        self.set(0)
        appliance.program = faulty.program("clock", self.file)

    def set(self, wrong_by_ms):
        self.wrong_by_ms = wrong_by_ms
        files.write(self.file, f"{wrong_by_ms} {self.passed_ms}".encode(), replace=True)

    def pass_time(self, ms):
        """As if the server had run for that long. If it is stopped, its next start sweeps whatever is due."""
        self.passed_ms += ms
        self.set(self.wrong_by_ms)
        if self.appliance.process.poll() is not None:
            vouch_for(self.appliance, now_ms() + self.wrong_by_ms + self.passed_ms)


def pass_time(instance, monkeypatch, ms):
    """For `live` and `logged`: time passes for the whole test, and the instance restarts, which runs its sweeps."""
    instance.stop()
    before = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: before() + ms * 1_000_000)
    vouch_for(instance, now_ms())
    return instance.start()
