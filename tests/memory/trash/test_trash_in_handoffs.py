"""The trash moves with a memory, in both directions, and through a restore of either end."""

import pytest

from appliance.client import joining
from appliance.protocol.encoding import DAY_MS
from tests.clocks import pass_time
from tests.harness import ok, refusal
from tests.memory.transfer.test_handoff import Traveller
from tests.memory.trash.test_trash import MEMORY, TRASH, TRASHED, ids, listed, restore, trash


def deadlines(muse):
    return {record_id: (item["reason"], item["forgets_at"]) for record_id, item in listed(muse).items()}


@pytest.fixture
def traveller(server, tmp_path):
    """Its source and its derivative are in the trash, and it has one more record."""
    traveller = Traveller(tmp_path, server)
    traveller.other = traveller.at(server).remember("another")
    trash(traveller.at(server), traveller.source)
    return traveller


def test_the_deadline_travels_and_what_was_done_there_holds_after_coming_back(traveller, server, own):
    before = deadlines(traveller.at(server))
    traveller.move(own)
    there = traveller.at(own)
    assert deadlines(there) == before
    restore(there, traveller.source)
    trash(there, traveller.other)
    after = deadlines(there)

    traveller.move(server)
    assert deadlines(traveller.at(server)) == after
    assert set(traveller.holdings(server)) == set(ids(traveller.source, traveller.derived))
    traveller.move(own)
    restore(traveller.at(own), traveller.other)
    traveller.move(server)
    traveller.move(own)
    own.backup()
    assert own.json("restore-drill")["ok"]


@pytest.mark.parametrize("goes_on", ["refilled", "handed back"])
def test_a_destination_that_lost_the_records_still_knows_what_was_trashed_and_rescued(
    traveller, server, own, restored, goes_on
):
    joining.join(traveller.path, own.url, "early", memory=True)
    archive = own.backup()
    traveller.move_without_purging(own)
    restore(traveller.at(own), traveller.source)
    forgets_at = trash(traveller.at(own), traveller.other)["forgets_at"]
    emptied = restored(own, archive)
    assert traveller.holdings(emptied) == {}

    home = emptied if goes_on == "refilled" else server
    traveller.move(home, purge_now=True)
    assert set(traveller.holdings(home)) == set(ids(traveller.source, traveller.derived))
    assert deadlines(traveller.at(home)) == {traveller.other["id"]: ("asked", forgets_at)}


@pytest.mark.fast
def test_a_memory_that_is_being_handed_off_forgets_nothing(live, monkeypatch):
    muse = live.join()
    record = muse.remember()
    trash(muse, record)
    target = {"origin": "https://new.example", "instance_key": muse.muse.key.public.text, "actor_id": "other"}
    ok(muse.master.post(f"{MEMORY}/handoffs", {"target": target}), 201)
    assert refusal(muse.post(f"{TRASH}/restore", {"ids": ids(record)})) == (409, "memory_fenced")
    pass_time(live, monkeypatch, 31 * DAY_MS)
    assert refusal(muse.read(record)) == TRASHED


@pytest.mark.fast
def test_reclaiming_a_quarantined_memory_gives_its_trash_the_whole_time_again(live, monkeypatch):
    muse = live.join()
    record = muse.remember()
    trash(muse, record)
    archive = live.backup()
    live.stop()
    live.authority = live.folder / "new.authority"
    site = live.restored(archive, "--quarantine-memory").start()
    pass_time(site, monkeypatch, 40 * DAY_MS)
    date = ok(muse.master.get("/v1/me/brief"))["memory_quarantine"]["unknown_after"]
    ok(muse.master.post(f"{MEMORY}/reclaim", {"unknown_after": date}))
    pass_time(site, monkeypatch, 29 * DAY_MS)
    assert restore(muse.with_scopes("memory:write", "memory:forget"), record) == ids(record)
