"""A revocation holds at once, and is reported as done only when no restore can undo it."""

import re
from unittest.mock import patch

import pytest

from appliance.identity import revoking
from tests.harness import ok, refusal
from tests.identity.test_rotation import is_locked_out, rotated

UNSHIPPED = (503, "authority_unavailable")


def revoke(master, holder, **options):
    return master.delete(f"/api/me/keys/{holder.credentials.key_id}", **options)


@pytest.mark.parametrize("key", ["the same", None, False], ids=["same key", "new key", "no key"])
def test_with_the_authority_away_it_holds_and_a_retry_succeeds_only_once_it_is_shipped(live, key):
    muse = live.join()
    archive = live.backup()
    with live.authority_away():
        for _ in range(2):
            assert refusal(revoke(muse.master, muse, key=key)) == UNSHIPPED
            assert is_locked_out(muse)
    assert ok(revoke(muse.master, muse, key=key))["receipt"] == live.burn_log()[-1]
    live.stop()
    live.restored(archive).start()
    assert is_locked_out(muse)


def test_a_closed_server_keeps_a_revocation_through_a_restart(live):
    muse = live.join()
    with live.authority_away():
        live.restart()
        assert refusal(revoke(muse.master, muse, key="once")) == UNSHIPPED
        live.stop()
    live.start()
    assert is_locked_out(muse)
    assert ok(revoke(muse.master, muse, key="once"))["receipt"]["reason"] == "revoked"


def test_a_closed_server_drops_the_revocation_of_a_signer_that_was_replaced(logged):
    muse = logged.join()
    thief = muse.master
    with logged.rolled_back():
        heir = rotated(thief)
        logged.saved()
    with logged.authority_away():
        logged.start()
        assert refusal(revoke(thief, muse)) == UNSHIPPED
        assert refusal(revoke(thief, heir)) == UNSHIPPED
        assert refusal(heir.get("/api/me")) == (503, "memory_closed")
    logged.becomes("ok")
    ok(heir.get("/api/me"))
    assert [line["reason"] for line in logged.burn_log()] == ["opened", "rotated"]


def test_a_closed_server_keeps_only_so_many(live, monkeypatch):
    monkeypatch.setattr(revoking, "MAX_WAITING_PER_SIGNER", 3)
    master = live.join().master
    with live.authority_away():
        live.restart()
        codes = [refusal(master.delete(f"/api/me/keys/key_{number}"))[1] for number in range(4)]
        assert codes == ["authority_unavailable"] * 3 + ["memory_closed"]
        assert len(list((live.data / "revocations").iterdir())) == 3


def test_the_command_reports_success_only_once_the_revocation_is_shipped(own):
    def muse(*args, exits=0):
        return own.run("muse", *args, "--identity", "muse.json", exits=exits)

    muse("join", own.url, "--handle", "fern")
    muse("grant", "--name", "scout", "--scopes", "social", "--out", "scout.json")
    with own.authority_away(), patch("appliance.client.transport.time.sleep"):
        failed = muse("keys", "--revoke", "scout", exits=1)
    assert "Revoked" not in failed.stdout
    assert muse(*re.search(r"`appliance muse (.*)`", failed.stderr)[1].split()).stdout == "Revoked.\n"
    assert own.burn_log()[-1]["reason"] == "revoked"
