"""Collections and limited keys, by example. test_the_wall.py has the property."""

import json

import pytest

from appliance.client import exports, joining
from appliance.protocol.encoding import DAY_MS
from appliance.protocol.errors import ApiError
from appliance.protocol.keys import SecretKey
from tests.clocks import pass_time
from tests.harness import RECORDS, citing, eventually, note, ok, refusal
from tests.memory.collections.walls import MEMORY, limited, move
from tests.memory.transfer.test_handoff import Traveller
from tests.memory.transfer.test_imports import Exported
from tests.memory.trash.test_trash import restore, trash

PROJECT = "github.com/ada/garden ~ notes"
NOT_WRITABLE = (403, "collection_not_writable")


def counts(agent):
    return {one["name"]: one["records"] for one in ok(agent.get(f"{MEMORY}/collections"))["items"]}


def events(agent):
    listed = ok(agent.get(f"{MEMORY}/events?consumer=c&limit=100"))["items"]
    return [(one["position"], one["type"]) for one in listed]


def test_a_record_is_in_general_unless_it_names_a_collection_and_every_read_can_be_narrowed(muse):
    plain = muse.remember("deploy with care", kind="claim", subject="Plain", thread="a")
    ours = muse.remember("deploy with make", kind="claim", subject="Ours", thread="b", collection=PROJECT)
    theirs = muse.remember("deploy with npm", kind="claim", subject="Theirs", thread="c", collection="shop")
    trash(muse, muse.remember(collection="shop"))
    assert (plain["collection"], ok(muse.read(ours))["collection"]) == ("general", PROJECT)
    assert counts(muse) == {"general": 1, PROJECT: 1, "shop": 1}
    assert muse.correct(ours, "deploy with make all", kind="claim", subject="Ours", thread="b")["collection"] == PROJECT

    asked, query = {"collections": [PROJECT, "no records yet"]}, "collections=github.com%2Fada%2Fgarden+~+notes"
    bodies = {"search": {"query": "deploy"}, "context": {"focus": "deploy"}, "mentions": {"text": "deploy"}}
    answers = [
        muse.post(f"{MEMORY}/{path}", bodies.get(path, {}) | asked)
        for path in (*bodies, "browse", "subjects", "threads")
    ]
    answers += [muse.get(f"{RECORDS}?{query}"), muse.get(f"/v1/me/brief?include=continuity&{query}")]
    for answer in answers:
        assert [one["id"] in answer.text for one in (plain, ours, theirs)] == [False, True, False], answer.url
        assert '"trash":' not in answer.text
    assert ok(muse.post(f"{MEMORY}/timeline", asked))["total"] == 1
    assert ok(muse.get(f"{MEMORY}/trash?{query}"))["items"] == []
    assert muse.find("deploy", collections=["no records yet"]) == []


def test_a_brief_of_several_projects_says_which_is_which(muse):
    muse.remember("deploy with make", collection="garden")
    muse.remember("deploy with npm", collection="shop")
    assert "[episode] (in shop) deploy with npm" in ok(muse.post(f"{MEMORY}/context", {}))["text"]
    assert (
        "[episode] deploy with npm" in ok(muse.post(f"{MEMORY}/context", {"collections": ["shop", "general"]}))["text"]
    )


def test_the_calls_for_more_of_a_narrowed_brief_stay_narrowed(muse):
    muse.remember("long " * 500, collection="a b")
    (call,) = ok(muse.get("/v1/me/brief?include=continuity&collections=a+b"))["continuity"]["more"]
    muse.remember("elsewhere")
    assert [one["collection"] for one in ok(muse.get(call.removeprefix("GET ")))["items"]] == ["a b"]


@pytest.mark.parametrize("name", ["", "x" * 65, 7, None])
def test_a_bad_name_is_refused_by_its_field(muse, name):
    assert muse.post(RECORDS, note(collection=name)).json()["error"]["details"]["field"] == "collection"


@pytest.mark.parametrize("limit", [{}, {"work": "admin"}, {"": "read"}, {str(n): "read" for n in range(101)}])
def test_a_bad_limit_issues_no_key(muse, limit):
    with pytest.raises(ApiError, match="collections"):
        limited(muse, limit)


