"""Memory that was restored without its deletion journal stays closed until its owner decides."""

import asyncio
import json
import re
import shutil
from types import SimpleNamespace

import pytest

from appliance.client import exports, handoff, identity, joining
from appliance.client.muse import Muse
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.deletion.erasers import Erasers, new_entry
from appliance.mcp.tools import Tools
from appliance.memory.quarantine import state as quarantine
from appliance.protocol.errors import ApiError, Failure
from appliance.protocol.keys import Scope, SecretKey
from appliance.server.features import REGISTRY
from appliance.server.runtime import RUNTIME
from appliance.storage.database import Database
from tests.api.belongings import Belongings
from tests.harness import RECORDS, Agent, Appliance, citing, note, ok, refusal

MEMORY = "/v1/me/memory"
DECISIONS = ("reclaim", "discard")
QUARANTINED = (409, "memory_quarantined")
MEMORY_TABLES = "SELECT name FROM pragma_table_list WHERE type = 'table' AND name GLOB 'memory_*'"

each_decision = pytest.mark.parametrize("decision", DECISIONS)


def after_losing_authority(old, archive, name="quarantined", flag="--quarantine-memory"):
    old.stop()
    shutil.rmtree(old.authority)
    return old.restored(archive, flag, name=name).start()


def with_new_key(muse):
    return muse.master.with_scopes(*Scope)


def date_told(muse):
    told = ok(muse.master.get("/v1/me/brief"))["memory_quarantine"]
    return told and told["unknown_after"]


def decide(muse, decision, **options):
    return muse.master.post(f"{MEMORY}/{decision}", {"unknown_after": date_told(muse)}, **options)


def held(muse):
    return {record["id"] for record in ok(muse.get(RECORDS))["items"]}


def identity_for(instance, muse):
    """An identity file with the keys that the muse has now."""
    path = instance.folder / f"{muse.handle}.json"
    joining.join(path, instance.url, muse.handle, key=muse.muse.key).transport.close()
    with identity.editing(path) as file:
        file.memberships[instance.url] = muse.muse.membership
    return path


def in_transaction(instance, rule):
    """Run `rule` on a stopped instance's database."""

    async def run():
        data = DataDir(instance.data)
        async with RUNTIME.opened(data, settings_file.load(data), None) as services:
            return await services[Database].write(rule)

    return asyncio.run(run())


@pytest.fixture
def lost(live):
    """A quarantined muse with two records, one of which it forgot after the archive was made."""
    muse = live.join()
    kept = muse.remember("the lighthouse is white", kind="self_model", key="kept")
    secret = muse.remember("the door code", sources=citing(kept))
    archive = live.backup()
    ok(muse.forget(secret))
    site = after_losing_authority(live, archive)
    records = {kept["id"], secret["id"]}
    return SimpleNamespace(site=site, muse=muse, records=records, secret=secret, date=site.outcome["data_as_of"])


def test_the_restore_begins_a_new_journal_and_deletes_delegated_keys(lost):
    assert (lost.site.outcome["memory_quarantined"], lost.site.outcome["memory_discarded"]) == (True, False)
    assert [(line["seq"], line["reason"]) for line in lost.site.burn_log()] == [(1, "memory_quarantined")]
    assert refusal(lost.muse.get(RECORDS)) == (401, "unknown_key")


def test_the_restore_refuses_both_flags_and_an_authority_that_is_not_lost(live):
    command = ["restore", live.backup(), "--data", "new", "--key", live.key, "--authority", live.authority]
    assert "not both" in live.run(*command, "--quarantine-memory", "--discard-memory", exits=2).stderr
    assert "already holds a deletion journal" in live.run(*command, "--quarantine-memory", exits=4).stderr
    assert not (live.folder / "new").exists()


def test_every_memory_route_refuses_quarantined_memory(live):
    belongings = Belongings(live)
    site = after_losing_authority(live, live.backup())
    muse, date = with_new_key(belongings.owner), site.outcome["data_as_of"]

    def stored():
        return {table: site.sql(f"SELECT * FROM {table}") for (table,) in site.sql(MEMORY_TABLES)}

    before, routes = stored(), [route for route in REGISTRY.routes if route.path.startswith(MEMORY)]
    closed = [route for route in routes if route.name not in ("reclaim_memory", "discard_memory")]
    assert len(closed) == len(routes) - 2 > 20
    for route in closed:
        caller = muse.master if route.guard.master else muse
        answer = caller.send(route.method, belongings.path_for(route.path))
        assert refusal(answer) == QUARANTINED, route.name
        error = answer.json()["error"]
        assert error["details"] == {"unknown_after": date}
        for words in (date, "Deletions, handoffs and key rotations", "muse memory reclaim", "muse memory discard"):
            assert words in error["message"]
    assert refusal(muse.post(RECORDS, note(), key="operation")) == QUARANTINED  # Nor is an old answer replayed.
    assert stored() == before


