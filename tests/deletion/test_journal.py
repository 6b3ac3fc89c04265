import shutil

import pytest

from appliance.deletion.authority import Authority
from appliance.deletion.entries import Claim
from tests.deletion.test_replaced_server import authority_of
from tests.harness import RECORDS, Appliance, citing, eventually, note, ok, refusal
from tests.identity.test_rotation import is_locked_out, rotated
from tests.recovery.instances import DAMAGE, assert_two_copies_make_one_chain, flip_a_bit, sentence

CLOSED = (503, "memory_closed")
SUPERSEDED = (503, "instance_superseded")


@pytest.mark.fast
def test_old_files_copied_back_revive_nothing(live):
    muse, revoked = live.join(), live.join()
    kept, secret = muse.remember("green tea"), muse.remember("door code", key="first")
    derived = muse.remember("door habits", sources=citing(secret))
    with live.rolled_back():
        ok(muse.forget(secret))
        ok(revoked.master.delete(f"/api/me/keys/{revoked.credentials.key_id}"))
        burn_log = live.burn_log()
    live.start()

    assert [muse.read(record).status_code for record in (kept, secret, derived)] == [200, 410, 410]
    assert muse.find("door") == []
    assert refusal(muse.post(RECORDS, note("door code"), key="first")) == (410, "memory_forgotten")
    assert refusal(revoked.get("/api/me")) == (401, "unknown_key")
    assert live.burn_log() == burn_log


def test_old_files_never_accept_a_replaced_master_key(live):
    old = live.join().master
    with live.rolled_back():
        heir = rotated(old)
    with live.authority_away():
        live.start()
        assert refusal(old.delete("/api/me", {"confirm": old.handle})) == refusal(heir.get("/api/me")) == CLOSED
    live.becomes("ok")
    ok(heir.get("/api/me"))
    assert is_locked_out(old)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_authority_closes_the_server_until_it_returns(live, damage, caplog):
    muse, revoked = live.join(), live.join()
    kept, secret = muse.remember(), muse.remember()
    ok(revoked.master.delete(f"/api/me/keys/{revoked.credentials.key_id}"))
    with live.rolled_back():
        ok(muse.forget(secret))
    whole = shutil.copytree(live.authority, live.folder / "whole")
    do_damage, complaint = DAMAGE[damage]
    do_damage(live.authority)
    live.start()

    assert complaint in caplog.text
    assert refusal(muse.read(secret)) == refusal(muse.get("/api/me")) == CLOSED
    assert muse.read(kept).headers["retry-after"]
    assert refusal(revoked.get("/api/me")) == refusal(muse.master.get("/api/me")) == CLOSED
    assert refusal(live.http.get(f"/u/{muse.handle}")) == CLOSED
    assert live.authority.exists() == (damage != "missing")

    shutil.rmtree(live.authority, ignore_errors=True)
    whole.rename(live.authority)
    live.becomes("ok")
    assert [muse.read(record).status_code for record in (kept, secret)] == [200, 410]
    assert is_locked_out(revoked)


def test_an_older_copy_of_the_authority_is_refused_by_a_database_that_has_seen_more(live):
    muse = live.join()
    older = shutil.copytree(live.authority, live.folder / "older")
    ok(muse.forget(muse.remember()))
    live.stop()
    shutil.rmtree(live.authority)
    older.rename(live.authority)
    assert live.start().health() == "memory_closed"


def test_a_segment_beyond_the_head_counts(live):
    muse = live.join()
    secret, head = muse.remember(), (live.authority / "head.json").read_bytes()
    with live.rolled_back():
        ok(muse.forget(secret))
    (live.authority / "head.json").write_bytes(head)
    live.start()
    assert muse.read(secret).status_code == 410
    assert (live.authority / "head.json").read_bytes() != head


