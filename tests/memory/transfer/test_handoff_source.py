"""What a handoff leaves at its source: a closed copy, for as long as the destination could lose the memory."""

import re
import threading

import pytest

from appliance.client import exports, handoff
from appliance.client.muse import Muse
from appliance.memory.transfer import durability
from appliance.protocol.errors import Failure
from appliance.protocol.keys import SecretKey
from appliance.recovery.change_log.pieces import PieceStore
from appliance.server.features import REGISTRY
from tests.harness import RECORDS, eventually, note, ok, refusal
from tests.memory.transfer.test_handoff import MEMORY, Traveller, stopped_before


def test_one_run_purges_the_source(traveller, server, other):
    before = traveller.holdings(server)
    assert traveller.move(other).source_purged
    assert (traveller.stored_at(server), traveller.holdings(other)) == (0, before)
    assert refusal(traveller.at(server).post(RECORDS, note())) == (409, "memory_fenced")


def test_a_slow_change_log_is_waited_for_and_nothing_is_purged_until_it_holds_the_import(
    traveller, server, logged, monkeypatch
):
    write, stage, answers = PieceStore.write, exports.stage, threading.Event()

    def slow_from_now_on(*arguments):
        monkeypatch.setattr(PieceStore, "write", lambda *given: answers.wait(60) and write(*given))
        return stage(*arguments)

    monkeypatch.setattr(exports, "stage", slow_from_now_on)
    monkeypatch.setattr(durability, "MAX_WAIT_SECONDS", 0.05)
    with monkeypatch.context() as impatient:
        impatient.setattr(handoff, "SAVE_SECONDS", 0.2)
        assert not traveller.move(logged).source_purged and traveller.stored_at(server) == 2
    threading.Timer(1, answers.set).start()
    assert traveller.move(logged).source_purged and answers.is_set()


def test_from_the_commit_no_route_gives_an_agent_anything_of_the_memory(traveller, server, other, monkeypatch):
    stopped_before(traveller, other, monkeypatch, "/apply")
    here, answers = traveller.at(server), {}
    for route in REGISTRY.routes:
        if route.path.startswith(f"{MEMORY}/") and not route.guard.master and "/imports" not in route.path:
            answers[route.name] = refusal(here.send(route.method, re.sub("{.*?}", traveller.source["id"], route.path)))
    assert {"search_memory", "read_record", "create_memory_export"} < answers.keys()
    assert set(answers.values()) == {(409, "memory_fenced")}
    assert f"handoff --to {other.url}" in here.read(traveller.source).text
    for route in ("brief", "next"):
        answer = ok(here.get(f"/v1/me/{route}?include=continuity"))
        assert (answer["continuity"], answer["continuity_reason"]) == (None, "memory_closed")
    assert refusal(traveller.at(other).master.post(f"{MEMORY}/exports", {})) == (403, "scope_required")


def test_with_no_change_log_the_copy_stays_until_an_archive_holds_the_import(traveller, server, new_appliance):
    unlogged = new_appliance("--hosted-memory", env={"APPLIANCE_CONTINUOUS_SECONDS": "0"}).start()
    said = server.run("muse", "handoff", "--to", unlogged.url, "--yes", "--identity", traveller.path).stdout
    assert "keeps a closed copy" in said and traveller.stored_at(server) == 2
    again = traveller.move(unlogged)
    forged = {"completion": SecretKey.generate().sign(b"")}
    purge = traveller.at(server).master.post(f"{MEMORY}/handoffs/{again.handoff_id}/purge", forged)
    assert not again.source_purged and refusal(purge) == (400, "bad_completion")
    unlogged.backup()
    assert traveller.move(unlogged).source_purged
    assert (traveller.stored_at(server), traveller.stored_at(unlogged)) == (0, 2)


def test_while_the_destinations_backups_are_away_the_copy_stays(traveller, server, own):
    place = own.saved().data / "backups"
    away = place.rename(own.folder / "away")
    assert not traveller.move(own).source_purged
    assert (traveller.stored_at(server), Muse.load(traveller.path).transport.url) == (2, own.url)
    away.rename(place)
    own.saved()
    assert eventually(lambda: traveller.move(own).source_purged)


def test_a_memory_that_the_destination_lost_is_rescued_and_only_then_purged_on_request(
    traveller, server, other, tmp_path
):
    def muse(*words, **options):
        return server.run("muse", *words, "--identity", traveller.path, **options)

    traveller.move_without_purging(other)
    there = traveller.at(other)
    ok(there.master.delete("/api/me", {"confirm": there.handle}))
    with pytest.raises(Failure, match="--rescue"):
        traveller.move(other, source_url=server.url)
    for words in (["--rescue", tmp_path / "rescued"], ["--purge-now"]):
        assert "--yes" in muse("handoff", *words, "--from", server.url, exits=2).stderr
    assert traveller.stored_at(server) == 2 and not (tmp_path / "rescued").exists()

    muse("handoff", "--rescue", tmp_path / "rescued", "--from", server.url, "--yes")
    muse("remember", "--from", tmp_path / "rescued")
    assert "steer by the white lighthouse" in muse("recall", "steer").stdout
    muse("handoff", "--purge-now", "--from", server.url, "--yes")
    assert traveller.stored_at(server) == 0


def test_an_open_memory_is_never_purged_by_the_same_words(traveller, server):
    with pytest.raises(Failure, match="holds no closed copy"):
        handoff.purge(traveller.path, approve=lambda _: None, source_url=None)
    assert traveller.stored_at(server) == 2


def test_the_drill_passes_beside_a_closed_copy_and_a_restore_keeps_it_closed(tmp_path, own, other, restored):
    traveller = Traveller(tmp_path, own)
    archive = own.backup()
    ok(traveller.at(own).forget(traveller.derived))
    traveller.move_without_purging(other)
    assert own.json("restore-drill", archive)["ok"]
    assert refusal(traveller.at(restored(own, archive)).read(traveller.source)) == (409, "memory_fenced")