def test_the_brief_and_next_give_the_notice_and_nothing_from_memory(lost):
    muse = with_new_key(lost.muse)
    for caller in (muse, muse.master):
        for path in ("/v1/me/brief", "/v1/me/next"):
            answer = caller.get(f"{path}?include=continuity")
            context = ok(answer)
            assert (context["continuity"], context["continuity_reason"]) == (None, "memory_closed")
            assert context["memory_quarantine"]["unknown_after"] == lost.date
            assert "lighthouse" not in answer.text
    ok(decide(muse, "reclaim"))
    brief = ok(muse.get("/v1/me/brief?include=continuity"))
    assert brief["memory_quarantine"] is None
    assert brief["continuity"]["self_model"][0]["text"] == "the lighthouse is white"


def test_a_model_gets_the_notice_from_its_tools_and_the_memory_stays_closed(lost):
    lost.muse.muse.grant(Scope)
    tools = Tools(lost.muse.muse, lost.site.folder / "unused.json")
    assert lost.date in tools.brief().memory_quarantine.notice
    for attempt in (tools.recall, tools.remember, tools.forget):
        with pytest.raises(ApiError, match="quarantined"):
            attempt(lost.secret["id"])
    assert date_told(lost.muse) == lost.date


def test_a_muse_with_no_records_is_not_asked(live):
    never_wrote, forgot_all = live.join(), live.join()
    ok(forgot_all.forget(forgot_all.remember(key="gone")))
    after_losing_authority(live, live.backup())
    for muse in map(with_new_key, (never_wrote, forgot_all)):
        assert date_told(muse) is None
        assert held(muse) == set()
        answer = muse.master.post(f"{MEMORY}/reclaim", {"unknown_after": ""})
        assert refusal(answer) == (409, "memory_not_quarantined")
    assert refusal(with_new_key(forgot_all).post(RECORDS, note(), key="gone")) == (410, "memory_forgotten")


@each_decision
def test_only_the_master_key_decides_and_only_by_repeating_the_date(lost, decision):
    muse, path = with_new_key(lost.muse), f"{MEMORY}/{decision}"
    assert refusal(muse.post(path, {"unknown_after": lost.date})) == (403, "master_key_required")
    for body in ({}, {"unknown_after": "2020-01-01T00:00:00.000Z"}, {"unknown_after": None}):
        answer = muse.master.post(path, body)
        assert refusal(answer) == (400, "invalid_request")
        assert "unknown_after" in answer.json()["error"]["message"]
    assert refusal(muse.get(RECORDS)) == QUARANTINED


def test_reclaiming_opens_one_muses_memory_as_it_was_on_the_date(live):
    muse, neighbour = live.join(), live.join()
    record, _ = muse.remember("the door code"), neighbour.remember()
    site = after_losing_authority(live, live.backup())
    body, muse = {"unknown_after": date_told(muse)}, with_new_key(muse)
    done = ok(muse.master.post(f"{MEMORY}/reclaim", body, key="once"))
    assert done == {"records": 1, "fenced": False, "receipt": site.burn_log()[-1]}
    assert (done["receipt"]["kind"], done["receipt"]["reason"]) == ("memory_reclaim", "reclaimed")
    assert re.fullmatch("[0-9a-f]+", done["receipt"]["subject"])
    assert muse.find("door") == [record["id"]]
    assert refusal(with_new_key(neighbour).get(RECORDS)) == QUARANTINED
    assert ok(muse.master.post(f"{MEMORY}/reclaim", body, key="once")) == done
    assert ok(muse.master.get(f"{MEMORY}/operations/once"))["receipt"] == done["receipt"]
    assert refusal(muse.master.post(f"{MEMORY}/discard", body)) == (409, "memory_not_quarantined")


def test_discarding_removes_the_stored_bytes_and_leaves_an_open_memory(lost):
    sealed = [blob for (blob,) in lost.site.sql("SELECT sealed FROM memory_record")]
    done, muse = ok(decide(lost.muse, "discard")), with_new_key(lost.muse)
    assert (done["records"], done["scrubbed"], done["receipt"]["kind"]) == (2, True, "memory_discard")
    usage = ok(muse.get(MEMORY))
    assert (usage["records"], usage["used_bytes"], held(muse), muse.find("door")) == (0, 0, set(), [])
    assert [muse.remember("a new door")["id"]] == muse.find("door")
    lost.site.stop()
    assert not any(blob in lost.site.bytes_on_disk() for blob in sealed)


