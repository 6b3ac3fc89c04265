"""The catalogue that a server keeps between searches, and searches that race with changes."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from appliance.client.joining import EVERY_SCOPE
from appliance.memory.search.cache import MAX_CHANGES
from appliance.memory.search.routes import SMALL_QUERY
from tests.benchmarks.recall import write_all
from tests.harness import citing, eventually, note, ok, refusal

SEARCH = "/v1/me/memory/search"
WORDS = ["heron", "pond", "reeds", "Ana", "yesterday", "tea", "why?"]


def answers(muse):
    queries = [*WORDS, "When did Ana see the heron?", "tea on 2 May 2023"]
    return [ok(muse.post(SEARCH, {"query": query, "limit": 24})) for query in queries]


def test_a_catalogue_that_followed_every_change_answers_as_a_fresh_one_does(own):
    dice, muse, live = random.Random(3), own.join(), []

    def content():
        return {
            "text": " ".join(dice.choices(WORDS, k=dice.choice([1, 2, 3, 40]))),
            "thread": dice.choice(["a", "b", "c", None]),
            "subject": dice.choice(["Ana", "Bo", None]),
            "occurred_at": f"2023-05-{dice.randint(1, 28):02}T12:00:00Z",
        }

    for _ in range(200):
        step = dice.random() if live else 0
        chosen = live and dice.choice(live)
        if step < 0.55:
            cites = live and dice.random() < 0.3 and ok(muse.read(chosen))["state"] == "active"
            live.append(muse.remember(**content(), sources=citing(chosen) if cites else []))
        elif step < 0.9:
            live[live.index(chosen)] = muse.correct(chosen, **content())
        else:
            gone = ok(muse.forget(chosen))["forgotten"]
            live = [record for record in live if record["id"] not in gone]
        if dice.random() < 0.6:
            muse.find("heron")
    followed = answers(muse)
    assert all(answer["items"] for answer in followed)
    own.restart()
    assert answers(muse) == followed


def test_a_search_follows_more_changes_than_it_would_replay(muse):
    source = muse.remember("heron")
    assert muse.find("heron") == [source["id"]]
    write_all(muse, [note(f"heron {number}", sources=citing(source)) for number in range(MAX_CHANGES + 1)])
    assert len(muse.find("heron")) == 8
    muse.correct(source, "heron again")
    assert muse.find("heron") == [source["id"]]
    ok(muse.post("/v1/me/memory/forget-everything", {"confirm": muse.handle}))
    assert muse.find("heron") == []
    assert [muse.remember("heron")["id"]] == muse.find("heron")


# Runs the real server, but holds a search for "pause" in its thread, after it has read, until a file appears.
PAUSING = """
import pathlib, runpy, time
from appliance.memory.search import finding

def find(db, muse_id, asked, *rest, find=finding.find):
    found = find(db, muse_id, asked, *rest)
    if asked.text.startswith("pause"):
        pathlib.Path("paused").write_text(str(len(found.records)))
        while not pathlib.Path("resume").exists():
            time.sleep(0.01)
    return found

finding.find = find
runpy.run_module("appliance", run_name="__main__")
"""


@pytest.fixture
def during_search(new_appliance):
    """A muse, its one record, and a function that makes a change in the middle of a search for that record."""
    appliance = new_appliance("--hosted-memory")
    appliance.program = [sys.executable, "-c", PAUSING]
    muse = appliance.start().join()
    paused = appliance.folder / "paused"

    def race(change):
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(muse.post, SEARCH, {"query": "pause heron".ljust(SMALL_QUERY + 1)})
            try:
                assert eventually(lambda: paused.exists() and paused.read_text()) == "1"
                change()
            finally:
                (appliance.folder / "resume").touch()
            return answer.result()

    return muse, muse.remember("heron"), race


def test_a_key_replaced_during_a_search_gets_nothing(during_search):
    muse, _, race = during_search
    assert refusal(race(lambda: muse.with_scopes(*EVERY_SCOPE))) == (401, "unknown_key")


def test_a_record_forgotten_during_a_search_is_not_served(during_search):
    muse, record, race = during_search
    assert ok(race(lambda: ok(muse.forget(record))))["items"] == []


def test_a_revision_replaced_during_a_search_is_not_served(during_search):
    muse, record, race = during_search
    assert ok(race(lambda: muse.correct(record, "egret")))["items"] == []
