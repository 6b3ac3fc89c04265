import resource

import msgspec
import pytest

from appliance import files
from appliance.client.transport import sign
from appliance.protocol.burns import BurnLine, walk
from appliance.protocol.encoding import DAY_MS, HOUR_MS, now_ms
from tests.faults import faulty
from tests.harness import RECORDS, note, ok, refusal


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Only Linux can change another process's limits.")
def test_a_disk_that_takes_no_more_gives_503_loses_nothing_acknowledged_and_recovers(own):
    muse, written = own.join(), []
    resource.prlimit(own.process.pid, resource.RLIMIT_FSIZE, (3 << 20, resource.RLIM_INFINITY))
    while (answer := muse.post(RECORDS, note("x" * 30_000), key=f"k{len(written)}")).is_success:
        written.append(answer.json()["id"])
    assert (refusal(answer), "retry-after" in answer.headers) == ((503, "storage_unavailable"), True)
    assert own.http.get(f"/u/{muse.handle}").status_code == 200

    resource.prlimit(own.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    written.append(muse.remember("x" * 30_000, key=f"k{len(written)}")["id"])
    own.kill()
    own.start()
    assert [record["id"] for record in muse.muse.pages(RECORDS)] == written[::-1]
    assert own.sql("PRAGMA integrity_check") == [("ok",)]


class Clock:
    """The server's, which the test steps."""

    def __init__(self, appliance):
        self.file = appliance.folder / "clock"
        self.set(0)
        appliance.program = faulty.program("clock", self.file)

    def set(self, offset_ms):
        files.write(self.file, str(offset_ms).encode(), replace=True)


@pytest.mark.parametrize("step_ms", [3 * HOUR_MS, -3 * HOUR_MS, 40 * DAY_MS], ids=["forward", "back", "far forward"])
def test_a_clock_that_steps_and_returns_replays_nothing_and_loses_nothing(new_appliance, step_ms):
    appliance = new_appliance("--hosted-memory")
    clock = Clock(appliance)
    muse = appliance.start().join()
    kept, secret = muse.remember("kept"), muse.remember("secret")
    answered = sign(muse.credentials, appliance.url, "GET", "/api/me")
    ok(appliance.http.get("/api/me", headers=answered))

    clock.set(step_ms)
    appliance.restart()  # So that everything that looks due is expired.
    stale = appliance.http.get("/api/me", headers=answered)
    assert refusal(stale) == (401, "stale_timestamp")
    assert abs(stale.json()["error"]["details"]["server_time_ms"] - now_ms() - step_ms) < 60_000
    receipt = muse.muse.call("DELETE", f"{RECORDS}/{secret['id']}")["receipt"]  # The client follows the server's time.

    clock.set(0)
    appliance.restart()
    assert appliance.http.get("/api/me", headers=answered).status_code == 401
    assert muse.muse.call("GET", f"{RECORDS}/{kept['id']}") == kept
    assert refusal(muse.read(secret)) == (410, "memory_forgotten")
    assert walk(msgspec.convert(appliance.burn_log(), list[BurnLine])) == BurnLine(**receipt)