def test_a_name_that_differs_only_by_case_is_another_collection_and_is_pointed_out(muse):
    assert "notice" not in muse.remember(collection="Straße")
    assert "'STRASSE' differs from 'Straße' only by case" in muse.remember(collection="STRASSE")["notice"]
    assert "'general'" in ok(move(muse, record := muse.remember(), "General"))["notice"]
    assert "notice" not in ok(muse.read(record))
    assert counts(muse) == {"General": 1, "STRASSE": 1, "Straße": 1}
    for path, body in (("forget-collection", {"collection": "strasse"}), ("exports", {"collections": ["strasse"]})):
        answer = muse.post(f"{MEMORY}/{path}", body)
        assert refusal(answer) == (404, "not_found") and "only by case" in answer.text


def test_a_limited_key_reads_and_writes_only_as_its_limit_says(muse):
    shared, secret = muse.remember("shared fact"), muse.remember("secret fact", collection="diary")
    key = limited(muse, {"work": "write", "general": "read"})
    own = key.remember("own fact", collection="work", sources=citing(shared))
    assert set(key.find("fact")) == {shared["id"], own["id"]}
    assert ok(key.get("/api/me"))["collections"] == {"work": "write", "general": "read"}
    assert [one["access"] for one in ok(key.get(f"{MEMORY}/collections"))["items"]] == ["read", "write"]

    def attempts(record):
        path, ids = f"{RECORDS}/{record['id']}", {"ids": [own["id"], record["id"]]}
        yield key.put(path, note(expected_revision=1))
        yield move(key, record, "work")
        yield key.forget(record)
        for route in ("forget", "trash", "trash/restore"):
            yield key.post(f"{MEMORY}/{route}", ids)

    assert {refusal(answer) for answer in attempts(shared)} == {NOT_WRITABLE}
    assert {refusal(answer) for answer in [*attempts(secret), key.read(secret)]} == {(404, "not_found")}
    for answer in (
        key.post(RECORDS, note()),
        key.post(RECORDS, note(collection="diary")),
        key.post(RECORDS, note(collection="work", supersedes=[shared["id"]])),
        key.post(f"{MEMORY}/batch", {"items": [{"key": n, "record": note(collection=n)} for n in ("work", "diary")]}),
        key.post(f"{MEMORY}/forget-collection", {"collection": "general"}),
        move(key, own, "general"),
    ):
        assert refusal(answer) == NOT_WRITABLE and answer.json()["error"]["details"]["writable"] == ["work"]
    assert refusal(key.post(f"{MEMORY}/forget-everything", {"confirm": muse.handle})) == (403, "unlimited_key_required")
    assert [ok(muse.read(one)) for one in (shared, secret, own)] == [shared, secret, own]
    assert counts(muse) == {"diary": 1, "general": 1, "work": 1}


def test_granting_again_with_another_limit_replaces_the_key_and_with_the_same_changes_nothing(muse):
    secret = SecretKey.generate()

    def grant(collections):
        return muse.muse.issue_key(secret, ["memory:read"], name="phone", collections=collections).console_key_id

    ids = [grant(limit) for limit in (None, {"a": "read", "b": "write"}, {"b": "write", "a": "read"}, {"a": "read"})]
    assert len(set(ids)) == 3 and ids[1] == ids[2]
    listed = {one["name"]: one["collections"] for one in ok(muse.master.get("/api/me/keys"))["items"]}
    assert listed == {None: None, "phone": {"a": "read"}}


def test_forgetting_takes_derivatives_in_every_collection_and_names_only_those_in_view(muse):
    key = limited(muse, {"work": "write"})
    source = key.remember(collection="work")
    hidden = muse.remember(collection="diary", sources=citing(source))
    assert key.correct(source, "put right")["invalidated"] == []
    assert ok(muse.read(hidden))["state"] == "invalidated"
    assert ok(key.forget(source))["forgotten"] == [source["id"]]
    assert (muse.read(hidden).status_code, key.read(hidden).status_code, key.read(source).status_code) == (
        410,
        404,
        410,
    )