@each_decision
def test_a_decision_is_not_acknowledged_until_the_authority_has_it(lost, decision):
    request = (f"{MEMORY}/{decision}", {"unknown_after": lost.date})
    with lost.site.authority_away():
        assert refusal(lost.muse.master.post(*request, key="retried")) == (503, "authority_unavailable")
    assert ok(lost.muse.master.post(*request, key="retried"))["receipt"] == lost.site.burn_log()[1]


@each_decision
def test_a_decision_holds_through_a_restore_of_an_archive_from_the_quarantine(lost, decision):
    archive = lost.site.backup()
    assert "Passed" in lost.site.run("restore-drill", archive, "--data", lost.site.data).stdout
    ok(decide(lost.muse, decision))
    assert "Passed" in lost.site.run("restore-drill", archive, "--data", lost.site.data).stdout
    lost.site.stop()
    lost.site.restored(archive).start()
    assert held(with_new_key(lost.muse)) == (lost.records if decision == "reclaim" else set())


def test_an_ordinary_restore_keeps_a_quarantine_and_spares_what_was_written_after_a_discard(lost):
    second = lost.site.restored(lost.site.backup(), name="second").start()
    assert date_told(lost.muse) == lost.date
    ok(decide(lost.muse, "discard"))
    later, archive = with_new_key(lost.muse).remember(), second.backup()
    assert "Passed" in second.run("restore-drill", archive, "--data", second.data).stdout
    second.restored(archive, name="third").start()
    assert held(with_new_key(lost.muse)) == {later["id"]}


def test_a_second_loss_keeps_an_undecided_date_and_asks_again_about_reclaimed_memory(live):
    undecided, reclaimer = live.join(), live.join()
    for muse in (undecided, reclaimer):
        muse.remember()
    first = after_losing_authority(live, live.backup())
    request = (f"{MEMORY}/reclaim", {"unknown_after": date_told(reclaimer)})
    ok(reclaimer.master.post(*request, key="first"))
    second = after_losing_authority(first, first.backup(), name="second")
    assert date_told(undecided) == first.outcome["data_as_of"] < second.outcome["data_as_of"] == date_told(reclaimer)
    assert refusal(reclaimer.master.post(*request, key="first")) == (400, "invalid_request")


def test_a_reclaim_entry_lifts_only_the_quarantine_that_it_names(lost):
    def apply_both(tx):
        erasers, states = tx.services[Erasers], []
        for date in ("2020-01-01T00:00:00.000Z", lost.date):
            entry = new_entry(tx, quarantine.RECLAIM.kind, "reclaimed", quarantine.ReclaimMarkers(lost.muse.id, date))
            survived = erasers.survives(tx, entry)
            erasers.apply(tx, entry)
            assert not erasers.survives(tx, entry)
            assert not erasers.only_narrows(entry)
            states.append((survived, tx.value("SELECT quarantined_since FROM memory_space")))
        return states

    lost.site.stop()
    assert in_transaction(lost.site, apply_both) == [(False, lost.date), (True, None)]


def test_a_discard_entry_holds_on_a_copy_that_reclaimed_and_affects_only_what_it_deletes(lost):
    [(last_row,)] = lost.site.sql("SELECT max(row) FROM memory_record")
    ok(decide(lost.muse, "reclaim"))
    muse = with_new_key(lost.muse)
    derived, unrelated = muse.remember(sources=citing(lost.secret)), muse.remember()

    def apply_discard(tx):
        erasers, markers = tx.services[Erasers], quarantine.DiscardMarkers(muse.id, lost.date, last_row)
        entry = new_entry(tx, quarantine.DISCARD.kind, "discarded", markers)
        [rows] = [rows for rows in erasers.affects(tx, entry) if rows.table == "memory_record"]
        affected = tx.column(f"SELECT id FROM memory_record WHERE {rows.where}", *rows.params)
        assert erasers.survives(tx, entry)
        erasers.apply(tx, entry)
        assert not erasers.survives(tx, entry)
        return set(affected), tx.column("SELECT id FROM memory_record")

    lost.site.stop()
    assert in_transaction(lost.site, apply_discard) == ({*lost.records, derived["id"]}, [unrelated["id"]])


