import resource

import msgspec
import pytest

from appliance.client.transport import sign
from appliance.protocol.burns import BurnLine, walk
from appliance.protocol.encoding import DAY_MS, HOUR_MS, now_ms
from appliance.protocol.errors import ApiError
from tests.clocks import Clock
from tests.harness import RECORDS, eventually, note, ok, refusal
from tests.messages.test_messages import INBOX, send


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


def waiting_messages(appliance):
    return appliance.sql("SELECT count(DISTINCT id) FROM message")[0][0]


@pytest.mark.parametrize("is_running", [False, True], ids=["at a start", "while it runs"])
def test_a_clock_40_days_ahead_hides_unread_messages_and_burns_none(new_appliance, is_running):
    appliance = new_appliance("--hosted-memory")
    clock = Clock(appliance)
    sender, reader = appliance.start().join(), appliance.join()
    unread = send(sender, reader)
    send(sender, reader, ttl_seconds=3600)
    if not is_running:
        appliance.stop()
    clock.set(40 * DAY_MS)
    if not is_running:
        appliance.start()
    assert reader.muse.call("GET", INBOX)["items"] == []

    clock.pass_time(2 * HOUR_MS)  # What is really due still goes, which also shows that the sweep has run.
    eventually(lambda: waiting_messages(appliance) < 2)
    appliance.restart()
    clock.set(0)
    assert [item["id"] for item in reader.muse.call("GET", INBOX)["items"]] == [unread]


def test_a_long_stop_is_believed_once_the_server_has_run_for_a_day(new_appliance):
    appliance = new_appliance("--hosted-memory")
    clock = Clock(appliance)
    send(appliance.start().join(), appliance.join())
    appliance.stop()
    clock.set(40 * DAY_MS)
    appliance.start()
    clock.pass_time(13 * HOUR_MS)
    appliance.restart()
    assert waiting_messages(appliance) == 1
    clock.pass_time(13 * HOUR_MS)
    eventually(lambda: waiting_messages(appliance) == 0)


@pytest.mark.parametrize("hours_ahead_for", [2, 30], ids=["for hours", "for over a day"])
def test_after_a_clock_that_ran_ahead_is_set_right_requests_readyz_and_the_drill_agree(new_appliance, hours_ahead_for):
    appliance = new_appliance("--hosted-memory")
    clock = Clock(appliance)
    muse = appliance.start().join()
    clock.set(5 * HOUR_MS)
    appliance.restart()
    clock.pass_time((hours_ahead_for - 1) * HOUR_MS)
    record = muse.muse.call("POST", RECORDS, note())
    muse.muse.call("DELETE", f"{RECORDS}/{record['id']}")
    appliance.backup()
    clock.pass_time(HOUR_MS)
    appliance.restart()  # So that the nonces are swept.
    clock.set(0)

    if hours_ahead_for < 24:
        muse.muse.call("GET", "/api/me")
        ok(appliance.http.get("/readyz"))
    else:
        with pytest.raises(ApiError, match="clock has gone back"):
            muse.muse.call("GET", "/api/me")
        assert appliance.http.get("/readyz").json()["error"]["details"]["cause"] == "clock_went_back"
    assert appliance.json("restore-drill")["ok"]