def test_links_to_records_beyond_the_wall_are_neither_shown_nor_undone(muse):
    source, older = muse.remember(collection="diary"), muse.remember(collection="diary")
    record = muse.remember(collection="work", sources=citing(source), supersedes=[older["id"]])
    key = limited(muse, {"work": "write"})
    seen = [
        key.get(f"{RECORDS}{path}").text
        for path in ("", *(f"/{record['id']}{end}" for end in ("", "/revisions", "/links")))
    ]
    seen += [
        json.dumps(key.correct(record, "again")),
        json.dumps(key.correct(record | {"revision": 2}, "more", supersedes=[])),
    ]
    trash(muse, source)
    seen.append((held := key.post(f"{MEMORY}/trash/restore", {"ids": [record["id"]]})).text)
    assert refusal(held) == (409, "source_trashed")
    assert not any(one["id"] in text for one in (source, older) for text in seen)
    assert ok(key.post(f"{MEMORY}/trash/restore", {"everything": True}))["restored"] == []
    assert ok(muse.read(older))["superseded_at"]


def test_an_idempotency_key_belongs_to_its_collection_whichever_key_sends_it(muse):
    key = limited(muse, {"work": "write", "general": "write"})
    first = {name: muse.remember(key="k", collection=name) for name in ("general", "work")}
    assert {name: key.remember(key="k", collection=name) for name in first} == first
    assert muse.remember(key="theirs")["id"] != first["general"]["id"]
    assert (made := key.remember(key="ours")) == muse.remember(key="ours")
    assert ok(muse.get(f"{MEMORY}/operations/ours"))["id"] == made["id"]
    ok(muse.forget(first["work"]))
    assert refusal(key.post(RECORDS, note(collection="work"), key="k")) == (410, "memory_forgotten")
    assert refusal(muse.get(f"{MEMORY}/operations/k?collection=work")) == (410, "memory_forgotten")
    assert key.remember(key="k", collection="general") == first["general"]


def test_a_move_is_a_revision_that_a_stale_correction_cannot_undo_and_each_side_sees_its_half(muse):
    left, entered = limited(muse, {"general": "read"}), limited(muse, {"diary": "read"})
    record = muse.remember("a fact")
    derived = muse.remember(sources=citing(record))
    assert left.find("fact") == [record["id"]] and entered.find("fact") == []
    assert ok(move(muse, record, "diary"))["revision"] == 2
    stale = muse.put(f"{RECORDS}/{record['id']}", note(collection="general", expected_revision=1))
    assert refusal(stale) == (409, "revision_conflict")
    assert (left.find("fact"), left.read(record).status_code, entered.find("fact")) == ([], 404, [record["id"]])
    assert {one["collection"] for one in ok(entered.get(f"{RECORDS}/{record['id']}/revisions"))["items"]} == {"diary"}
    assert events(left) == [(1, "created"), (2, "created"), (3, "moved_out")]
    assert events(entered) == [(1, "moved_in"), (2, "corrected")]
    assert ok(muse.read(derived))["state"] == "active"


@pytest.mark.fast
def test_a_move_is_not_called_done_until_it_is_journaled(live):
    muse = live.join()
    record, key = muse.remember(), limited(muse, {"general": "read"})
    with live.authority_away():
        assert refusal(move(muse, record, "diary")) == (503, "authority_unavailable")
        assert key.read(record).status_code == 404


