"""Handoffs that meet restores, suspensions and each other."""

import pytest

from appliance.client import exports, handoff, joining
from appliance.protocol.errors import ApiError
from tests.harness import RECORDS, note, ok, refusal
from tests.memory.transfer.test_handoff import MEMORY, stopped_before


@pytest.fixture
def emptied(traveller, own, restored):
    """A destination that took the traveller's memory, and was then restored to before that."""
    joining.join(traveller.path, own.url, "early", memory=True, make_current=False)
    archive = own.backup()
    traveller.move_without_purging(own)
    return restored(own, archive)


def test_coming_back_from_a_destination_that_lost_the_records_does_not_drop_their_last_copy(traveller, server, emptied):
    written_away = traveller.at(emptied).remember("written away")
    traveller.move(server)
    assert set(traveller.holdings(server)) == {traveller.source["id"], traveller.derived["id"], written_away["id"]}
    assert (traveller.can_correct(server), traveller.can_correct(emptied)) == (True, False)
    assert len(ok(traveller.at(server).forget(traveller.source))["forgotten"]) == 2


def test_forgetting_everything_covers_the_records_that_a_restore_had_lost(traveller, server, emptied, monkeypatch):
    apply_route, decision = stopped_before(traveller, emptied, monkeypatch, "/apply")
    there = traveller.at(emptied)
    ok(there.post(f"{MEMORY}/forget-everything", {"confirm": there.handle}))
    assert refusal(there.post(apply_route, decision)) == (410, "import_gone")
    traveller.move_without_purging(emptied)
    assert traveller.holdings(emptied) == {}
    traveller.move(server)
    assert refusal(traveller.at(server).read(traveller.source)) == (410, "memory_forgotten")


def test_a_handoff_that_would_cross_an_unfinished_one_is_refused_while_it_can_be_cancelled(
    traveller, server, other, monkeypatch
):
    stopped_before(traveller, other, monkeypatch, "/apply")
    written_there = traveller.at(other).remember("written there")
    with pytest.raises(ApiError, match="Finish that one first"):
        traveller.move(server, source_url=other.url)
    handoff.cancel(traveller.path, other.url)
    traveller.move(other)
    assert set(traveller.holdings(other)) == {traveller.source["id"], traveller.derived["id"], written_there["id"]}


def test_an_old_export_is_stale_once_another_memory_has_moved_in(traveller, server, other, tmp_path):
    here = traveller.at(server)
    exports.export_to(here.muse, tmp_path / "export")
    traveller.move(other, purge_now=True)
    ok(traveller.at(other).forget(traveller.source))
    target = {
        "origin": server.url,
        "instance_key": ok(server.http.get("/api/memory-policy"))["instance_key"],
        "actor_id": here.id,
    }
    handoff._move(other.join().muse, here.muse, target, exports.quietly)
    with pytest.raises(ApiError) as refused:
        exports.import_from(here.muse, here.muse, tmp_path / "export", lambda _: None)
    assert refused.value.code == "archive_stale"


def test_a_suspended_muse_can_take_its_memory_elsewhere(traveller, server, other):
    here = traveller.at(server)
    server.run("moderate", "suspend", here.handle)
    assert refusal(here.post(RECORDS, note())) == (403, "suspended")
    assert traveller.move(other, purge_now=True).source_purged
    assert len(traveller.holdings(other)) == 2
