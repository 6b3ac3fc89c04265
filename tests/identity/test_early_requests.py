"""A request from a clock that is fast still looks current after a restore, and must not be carried out again."""

from appliance.client import transport
from appliance.protocol.encoding import MINUTE_MS, now_ms
from tests.harness import ok, refusal
from tests.recovery.change_logs import snapshot_of_backups


def test_a_request_signed_four_minutes_ahead_is_refused_after_a_restore(logged, new_appliance, monkeypatch):
    monkeypatch.setattr("appliance.recovery.restores.staging.LAST_CHANGES_SECONDS", 0)
    muse = logged.join()

    def signed_ahead():
        with monkeypatch.context() as fast:
            fast.setattr(transport, "now_ms", lambda: now_ms() + 4 * MINUTE_MS)
            headers = transport.sign(muse.credentials, logged.url, "GET", "/api/me")
        ok(logged.http.get("/api/me", headers=headers))
        return headers

    in_the_log = signed_ahead()
    (note,) = logged.authority.glob(".server-*")
    last_note, left_behind = note.read_bytes(), snapshot_of_backups(logged)
    in_the_last_second = signed_ahead()
    logged.stop()
    note.write_bytes(last_note)  # A dead server renews it no more.
    new = new_appliance(name="restored", port=logged.http.base_url.port)
    logged.restored(left_behind)
    new.start()
    assert refusal(new.http.get("/api/me", headers=in_the_log)) == (401, "nonce_reused")
    assert refusal(new.http.get("/api/me", headers=in_the_last_second)) == (401, "stale_timestamp")
    ok(muse.get("/api/me"))