@each_decision
def test_a_suspended_muse_decides_although_memory_is_no_longer_hosted(lost, decision):
    lost.site.json("moderate", "suspend", lost.muse.handle)
    lost.site.stop()
    settings_file.save(DataDir(lost.site.data), {"hosted_memory": False})
    lost.site.start()
    assert refusal(lost.muse.master.post("/api/me/home/publish")) == (403, "suspended")
    assert ok(lost.muse.master.get("/v1/me/brief"))["hosted_memory"] is False
    assert ok(decide(lost.muse, decision))["records"] == 2


def test_deleting_the_account_deletes_quarantined_memory(lost):
    ok(lost.muse.master.delete("/api/me", {"confirm": lost.muse.handle}))
    assert lost.site.sql("SELECT count(*) FROM memory_record") == [(0,)]


@pytest.mark.parametrize("flag", ["--quarantine-memory", "--discard-memory"])
def test_no_export_from_before_the_loss_can_be_imported(live, flag):
    had_memory, had_none = live.join(), live.join()
    had_memory.remember()
    archive = live.backup()
    for muse in (had_memory, had_none):
        secret = muse.remember("the door code")
        exports.export_to(muse.muse, live.folder / muse.handle)
        ok(muse.forget(secret))
    after_losing_authority(live, archive, flag=flag)
    if flag == "--quarantine-memory":
        ok(decide(had_memory, "reclaim"))
    for muse in (had_memory, had_none):
        muse.muse.grant(Scope)
        with pytest.raises(ApiError) as refused:
            exports.import_from(muse.muse, muse.muse, live.folder / muse.handle, lambda _preview: None)
        assert refused.value.code == "archive_stale"


@each_decision
def test_a_fence_outlasts_the_decision_and_its_handoff_resumes(live, decision):
    muse = live.join()
    muse.remember()
    target = {"origin": "https://b.example", "instance_key": SecretKey.generate().public.text, "actor_id": "m"}
    started = ok(muse.master.post(f"{MEMORY}/handoffs", {"target": target}), 201)
    site = after_losing_authority(live, live.backup())
    assert (
        "earlier handoff"
        in site.run("muse", "memory", decision, "--yes", "--identity", identity_for(site, muse)).stdout
    )
    assert refusal(with_new_key(muse).post(RECORDS, note())) == (409, "memory_fenced")
    assert ok(muse.master.post(f"{MEMORY}/handoffs", {"target": target}), 201)["id"] == started["id"]


def test_memory_that_moved_after_the_date_can_be_handed_back_once_the_old_copy_is_discarded(live, new_instance):
    muse, elsewhere = live.join(), new_instance("elsewhere").start()
    record, archive, path = muse.remember(), live.backup(), identity_for(live, muse)
    handoff.hand_off(path, elsewhere.url, approve=lambda _: None, purge_now=True)
    site = after_losing_authority(live, archive)
    ok(decide(muse, "discard"))  # By another client, so this identity has yet to accept the new journal.
    with pytest.raises(Failure, match=f"accept-journal --server {site.url}"):
        handoff.hand_off(path, site.url, approve=lambda _: None)
    site.run("muse", "accept-journal", "--server", site.url, "--yes", "--identity", path)
    handoff.hand_off(path, site.url, approve=lambda _: None)
    with Muse.load(path) as returned:
        assert held(Agent(returned)) == {record["id"]}


@each_decision
def test_the_commands_show_the_notice_and_decide_only_when_confirmed(lost, decision):
    site, own = lost.site, ["--identity", identity_for(lost.site, lost.muse)]
    brief = site.run("muse", "brief", *own).stdout
    assert f"after {lost.date} are unknown" in brief
    assert f"appliance muse memory {decision}" in brief

    unconfirmed = site.run("muse", "memory", decision, *own, exits=2).stderr
    assert f"after {lost.date} are unknown" in unconfirmed
    assert "stays quarantined" in unconfirmed
    assert date_told(lost.muse) == lost.date

    done = site.run("muse", "memory", decision, "--yes", "--json", *own)
    assert f"after {lost.date} are unknown" in done.stderr
    assert json.loads(done.stdout)["receipt"]["kind"] == f"memory_{decision}"
    assert "not quarantined" in site.run("muse", "memory", decision, "--yes", *own, exits=1).stderr
    site.run("muse", "grant", "--memory", *own)
    assert ("lighthouse" in site.run("muse", "brief", *own).stdout) == (decision == "reclaim")


def test_the_question_takes_no_and_yes_for_answers(lost):
    command = ["muse", "memory", "reclaim", "--identity", identity_for(lost.site, lost.muse)]
    Appliance.run(lost.site, *command, input="n\n", exits=2)
    assert "Reclaimed 2 records" in Appliance.run(lost.site, *command, input="y\n").stdout
