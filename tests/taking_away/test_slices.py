"""A large change is done in slices. Wherever it is cut off, it is in force, and it is finished later."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from appliance.deletion.slices import SLICE_ROWS
from appliance.social.homes import guestbook
from tests import filling
from tests.harness import eventually, ok, refusal

ROWS = 3 * SLICE_ROWS


@pytest.fixture
def site(own):
    heavy, quiet = own.join("heavy"), own.join("quiet")
    own.stop()
    texts = [f"walrus number {number}" for number in range(ROWS)]
    chain = [{"id": id, "revision": 1} for id in filling.chain(own, heavy, texts)]
    filling.repeat(
        own,
        heavy,
        lambda tx, actor, text: guestbook.add_entry(tx, actor, "quiet", guestbook.NewGuestbookEntry(text=text)),
        texts,
    )
    return SimpleNamespace(appliance=own.start(), heavy=heavy, quiet=quiet, chain=chain)


def is_pending(appliance):
    return bool(appliance.sql("SELECT 1 FROM pending_slice"))


@contextmanager
def killed_between_slices(appliance):
    """Inside the block no stored slice can commit. After it, the server has been killed with work left."""
    for event in ("UPDATE", "DELETE"):
        appliance.sql(f"CREATE TRIGGER no_{event} BEFORE {event} ON pending_slice BEGIN SELECT RAISE(ABORT, 'no'); END")
    yield
    appliance.kill()
    for event in ("UPDATE", "DELETE"):
        appliance.sql(f"DROP TRIGGER no_{event}")
    assert is_pending(appliance)


def assert_all_forgotten(site, appliance):
    assert site.heavy.find("walrus") == []
    assert refusal(site.heavy.read(site.chain[-1])) == (410, "memory_forgotten")
    assert appliance.sql("SELECT count(*) FROM memory_record") == [(0,)]
    assert not is_pending(appliance)


def test_a_forget_that_a_kill_cuts_off_is_finished_at_the_next_start(site):
    with killed_between_slices(site.appliance):
        assert ok(site.heavy.forget(site.chain[0]))["scrubbed"] is False
    assert_all_forgotten(site, site.appliance.start())


def test_an_archive_taken_between_slices_restores_with_the_forget_finished(site, restored):
    with killed_between_slices(site.appliance):
        ok(site.heavy.forget(site.chain[0]))
    archive = site.appliance.backup()
    assert is_pending(site.appliance), "so the archive holds the unfinished work"
    assert_all_forgotten(site, restored(site.appliance, archive))


def test_a_correction_that_a_kill_cuts_off_still_invalidates_the_whole_chain(site):
    with killed_between_slices(site.appliance):
        site.heavy.correct(site.chain[0], "a walrus after all")
    site.appliance.start()
    assert site.heavy.find("walrus") == [site.chain[0]["id"]]
    assert site.appliance.sql("SELECT count(*) FROM memory_record WHERE state = 'invalidated'") == [(ROWS - 1,)]


def test_a_deleted_account_is_out_of_view_while_its_rows_remain_and_others_go_on_writing(site):
    appliance, quiet = site.appliance, site.quiet
    assert ok(quiet.get("/api/muses/quiet/guestbook"))["items"]
    with killed_between_slices(appliance):
        ok(site.heavy.master.delete("/api/me", {"confirm": "heavy"}))
        assert appliance.sql("SELECT 1 FROM guestbook_entry LIMIT 1")
        assert ok(quiet.get("/api/muses/quiet/guestbook"))["items"] == []
        assert quiet.get("/api/muses/heavy").status_code in (404, 410)
        assert site.heavy.get("/v1/me/brief").status_code == 401
        kept = quiet.remember("an otter")
    appliance.start()
    eventually(lambda: not is_pending(appliance))
    assert appliance.sql("SELECT 1 FROM guestbook_entry") == []
    assert appliance.sql("SELECT count(*) FROM memory_record") == [(1,)]
    assert quiet.find("otter") == [kept["id"]]
