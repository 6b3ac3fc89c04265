"""Likely duplicates and outdated facts, superseding only what is current, and threads read in order."""

import pytest

from tests.commands import Member
from tests.harness import RECORDS, citing, note, ok, refusal

MEMORY = "/v1/me/memory"

# Model-labelled: an older text, a newer one, and what the pair is.
PAIRS = [
    ("Ana lives in Lyon", "Ana lives in Porto", "changed"),
    ("The wifi password is 4417", "The wifi password is now 9021", "changed"),
    ("Ana works at Acme", "Ana now works at Globex as a designer", "changed"),
    ("I like coffee", "I do not like coffee", "changed"),
    ("Prefers tabs over spaces", "prefers tabs over spaces.", "duplicate"),
    ("My dog is called Biscuit", "The dog is called Biscuit", "duplicate"),
    ("ليلى تسكن في القاهرة", "ليلى تسكن في عمّان", "changed"),
    ("Ana lives in Lyon", "Bea lives in Lyon", None),
    ("Ana likes tea", "Ana likes jazz", None),
    ("Ana lives in Lyon", "Ana plays the oboe", None),
    ("The backup runs at night", "The backup disk was bought in a shop near the station last spring", None),
]


def overlaps(muse, **asked):
    found = ok(muse.post(f"{MEMORY}/overlaps", asked))["items"]
    return [(pair["older"]["excerpt"], pair["newer"]["excerpt"], pair["why"]) for pair in found]


def test_pairs_that_share_most_of_their_words_are_proposed_and_others_are_not(muse):
    for number, (older, newer, why) in enumerate(PAIRS):
        for text in (older, newer):
            muse.remember(text, kind="claim", tags=[f"pair {number}"])
        assert overlaps(muse, tags=[f"pair {number}"]) == ([(older, newer, why)] if why else [])


def test_turns_events_sources_and_pairs_that_the_owner_has_kept_are_not_proposed(server, tmp_path):
    ada = Member(server.url, tmp_path)
    muse = ada.agent
    for day in ("01", "02"):
        muse.remember("Ran five miles", occurred_at=f"2025-01-{day}T00:00:00Z")
        muse.remember("Thanks, that works", thread="chat")
    muse.remember("Tea is at five", sources=citing(muse.remember("Tea is at five")))
    ids = [muse.remember(f"Rent is {rent} a month")["id"] for rent in (900, 950)]
    assert overlaps(muse) == [("Rent is 900 a month", "Rent is 950 a month", "changed")]
    assert overlaps(muse, exclude=[ids]) == []
    assert all(one in ada.text("memory", "duplicates") for one in ids)
    assert "chat  (2 records)" in ada.text("memory", "threads")


def test_only_a_current_record_is_superseded_and_a_retry_does_it_once(muse):
    old, kept = muse.remember("Lyon"), muse.remember("Porto")
    derived, path = muse.remember(sources=citing(kept)), f"{RECORDS}/{old['id']}/supersede"
    by = {"id": kept["id"], "revision": 1}
    assert refusal(muse.post(path, {"expected_revision": 2, "by": by})) == (409, "revision_conflict")
    for wrong in ({}, {"by": by, "record": note()}, {"by": {"id": old["id"], "revision": 1}}):
        assert refusal(muse.post(path, {"expected_revision": 1} | wrong)) == (400, "invalid_request")
    assert ok(muse.post(path, {"expected_revision": 1, "by": by}))["supersedes"] == [old["id"]]
    assert ok(muse.read(old))["superseded_at"] and ok(muse.read(derived))["state"] == "active"
    assert refusal(muse.post(path, {"expected_revision": 1, "record": note("Nice")})) == (409, "already_superseded")

    path, asked = f"{RECORDS}/{kept['id']}/supersede", {"expected_revision": 2, "record": note("Nice")}
    first, again = (ok(muse.post(path, asked, key="once")) for _ in range(2))
    assert first == again and len(muse.find("Nice")) == 1
    ok(muse.forget(first))
    assert muse.post(path, asked, key="once").is_error and not muse.find("Nice")


def test_threads_are_listed_by_their_last_turn_and_one_is_read_from_its_first(muse):
    for thread, text, day in (("a", "one", 1), ("b", "other", 2), ("a", "two " * 300, 3)):
        muse.remember(text, thread=thread, occurred_at=f"2025-01-0{day}T00:00:00Z")
    muse.remember("no thread")

    def pages(path, **asked):
        while asked.setdefault("cursor", "") is not None:
            page = ok(muse.post(f"{MEMORY}/{path}", asked | {"limit": 1}))
            yield from page["items"]
            asked["cursor"] = page["next_cursor"]

    listed = [(one["thread"], one["records"], one["at"][:10], one["excerpt"]) for one in pages("threads")]
    assert listed == [("a", 2, "2025-01-03", "one"), ("b", 1, "2025-01-02", "other")]
    turns = pages("browse", thread="a", oldest_first=True, excerpt_bytes=2000)
    assert [one["excerpt"].split() for one in turns] == [["one"], ["two"] * 300]


@pytest.mark.parametrize("status", ["completed", "abandoned"])
def test_a_pinned_intention_leaves_both_briefs_once_it_is_over(muse, status):
    record = muse.remember("Repot the fern", kind="intention", pinned=True)

    def in_briefs():
        briefs = muse.post(f"{MEMORY}/context", {}), muse.get("/v1/me/brief?include=continuity")
        return ["fern" in brief.text for brief in briefs]

    assert in_briefs() == [True, True]
    ok(muse.send("PATCH", f"{RECORDS}/{record['id']}", {"expected_revision": 1, "status": status}))
    assert in_briefs() == [False, False]