def test_a_forget_during_an_outage_is_503_and_then_200_on_the_same_key(live):
    muse = live.join()
    kept, secret = muse.remember(), muse.remember()
    with live.authority_away():
        for _ in range(2):
            answer = muse.forget(secret, key="once")
            assert refusal(answer) == (503, "authority_unavailable")
        assert answer.headers["retry-after"]
        assert [muse.read(record).status_code for record in (kept, secret)] == [200, 410]
        assert not live.authority.exists()
    done = ok(muse.forget(secret, key="once"))
    assert done["forgotten"] == [secret["id"]]
    assert [line for line in live.burn_log() if line["kind"] == "memory"] == [done["receipt"]]


def test_a_revocation_during_an_outage_holds_at_once_and_is_shipped_after_a_restart(live):
    muse = live.join()
    archive = live.backup()
    with live.authority_away():
        assert muse.master.delete(f"/api/me/keys/{muse.credentials.key_id}").status_code == 503
        assert refusal(muse.get("/api/me")) == (401, "unknown_key")
        live.stop()
    assert live.start().burn_log()[-1]["reason"] == "revoked"
    live.restored(archive).start()
    assert refusal(muse.get("/api/me")) == (401, "unknown_key")


def test_finding_its_own_segment_after_a_lost_answer_is_success(live, monkeypatch):
    muse, write_segment = live.join(), Authority.write_segment

    def write_and_fail(self, segment):
        write_segment(self, segment)
        raise OSError("the answer was lost")

    monkeypatch.setattr(Authority, "write_segment", write_and_fail)
    secret = muse.remember()
    eventually(lambda: muse.forget(secret, key="once").is_success)
    assert [line["kind"] for line in live.burn_log()] == ["journal", "memory"]


def test_damage_while_serving_is_found_by_the_daily_check(new_instance, monkeypatch):
    monkeypatch.setattr("appliance.deletion.journal.AUDIT_SECONDS", 0)
    live = new_instance().start()
    muse = live.join()
    ok(muse.forget(muse.remember()))
    flip_a_bit(min(live.authority.glob("*.segment")))
    live.becomes("authority_unavailable")
    assert refusal(muse.forget(muse.remember())) == (503, "authority_unavailable")


def test_two_copies_appending_at_once_make_one_chain_with_every_deletion(live):
    assert_two_copies_make_one_chain(live)


def test_a_restore_supersedes_the_old_server_across_restarts_until_it_claims(live):
    muse = live.join()
    secret = muse.remember()
    new = live.restored(live.backup())
    live.becomes("superseded")
    assert refusal(muse.master.get("/api/me")) == refusal(muse.read(secret)) == SUPERSEDED
    assert live.http.get(f"/u/{muse.handle}").status_code == 200

    new.start()
    ok(muse.forget(secret))
    with live.authority_away():
        live.restart()
        assert refusal(muse.master.get("/api/me")) == SUPERSEDED
        live.stop()

    assert live.json("authority", "claim")["reason"] == "claimed"
    new.becomes("superseded")
    live.start()
    assert muse.read(secret).status_code == 410


def test_a_running_server_takes_up_a_claim_even_after_losing_its_writer_id(live):
    muse = live.join()
    live.stop()
    (live.data / "writer.id").unlink()
    assert live.start().health() == "superseded"
    line = live.json("authority", "claim")
    live.becomes("ok")
    assert live.burn_log()[-1] == line
    ok(muse.forget(muse.remember()))


def test_a_claim_with_no_authority_is_exit_4_and_is_not_left_waiting(live):
    with live.authority_away():
        assert "is missing" in sentence(live.run("authority", "claim", exits=4))
    assert live.sql("SELECT reason FROM journal_entry") == [("opened",)]


def test_a_first_run_never_takes_over_an_existing_journal(live):
    done = Appliance.run(
        live, "serve", "--data", "second", "--authority", live.authority, "--listen", "127.0.0.1:0", exits=4
    )
    assert "already holds a deletion journal" in sentence(done)
    assert not (live.folder / "second").exists()


def test_a_database_takes_the_end_of_a_move_only_with_the_arrival(live):
    authority = authority_of(live)
    authority.append(authority.verify(), [authority.journal_entry("moved", Claim("writer", moved_to="elsewhere"))])
    live.becomes("authority_unavailable")
    assert live.restart().sql("SELECT reason FROM journal_entry") == [("opened",)]
