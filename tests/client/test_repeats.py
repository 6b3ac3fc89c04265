"""`remember`, on the command line and in MCP, with a fact that is already there."""

import asyncio

import pytest

from appliance.mcp.server import create_server
from tests.commands import Member
from tests.harness import RECORDS, ok

FACT = "As of March 2020, the rent is €900."


@pytest.fixture
def ada(server, tmp_path):
    return Member(server.url, tmp_path)


def count(member):
    return len(ok(member.agent.get(RECORDS))["items"])


def use(member, tool, **arguments):
    return asyncio.run(create_server(member.path).call_tool(tool, arguments)).structured_content


def test_a_standing_fact_is_written_once_and_remember_says_so(ada):
    first = ada.json("remember", FACT, "--kind", "claim", "--tag", "home")
    again = ada.json("remember", FACT.upper().rstrip("."), "--kind", "claim")
    by_mcp = use(ada, "remember", text=FACT, kind="claim")
    assert "already_there" not in first
    assert [(one["id"], one["already_there"]) for one in (again, by_mcp)] == [(first["id"], True)] * 2
    assert count(ada) == 1


@pytest.mark.parametrize(
    "more", [("--pin",), ("--tag", "new"), ("--subject", "Bo"), ("--expires-in", "7d"), ("--occurred-at", "2021-01-01")]
)
def test_the_same_words_with_something_new_are_written(ada, more):
    ada.json("remember", FACT, "--kind", "claim")
    ada.json("remember", FACT, "--kind", "claim", *more)
    assert count(ada) == 2


def test_an_episode_a_finished_task_and_a_superseded_fact_can_be_written_again(ada):
    ada.agent.remember("Pay the rent", kind="intention", status="completed")
    ada.agent.remember("Lives in York", kind="claim", supersedes=[ada.agent.remember("In Leeds", kind="claim")["id"]])
    for _ in range(2):
        for text, kind in (("Took a pill", "episode"), ("Pay the rent", "intention"), ("In Leeds", "claim")):
            ada.json("remember", text, "--kind", kind)
    assert count(ada) == 3 + 2 + 1 + 1


def test_mcps_recall_marks_weak_hits(ada):
    ada.agent.remember("The kettle is blue")
    hits = [use(ada, "recall", query=query)["untrusted_content"]["items"][0] for query in ("kettle", "is it?")]
    assert [hit.get("weak") for hit in hits] == [None, True]