@pytest.mark.fast
def test_a_restore_keeps_a_move_even_into_a_collection_whose_name_it_has_lost(live):
    muse = live.join()
    key, diarist = limited(muse, {"work": "write"}), limited(muse, {"diary": "read"})
    to_diary, to_new, back = (muse.remember(collection="work") for _ in range(3))
    archive = live.backup()
    for record, collection in ((to_diary, "diary"), (to_new, "new"), (back, "new"), (back, "work")):
        ok(move(muse, record, collection))
    lost_position = events(key)[-1][0]
    assert live.json("restore-drill", archive)["ok"]
    live.stop()
    live.restored(archive, "--archive-only").start()

    assert [key.read(one).status_code for one in (to_diary, to_new, back)] == [404, 404, 200]
    assert ok(diarist.read(to_diary))["collection"] == "diary"
    stand_in = ok(muse.read(to_new))["collection"]
    assert stand_in.startswith("unnamed-") and counts(muse) == {"diary": 1, stand_in: 1, "work": 1}
    assert len(ok(muse.get(f"{RECORDS}?collections={stand_in}"))["items"]) == 1
    muse.remember(collection="new")
    assert counts(muse) == {"diary": 1, "new": 2, "work": 1}

    positions = [position for position, _ in events(key)]
    assert positions[:3] == [1, 2, 3] and positions[3] > lost_position and positions == sorted(set(positions))
    assert refusal(key.post(f"{MEMORY}/ack", {"consumer": "c", "position": lost_position})) == (409, "cursor_reset")
    ok(key.post(f"{MEMORY}/ack", {"consumer": "c", "position": positions[3]}))
    assert [position for position, _ in events(key)] == positions[4:]


@pytest.mark.fast
def test_forgetting_a_collection_takes_its_trash_its_derivatives_and_its_name_through_a_restore(live):
    muse = live.join()
    records = [muse.remember(collection="customers/42") for _ in range(2)]
    kept, derived = muse.remember(collection="shop"), muse.remember(sources=citing(records[0]))
    trash(muse, records[1])
    archive, asked = live.backup(), {"collection": "customers/42"}
    going = [one["id"] for one in (*records, derived)]
    assert ok(muse.post(f"{MEMORY}/forget-collection?dry_run=true", asked))["forgotten"] == going
    first, again = (ok(muse.post(f"{MEMORY}/forget-collection", asked, key="once")) for _ in range(2))
    assert first["forgotten"] == again["forgotten"] == going
    live.stop()
    site = live.restored(archive, "--archive-only").start()
    assert counts(muse) == {"shop": 1} and ok(muse.read(kept)) == kept
    assert site.sql("SELECT count(*) FROM memory_collection") == [(1,)]


def test_no_file_of_the_server_shows_a_collections_name(own):
    muse, name = own.join(), "zanzibar-clinic"
    key = limited(muse, {name: "write"})
    ok(move(muse, muse.remember(), name))
    key.remember(collection=name)
    ok(key.get(f"{RECORDS}?collections={name}"))
    ok(key.post(f"{MEMORY}/exports", {"collections": [name]}), 201)
    ok(Exported(muse, own.join()).open().upload())
    shown = [path.read_bytes() for path in own.folder.rglob("*") if path.is_file()]
    shown += [
        json.dumps(
            [own.json("status"), own.burn_log(), own.sql("SELECT CAST(markers AS TEXT) FROM journal_entry")]
        ).encode()
    ]
    assert len(shown) > 5 and not any(b"zanzibar" in content.lower() for content in shown)


def test_a_full_quota_tells_a_limited_key_nothing_of_what_fills_it(new_instance):
    muse = new_instance(memory_quota_mb=1).start().join()
    key, large = limited(muse, {"work": "write"}), "x" * 30_000
    eventually(lambda: muse.post(RECORDS, note(large)).is_error)
    answer = key.post(RECORDS, note(large, collection="work"))
    assert answer.status_code == 413 and answer.json()["error"]["details"].keys() == {"quota_bytes", "needed_bytes"}
    assert ok(key.get(MEMORY))["used_bytes"] == 0


@pytest.mark.fast
def test_a_note_that_lapses_beyond_the_wall_is_not_reported_to_the_key_that_wrote_it(live, monkeypatch):
    muse = live.join()
    key = limited(muse, {"work": "write"})
    stayed, left = (key.remember(key=name, collection="work") for name in ("stayed", "left"))
    ok(move(muse, left, "diary"))
    trash(muse, stayed, left)
    pass_time(live, monkeypatch, 31 * DAY_MS)
    used = ok(key.post(f"{MEMORY}/used-keys", {"keys": ["stayed", "left"], "collection": "work"}))["items"]
    assert [(one["id"], one["lapsed"]) for one in used] == [(None, True), (None, False)]


