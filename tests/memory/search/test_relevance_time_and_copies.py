"""Which hits bear on a query, which of them hold now or held then, and that one fact takes one line."""

from datetime import UTC, datetime

import pytest

from appliance.protocol.errors import BadUsage
from tests.benchmarks.recall import write_all
from tests.benchmarks.relevance import measure
from tests.commands import Member
from tests.harness import note, ok, refusal

SEARCH, CONTEXT = "/v1/me/memory/search", "/v1/me/memory/context"
YEAR = datetime.now(UTC).year - 1


def hits(muse, query, **options):
    return ok(muse.post(SEARCH, {"query": query, **options}))["items"]


def price(muse, text, month, **fields):
    return muse.remember(text, kind="claim", occurred_at=f"{YEAR}-{month:02}-10T12:00:00Z", **fields)["id"]


def test_a_word_in_common_by_chance_is_a_weak_hit(muse):
    kettle = muse.remember("The kettle is blue")["id"]
    chance = "Why do distant galaxies, quasars and nebulae look blue through a telescope's infrared filter?"
    assert [[hit["relevant"] for hit in hits(muse, query)] for query in ("kettle colour", "is it?")] == [
        [True],
        [False],
    ]
    assert muse.find("kettle colour", relevant_only=True) == [kettle]
    write_all(muse, [note(f"padding {number} " * 50) for number in range(100)])
    assert (muse.find(chance), muse.find(chance, relevant_only=True)) == ([kettle], [])


def test_words_alone_are_silent_on_nine_in_ten_prompts_and_keep_nine_in_ten_answers(muse):
    results = measure(muse)
    silent = [results[f"silent on {kind}"] for kind in ("small talk", "unrelated")]
    for right, count in (map(sum, zip(*silent, strict=True)), results["answers kept"]):
        assert right >= 0.9 * count, results


@pytest.mark.parametrize("query", ["What is the current price?", "What is the price now?", "latest price"])
def test_asked_for_the_current_fact_the_newest_that_answers_is_first(muse, query):
    april = price(muse, "After the review of plans, we raised the monthly price to €79.", 4)
    february = price(muse, "The current price is €49, as of now.", 2)
    price(muse, "The office moved to Leeds.", 6)
    planned = muse.remember("The price is €99.", occurred_at=f"{YEAR + 3}-01-01T00:00:00Z")["id"]
    assert muse.find(query) == [april, february, planned]


def test_as_of_gives_what_was_current_then(muse):
    february = price(muse, "The price is €49.", 2)
    april = price(muse, "The price is €79.", 4, supersedes=[february])
    for when in (f"March {YEAR}", f"15 March {YEAR}", f"{YEAR}-03-15", f"the end of February {YEAR}"):
        assert muse.find(f"What was the price as of {when}?") == [february], when
    assert muse.find(f"As of May {YEAR}, what was the price?") == muse.find("price as of today") == [april]
    by_month = [muse.find("price", as_of=f"{YEAR}-{month:02}-01T00:00:00Z") for month in (2, 3, 5)]
    assert by_month == [[], [february], [april]]
    brief = ok(muse.post(CONTEXT, {"focus": f"price as of March {YEAR}"}))["text"]
    assert f"{february} [claim, superseded] The price is €49." in brief
    ok(muse.forget({"id": april}))
    assert (muse.find("price"), muse.find(f"price as of March {YEAR}")) == ([], [february])


def test_as_of_a_month_means_the_latest_one_that_has_begun(muse):
    now = datetime.now(UTC)
    old = muse.remember("The price is €49.", occurred_at=f"{now.year - 2}-01-01T00:00:00Z")["id"]
    new = muse.remember("The price is €79.", supersedes=[old])["id"]
    next_month = datetime(2000, now.month % 12 + 1, 1, tzinfo=UTC)
    assert [muse.find(f"price as of {month:%B}") for month in (now, next_month)] == [[new], [old]]


def test_an_as_of_that_is_no_time_is_named(muse, server, tmp_path):
    answer = muse.post(SEARCH, {"query": "price", "as_of": "soon"})
    assert (refusal(answer), answer.json()["error"]["details"]["field"]) == ((400, "invalid_request"), "as_of")
    with pytest.raises(BadUsage, match="'soon' is not a date"):
        Member(server.url, tmp_path).text("recall", "price", "--as-of", "soon")


def test_recall_takes_as_of_and_relevant(server, tmp_path):
    ada = Member(server.url, tmp_path)
    price(ada.agent, "The price is €79.", 4, supersedes=[price(ada.agent, "The price is €49.", 2)])
    (line,) = ada.text("recall", "price", "--as-of", f"{YEAR}-03-01").splitlines()
    assert "(superseded)" in line and "€49" in line
    assert "€79" in ada.text("recall", "is it?")
    assert ada.text("recall", "is it?", "--relevant").strip() == "Nothing matches."


@pytest.mark.parametrize("kind", ["claim", "episode"])
def test_copies_of_a_fact_take_one_line(muse, kind):
    other = muse.remember("Ana is allergic to cats.", kind=kind)["id"]
    texts = ["Ana is allergic to peanuts.", "ana is  allergic to peanuts"] * 50
    copies = write_all(muse, [note(text, kind=kind) for text in texts])
    assert [(hit["id"], hit["copies"]) for hit in hits(muse, "allergic")] == [(copies[-1], 99), (other, 0)]
    assert muse.find("peanuts", include_copies=True) == copies[:-9:-1]
    for body in ({}, {"focus": "peanuts"}):
        assert ok(muse.post(CONTEXT, body))["ids"] == [copies[-1], other]
    continuity = ok(muse.get("/v1/me/brief?include=continuity"))["continuity"]
    assert [item["id"] for item in continuity[f"{kind}s"]] == [copies[-1], other]


def test_the_same_words_about_another_subject_time_or_number_are_no_copy(muse):
    records = [
        *(muse.remember("Took 5 mg", subject=subject) for subject in ("Ana", "Bo")),
        *(muse.remember("Took 5 mg", occurred_at=f"2024-05-01T{hour}:00:00Z") for hour in (10, 20)),
        *(muse.remember(payload={"text": "Took", "mg": mg}) for mg in (5, -5)),
    ]
    expected = {record["id"] for record in records}
    assert set(muse.find("took")) == set(ok(muse.post(CONTEXT, {}))["ids"]) == expected


def test_the_day_of_an_import_is_not_when_its_notes_happened(muse):
    today = muse.remember("Fixed the login page")
    (imported,) = write_all(muse, [note("Dropped support for Python 2.6", undated=True)])
    muse.correct({"id": imported, "revision": 1}, "Dropped support for Python 2.7")
    assert muse.find("What did we do today?") == [today["id"]]
    assert muse.find("python support") == [imported]
    assert ok(muse.post(CONTEXT, {}))["ids"] == [today["id"], imported]
