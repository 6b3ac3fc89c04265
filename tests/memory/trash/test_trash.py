"""What a program removes can be brought back whole for 30 days, and is then forgotten."""

import json
import time

import pytest

from appliance.client import exports
from appliance.protocol.encoding import DAY_MS, now_ms, rfc3339
from tests.clocks import pass_time
from tests.harness import RECORDS, citing, eventually, note, ok, refusal

MEMORY = "/v1/me/memory"
TRASH = f"{MEMORY}/trash"
TRASHED, FORGOTTEN = (410, "record_trashed"), (410, "memory_forgotten")


def ids(*records):
    return [record["id"] for record in records]


def trash(muse, *records, **options):
    return ok(muse.post(TRASH, {"ids": ids(*records), **options}))


def restore(muse, *records):
    return ok(muse.post(f"{TRASH}/restore", {"ids": ids(*records)}))["restored"]


def listed(muse):
    return {item["id"]: item for item in muse.muse.pages(TRASH)}


def reasons(muse):
    return {record_id: item["reason"] for record_id, item in listed(muse).items()}


def used(muse, key):
    return ok(muse.post(f"{MEMORY}/used-keys", {"keys": [key]}))["items"][0]


def every_read(muse, linked):
    answers = [
        *(muse.get(path) for path in (RECORDS, f"{RECORDS}/{linked['id']}/links", "/v1/me/brief?include=continuity")),
        *(muse.post(f"{MEMORY}/{path}", {}) for path in ("browse", "subjects", "timeline")),
        muse.post(f"{MEMORY}/context", {"focus": "quince"}),
        muse.post(f"{MEMORY}/search", {"query": "quince quinc", "include_superseded": True}),
        muse.post(f"{MEMORY}/mentions", {"text": "quince"}),
    ]
    return [{key: value for key, value in ok(answer).items() if key != "now"} for answer in answers]


def test_a_trashed_record_leaves_every_read_with_its_derivatives_and_comes_back_whole(muse):
    kept = muse.remember("a pear", subject="Pears")
    first = muse.remember("a sour quince", subject="Quince", sources=citing(kept), pinned=True)
    source = ok(muse.read(muse.correct(first, "a quince", subject="Quince", sources=citing(kept))))
    derived = muse.remember("quince jam", kind="procedure", sources=citing(source))
    before = every_read(muse, kept)

    assert ok(muse.post(f"{TRASH}?dry_run=true", {"ids": ids(source)}, key=False))["trashed"] == ids(source, derived)
    assert every_read(muse, kept) == before
    answer = trash(muse, source)
    assert answer["trashed"] == ids(source, derived)
    assert rfc3339(now_ms() + 30 * DAY_MS - 60_000) < answer["forgets_at"] <= rfc3339(now_ms() + 30 * DAY_MS)

    reads = every_read(muse, kept)
    assert not any(word in json.dumps(reads).lower() for word in ("quince", *map(str.lower, ids(source, derived))))
    assert (reads[1]["derived"]["total"], reads[5]["total"], ok(muse.get(MEMORY))["records"]) == (0, 1, 1)
    count = {"records": 2, "first_forgets_at": answer["forgets_at"]}
    assert reads[2]["continuity"]["trash"] == reads[6]["trash"] == ok(muse.get(MEMORY))["trash"] == count
    assert f"trash: 2. The first goes for good on {answer['forgets_at'][:10]}" in reads[6]["text"]
    for refused in (
        muse.read(derived),
        muse.get(f"{RECORDS}/{source['id']}/revisions"),
        muse.put(f"{RECORDS}/{source['id']}", note(expected_revision=2)),
        muse.post(RECORDS, note(sources=citing(source))),
        muse.post(RECORDS, note(supersedes=ids(source))),
    ):
        assert refusal(refused) == TRASHED
    assert reasons(muse) == {source["id"]: "asked", derived["id"]: "derived"}
    assert listed(muse)[derived["id"]]["excerpt"] == "quince jam"

    assert restore(muse, source) == ids(source, derived)
    assert (every_read(muse, kept), ok(muse.read(source)), listed(muse)) == (before, source, {})
    events = [event["type"] for event in ok(muse.get(f"{MEMORY}/events?consumer=x"))["items"]]
    assert events[-4:] == ["trashed", "trashed", "restored", "restored"]


def test_a_derivative_stays_while_it_has_another_cause_and_takes_that_deadline(muse):
    one, other = muse.remember(), muse.remember()
    both, unwanted = muse.remember(sources=citing(one, other)), muse.remember(sources=citing(one))
    trash(muse, unwanted)
    assert trash(muse, one)["trashed"] == ids(one, both)
    later = trash(muse, other)
    assert later["trashed"] == ids(other)

    refused = muse.post(f"{TRASH}/restore", {"ids": ids(one, both)})
    assert (refusal(refused), refused.json()["error"]["details"]["source"]) == ((409, "source_trashed"), other["id"])
    assert len(listed(muse)) == 4
    assert restore(muse, one) == ids(one)
    assert listed(muse)[both["id"]]["forgets_at"] == later["forgets_at"]
    assert restore(muse, other) == ids(other, both)
    assert ok(muse.post(f"{TRASH}/restore", {"everything": True}))["restored"] == ids(unwanted)