def test_an_export_of_some_collections_holds_only_them_and_imports_until_anything_is_forgotten(server, muse):
    source = muse.remember("a source")
    record = muse.remember("a fact", collection="work", sources=citing(source))
    versions = [exports.create_export(muse.muse, names).version for names in ((), ["general"])]
    assert versions == [3, 3]

    def staged():
        exported = Exported(muse, server.join(), ["work"])
        exports.pin_authority(exported.destination.muse, muse.muse)
        ok(exported.open().upload())
        return exported

    exported = staged()
    assert exported.manifest.records == 1 and source["id"].encode() not in exported.content
    assert ok(exported.apply())["imported"] == 1
    assert ok(exported.destination.read(record)) == record | {"sources": [], "untrusted": True}
    exported = staged()
    ok(move(muse, record, "diary"))
    assert refusal(muse.get(f"{MEMORY}/exports/{exported.manifest.id}")) == (410, "export_gone")
    assert refusal(exported.apply()) == (409, "archive_stale")


@pytest.mark.parametrize("change", [trash, lambda muse, record: ok(muse.forget(record))])
def test_a_limited_keys_export_goes_when_one_of_its_records_does_or_it_makes_another(muse, change):
    key = limited(muse, {"work": "read"})
    record = muse.remember(collection="work")
    first, second = (f"{MEMORY}/exports/{ok(key.post(f'{MEMORY}/exports', {}), 201)['id']}" for _ in range(2))
    assert (key.get(first).status_code, key.get(second).status_code) == (410, 200)
    change(muse, record)
    assert key.get(second).status_code == 410


def test_collections_travel_in_a_handoff_with_their_trash_and_their_spent_keys(server, own, tmp_path):
    traveller = Traveller(tmp_path, server)
    here = traveller.at(server)
    kept, trashed, forgotten = (here.remember(key=key, collection=PROJECT) for key in ("a", "b", "c"))
    trash(here, trashed)
    ok(here.forget(forgotten))
    traveller.move(own)
    there = traveller.at(own)
    key = limited(there, {PROJECT: "write"})
    restore(key, trashed)
    assert counts(there) == {"general": 2, PROJECT: 2}
    assert key.remember(key="a", collection=PROJECT)["id"] == kept["id"]
    assert refusal(key.post(RECORDS, note(collection=PROJECT), key="c")) == (410, "memory_forgotten")


@pytest.mark.parametrize("goes_on", ["refilled", "handed back"])
def test_a_destination_that_lost_the_records_still_knows_what_was_moved(server, own, restored, tmp_path, goes_on):
    traveller = Traveller(tmp_path, server)
    joining.join(traveller.path, own.url, "early", memory=True)
    archive = own.backup()
    traveller.move_without_purging(own)
    ok(move(traveller.at(own), traveller.source, "diary"))
    emptied = restored(own, archive)
    home = emptied if goes_on == "refilled" else server
    traveller.move(home, purge_now=True)
    key = limited(traveller.at(home), {"general": "read"})
    assert [key.read(one).status_code for one in (traveller.source, traveller.derived)] == [404, 200]


def test_history_is_not_followed_through_a_record_beyond_the_wall(muse):
    oldest = muse.remember(collection="work")
    between = muse.remember(collection="diary", supersedes=[oldest["id"]])
    path = f"{RECORDS}/{muse.remember(collection='work', supersedes=[between['id']])['id']}?dry_run=true"
    assert ok(muse.delete(path))["history"] == [oldest["id"], between["id"]]
    assert ok(limited(muse, {"work": "write"}).delete(path))["history"] == []


@pytest.mark.fast
def test_a_damaged_limit_reaches_nothing_and_a_backup_names_it_and_a_damaged_name(live):
    muse = live.join()
    key, record = limited(muse, {"work": "read"}), muse.remember(collection="work")
    live.stop()
    live.sql("UPDATE muse_key SET collections = randomblob(40) WHERE collections NOTNULL")
    live.sql("UPDATE memory_collection SET sealed = randomblob(40)")
    said = live.run("backup", "--data", live.data, exits=1).stderr
    assert "the name of a collection" in said and f"the limit of the key {key.credentials.key_id}" in said
    live.start()
    assert key.read(record).status_code == 404 and ok(muse.read(record))["collection"].startswith("unnamed-")
