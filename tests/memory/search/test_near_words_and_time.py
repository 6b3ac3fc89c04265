"""What search finds with no model: near words, periods and open tasks."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from appliance.memory.search.vocabulary import BATCH_LENGTH
from tests.harness import ok, refusal

SEARCH = "/v1/me/memory/search"


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("MariaDB", "maria"),
        ("parseInvoiceHeaderV2", "parseInvoice"),
        ("parseInvoiceHeaderV2", "header"),
        ("Grafana", "grafanna"),
        ("Häuser", "Haus"),
        ("Müller", "Mueller"),
        ("Киеве", "Киев"),
    ],
)
def test_a_near_word_is_found_below_the_exact_one_and_goes_with_its_record(muse, stored, asked):
    muse.remember("something else entirely")
    near = muse.remember(f"a note on {stored}")
    assert muse.find(asked) == [near["id"]]
    exact = muse.remember(f"{asked} " + "and a great many other words " * 30)
    assert muse.find(asked) == [exact["id"], near["id"]]
    ok(muse.forget(near))
    assert muse.find(asked) == [exact["id"]]


def test_near_words_come_from_every_batch_of_a_large_vocabulary(muse):
    words = ["Grafana", "MariaDB", "kubernetes"]
    records = []
    for word in words:
        records.append(muse.remember(word))
        for number in range(BATCH_LENGTH // 30_000 + 1):
            muse.remember(" ".join(f"{len(records)}{number:02}{filler:027}" for filler in range(1_000)))
    assert [muse.find(word[:5]) for word in words] == [[record["id"]] for record in records]


def test_a_number_is_not_the_beginning_of_a_longer_number(muse):
    room, commit = muse.remember("room120 is free"), muse.remember("deployed 4f6ef56")
    assert (muse.find("room12"), muse.find("room"), muse.find("4f6")) == ([], [room["id"]], [commit["id"]])


def test_one_muses_words_are_not_near_words_for_another(server, muse):
    server.join().remember("Grafana")
    muse.remember("something else")
    assert muse.find("grafanna") == []


def test_a_hit_has_its_date_subject_and_status(muse):
    record = muse.remember("file the taxes", kind="intention", subject="Taxes", occurred_at="2024-05-03T07:00:00+08:00")
    (hit,) = ok(muse.post(SEARCH, {"query": "taxes"}))["items"]
    assert (hit["at"], hit["subject"], hit["status"]) == (record["occurred_at"], "Taxes", "active")


def test_a_date_is_read_in_the_callers_time_zone(muse):
    third, _fourth = (muse.remember("breakfast", occurred_at=f"2024-05-0{day}T07:00:00+08:00") for day in (3, 4))
    assert muse.find("breakfast on 3 May 2024", timezone="Asia/Singapore")[0] == third["id"]
    assert muse.find("3 May 2024", timezone="Asia/Singapore") == [third["id"]]


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "America/Los_Angeles"])
def test_a_question_about_a_period_lists_that_period(muse, zone):
    today = datetime.now(ZoneInfo(zone)).date()
    monday = today - timedelta(today.weekday())
    days = {}
    for day in (today - timedelta(back) for back in range(16)):
        moments = (datetime.combine(day, at, ZoneInfo(zone)) for at in (time(23, 59), time(0, 0)))
        days[day] = [muse.remember("routine", occurred_at=moment.isoformat())["id"] for moment in moments]
    last_week = [one for back in range(1, 8) for one in days[monday - timedelta(back)]]
    found = [muse.find(text, timezone=zone, limit=24) for text in ("What did I do yesterday?", "last week")]
    assert found == [days[today - timedelta(1)], last_week] or today != datetime.now(ZoneInfo(zone)).date()


def test_a_question_about_open_tasks_lists_the_active_intentions(muse):
    active = muse.remember("buy tiles", kind="intention")
    done = muse.remember("buy tyres", kind="intention", status="completed")
    muse.remember("the shop is still open")
    assert muse.find("What is still open?") == [active["id"]]
    assert muse.find("buy", status="completed") == [done["id"]]


def test_a_thread_and_ids_to_leave_out_narrow_a_search(muse):
    first, second, third = (muse.remember("kettle", thread=thread)["id"] for thread in ("a", "a", "b"))
    assert muse.find("kettle", thread="B") == [third]
    assert muse.find("kettle", exclude=[second, third, "mem_unknown"]) == [first]


@pytest.mark.parametrize("route", ["search", "context"])
@pytest.mark.parametrize("name", ["Mars/Olympus", "../../etc/passwd", "", "Asia"])
def test_an_unknown_time_zone_is_named(muse, route, name):
    answer = muse.post(f"/v1/me/memory/{route}", {"timezone": name} | ({"query": "x"} if route == "search" else {}))
    assert (refusal(answer), answer.json()["error"]["details"]["field"]) == ((400, "invalid_request"), "timezone")