def test_restoring_what_is_forgotten_or_whose_source_is_names_the_cause_and_changes_nothing(muse):
    source, other = muse.remember(), muse.remember()
    derived = muse.remember(sources=citing(source))
    trash(muse, source, other)
    assert set(ok(muse.forget(source))["forgotten"]) == set(ids(source, derived))
    for gone in (source, derived):
        refused = muse.post(f"{TRASH}/restore", {"ids": ids(other, gone)})
        assert refusal(refused) == FORGOTTEN
        assert f"{gone['id']} is forgotten for good" in refused.json()["error"]["message"]
    for path in (TRASH, f"{TRASH}/restore"):
        assert refusal(muse.post(path, {"ids": [other["id"], "mem_never"]})) == (404, "not_found")
    assert refusal(muse.post(f"{TRASH}/restore", {})) == (400, "invalid_request")
    assert (list(listed(muse)), trash(muse, source, other)["trashed"]) == (ids(other), [])


def test_history_is_named_by_a_forget_and_goes_along_with_a_trashing_that_asks(muse):
    oldest = muse.remember()
    older = muse.remember(supersedes=ids(oldest))
    newest = muse.remember(supersedes=ids(older))
    answer = trash(muse, newest, with_history=True)
    assert (answer["trashed"], answer["history"]) == (ids(oldest, older, newest), ids(oldest, older))
    assert restore(muse, newest) == ids(oldest, older, newest)
    assert ok(muse.forget(newest))["history"] == ids(oldest, older)
    assert ok(muse.read(older))["superseded_at"]


def test_emptying_spares_what_was_restored_since_it_was_listed(muse):
    rescued, unwanted = muse.remember(), muse.remember()
    trash(muse, rescued, unwanted)
    restore(muse, rescued)
    emptying = {"ids": ids(rescued, unwanted), "only_trashed": True}
    assert ok(muse.post(f"{MEMORY}/forget", emptying))["forgotten"] == ids(unwanted)
    assert refusal(muse.post(f"{MEMORY}/forget", emptying)) == (409, "not_in_trash")
    ok(muse.read(rescued))


@pytest.mark.parametrize("lacks", ["memory:read", "memory:write", "memory:forget"])
def test_listing_and_restoring_each_need_two_scopes(muse, lacks):
    record = muse.remember()
    trash(muse, record)
    agent = muse.with_scopes(*{"memory:read", "memory:write", "memory:forget"} - {lacks})
    searched = agent.post(f"{MEMORY}/mentions", {"text": "note", "with_trashed": True})
    assert agent.get(TRASH).is_success == searched.is_success == (lacks == "memory:write")
    assert agent.post(f"{TRASH}/restore", {"ids": ids(record)}).is_success == (lacks == "memory:read")


def test_a_key_that_made_a_trashed_record_says_so_and_writes_nothing(muse):
    record = muse.remember(key="one")
    trash(muse, record, reason="note_missing")
    assert (used(muse, "one")["id"], used(muse, "one")["trash_reason"]) == (record["id"], "note_missing")
    batch = ok(muse.post(f"{MEMORY}/batch", {"items": [{"key": "one", "record": note()}]}))
    assert batch["items"] == [{"id": record["id"], "outcome": "trashed"}]
    assert refusal(muse.post(RECORDS, note(), key="one")) == TRASHED


def test_a_record_is_out_of_view_from_the_moment_that_it_expires_and_a_rescue_ends_the_expiry(muse):
    record = muse.remember("a ticket", expires_at=rfc3339(now_ms() + DAY_MS))
    derived = muse.remember("about the ticket", sources=citing(record))
    assert muse.correct(record, "a ticket")["expires_at"] == record["expires_at"]
    trash(muse, record)
    restore(muse, record)
    assert ok(muse.read(record))["expires_at"] == record["expires_at"]

    ok(muse.send("PATCH", f"{RECORDS}/{record['id']}", {"expected_revision": 2, "expires_at": rfc3339(now_ms())}))
    assert muse.find("ticket") == []
    assert reasons(muse) == {record["id"]: "expired", derived["id"]: "derived"}
    restore(muse, record)
    assert (ok(muse.read(record))["expires_at"], len(muse.find("ticket"))) == (None, 2)


