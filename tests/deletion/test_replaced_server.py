"""What a server does with its queued entries once a restore has claimed the journal."""

import asyncio
import shutil

import pytest

from appliance.config import home, settings_file
from appliance.config.datadir import DataDir
from appliance.deletion import entries
from appliance.deletion.authority import Authority
from appliance.deletion.journal import DeletionJournal
from appliance.protocol.keys import SecretKey
from appliance.server.instance import opened
from appliance.storage.database import Database
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.places import open_store
from tests.harness import eventually, ok, refusal
from tests.identity.test_rotation import ROTATE, holder_of, request_for
from tests.memory.forgetting.test_forgetting import EVERYTHING


def authority_of(instance, place=None):
    ((journal_id,),) = instance.sql("SELECT journal_id FROM instance")
    return Authority(open_store(str(place or instance.authority)), RecoveryKey.load(instance.key), journal_id)


def kinds(instance):
    return [entry.kind for _, entry in authority_of(instance).stream()]


def backlog(instance):
    return instance.sql("SELECT kind FROM journal_entry WHERE seq IS NULL")


def revoke(muse):
    return muse.master.delete(f"/api/me/keys/{muse.credentials.key_id}")


def claim_ahead_of_next_segment(instance, monkeypatch):
    """As a restore would that claims after a request was let in, and before its entry is shipped."""
    write_segment, rival = Authority.write_segment, authority_of(instance)

    def claim_first(self, segment):
        monkeypatch.setattr(Authority, "write_segment", write_segment)
        rival.claim(rival.verify(), "another writer", "restored")
        write_segment(self, segment)

    monkeypatch.setattr(Authority, "write_segment", claim_first)


def test_a_key_revoked_just_after_the_claim_gets_its_receipt(live, monkeypatch):
    muse = live.join()
    claim_ahead_of_next_segment(live, monkeypatch)
    assert ok(revoke(muse))["receipt"]["seq"] == 3
    assert (live.health(), kinds(live)) == ("superseded", ["journal", "journal", "key"])


def test_forgetting_everything_just_after_the_claim_is_refused_and_never_comes_into_force(live, monkeypatch, caplog):
    muse = live.join()
    muse.remember()
    claim_ahead_of_next_segment(live, monkeypatch)
    assert refusal(muse.post(EVERYTHING, {"confirm": muse.handle}, key="once")) == (503, "instance_superseded")
    assert backlog(live) == []
    assert "memory forgotten (1)" in caplog.text

    live.json("authority", "claim")
    live.becomes("ok")
    assert "as a new request" in muse.post(EVERYTHING, {"confirm": muse.handle}, key="once").text
    assert kinds(live) == ["journal"] * 3
    assert ok(muse.post(EVERYTHING, {"confirm": muse.handle}))["receipt"]


def test_a_server_that_was_cut_off_ships_what_it_took_away_and_nothing_else(live):
    revoked, forgetful, rotating = live.join(), live.join(), live.join()
    secret, archive = forgetful.remember(), live.backup()
    with live.authority_away():
        assert rotating.master.post(ROTATE, request_for(rotating, SecretKey.generate())).status_code == 503
        assert revoke(revoked).status_code == 503
        assert forgetful.forget(secret).status_code == 503
        new = live.beside("restored")
        flags = ["--key", live.key, "--authority", live.authority.with_suffix(".away"), "--take-over"]
        new.json("restore", archive, *flags)
    eventually(lambda: not backlog(live))
    assert kinds(live) == ["journal", "journal", "key", "memory"]

    new.run("config", "set", "authority", live.authority, "--data", new.data)
    new.start()
    assert refusal(revoked.get("/api/me")) == (401, "unknown_key")
    assert forgetful.read(secret).status_code == 410
    ok(rotating.master.get("/api/me"))


def in_journal(instance, work):
    async def run():
        data = DataDir(instance.data)
        async with opened(data, settings_file.load(data)) as services:
            await work(services[DeletionJournal])
            return entries.backlog(services[Database].reader)

    return asyncio.run(run())


def test_a_claim_left_in_the_queue_does_not_take_the_journal_back_from_a_later_restore(live):
    live.stop()
    assert in_journal(live, lambda journal: journal.claim("claimed")) == 1
    live.restored(live.backup())
    assert live.start().health() == "superseded"
    assert [line["reason"] for line in live.burn_log()] == ["opened", "restored"]
    assert backlog(live) == []


@pytest.mark.parametrize(
    ("old_ships_first", "shipped"), [(True, ["key"]), (False, ["master_key", "key"])], ids=["old first", "new first"]
)
def test_a_backlog_that_two_copies_hold_gets_one_line_each_and_keeps_its_order(live, old_ships_first, shipped):
    rotating, revoked, key = live.join(), live.join(), SecretKey.generate()
    with live.authority_away():
        assert rotating.master.post(ROTATE, request_for(rotating, key)).status_code == 503
        assert revoke(revoked).status_code == 503
        live.stop()
    new = live.beside("new")
    shutil.copytree(live.data, new.data)
    DataDir(new.data).reset_writer_id()
    home.settle(DataDir(new.data))
    authority = authority_of(live)
    authority.claim(authority.verify(), DataDir(new.data).writer_id(), "restored")

    for copy in (live, new, live) if old_ships_first else (new, live, new):
        assert in_journal(copy, DeletionJournal.sync) == 0
    assert kinds(live) == ["journal", "journal", *shipped]
    assert new.start().health() == "ok"
    retry = holder_of(rotating, key).post(ROTATE, request_for(rotating, key))
    assert retry.status_code == (503 if old_ships_first else 200)