def test_a_large_trashing_and_its_rescue_are_whole_to_the_next_request(muse):
    root = muse.remember()
    for batch in range(11):
        items = [{"key": f"{batch}/{n}", "record": note(sources=citing(root))} for n in range(100)]
        ok(muse.post(f"{MEMORY}/batch", {"items": items}))
    assert len(trash(muse, root)["trashed"]) == ok(muse.get(MEMORY))["trash"]["records"] == 1101
    assert len(restore(muse, root)) == ok(muse.get(MEMORY))["records"] == 1101
    ok(muse.send("PATCH", f"{RECORDS}/{root['id']}", {"expected_revision": 1, "expires_at": rfc3339(now_ms())}))
    assert ok(muse.get(RECORDS))["items"] == []


@pytest.mark.fast
def test_after_30_days_the_trash_is_forgotten_but_for_what_was_rescued(live, monkeypatch):
    muse = live.join()
    missing, history, rescued = (muse.remember(key=key) for key in ("missing", "history", "rescued"))
    derived = muse.remember(sources=citing(missing))
    trash(muse, missing, history, rescued, reason="note_missing")
    trash(muse, history, reason="history")
    archive = live.backup()
    pass_time(live, monkeypatch, 29 * DAY_MS)
    restore(muse, rescued)
    assert len(listed(muse)) == 3

    pass_time(live, monkeypatch, 2 * DAY_MS)
    for site in (live, None):
        if site is None:
            live.stop()
            live.restored(archive).start()
        assert [refusal(muse.read(record)) for record in (missing, history, derived)] == [FORGOTTEN] * 3
        assert (ok(muse.read(rescued)), listed(muse)) == (rescued, {})
        assert (used(muse, "missing")["lapsed"], used(muse, "history")["lapsed"]) == (True, False)
    assert refusal(muse.post(RECORDS, note(), key="missing")) == FORGOTTEN


@pytest.mark.fast
def test_a_clock_that_is_ahead_forgets_nothing_and_what_it_expired_comes_back(live, monkeypatch):
    muse = live.join()
    trashed, expiring = muse.remember(), muse.remember(expires_at=rfc3339(now_ms() + 7 * DAY_MS))
    trash(muse, trashed)
    live.stop()
    with monkeypatch.context() as ahead:
        real = time.time_ns
        ahead.setattr(time, "time_ns", lambda: real() + 40 * DAY_MS * 1_000_000)
        live.start()
        assert reasons(muse) == {trashed["id"]: "asked", expiring["id"]: "expired"}
        live.stop()
    live.start()
    assert (ok(muse.read(expiring)), reasons(muse)) == (expiring, {trashed["id"]: "asked"})


@pytest.mark.fast
def test_neither_a_trashing_nor_a_rescue_is_confirmed_until_the_authority_has_it(live):
    muse = live.join()
    record = muse.remember()
    for path, is_read in ((TRASH, False), (f"{TRASH}/restore", True)):
        with live.authority_away():
            for _ in range(2):  # The second has nothing left to move.
                assert refusal(muse.post(path, {"ids": ids(record)})) == (503, "authority_unavailable")
            assert muse.read(record).is_success == is_read
        eventually(lambda: muse.post(path, {"ids": ids(record)}).is_success)  # noqa: B023


def test_an_export_carries_the_trash_and_an_earlier_one_is_stale(server, muse, tmp_path):
    record, expiring = muse.remember(), muse.remember(expires_at=rfc3339(now_ms() + DAY_MS))
    derived = muse.remember(sources=citing(record))
    early = exports.export_to(muse.muse, tmp_path / "early")
    trash(muse, record)
    assert refusal(muse.get(f"{MEMORY}/exports/{early.id}")) == (410, "export_gone")
    other = server.join()
    with pytest.raises(exports.ApiError, match="trashed"):
        exports.import_from(other.muse, muse.muse, tmp_path / "early", lambda _: None)

    assert exports.export_to(muse.muse, tmp_path / "late").version == 2
    assert [one.id for one in exports.current_records(muse.muse)] == ids(expiring)
    exports.import_from(other.muse, muse.muse, tmp_path / "late", lambda _: None)
    assert listed(other) == {record_id: item | {"untrusted": True} for record_id, item in listed(muse).items()}
    assert ok(other.read(expiring))["expires_at"] == expiring["expires_at"]
    assert restore(other, record) == ids(record, derived)


def test_an_imported_record_that_cites_a_trashed_one_joins_it(server, muse, tmp_path):
    other, source = server.join(), muse.remember()
    exports.export_to(muse.muse, tmp_path / "first")
    exports.import_from(other.muse, muse.muse, tmp_path / "first", lambda _: None)
    trash(other, source)
    derived = muse.remember(sources=citing(source))
    exports.export_to(muse.muse, tmp_path / "second")
    exports.import_from(other.muse, muse.muse, tmp_path / "second", lambda _: None)
    assert reasons(other) == {source["id"]: "asked", derived["id"]: "derived"}
