"""`appliance muse trash`, and what `forget` asks and says when it takes more than was named."""

import os
import pty
import subprocess

import pytest

from appliance.protocol.errors import BadUsage
from tests.commands import Member
from tests.harness import RECORDS, citing, ok, refusal
from tests.mcp.test_tools import use
from tests.memory.trash.test_trash import FORGOTTEN, ids, reasons, trash


@pytest.fixture
def ada(server, tmp_path):
    return Member(server.url, tmp_path)


def held(member):
    return {record["id"] for record in member.agent.muse.pages(RECORDS)}


def at_a_terminal(server, member, *args, answer):
    ours, theirs = pty.openpty()
    os.write(ours, answer.encode())
    command = [*server.program, "muse", *args, "--identity", member.path]
    try:
        return subprocess.run(command, stdin=theirs, capture_output=True, text=True, env=server.env, timeout=60)
    finally:
        os.close(ours)
        os.close(theirs)


def test_the_owner_brings_back_all_that_one_call_of_a_misled_model_removed(ada):
    muse = ada.agent
    older = muse.remember("an older fact")
    records = [muse.remember(supersedes=ids(older)), *(muse.remember(f"fact {n}") for n in range(199))]
    answer = use(ada, "forget", id=records[0]["id"], more_ids=ids(*records[1:]))
    assert (len(answer["trashed"]), answer["history"], held(ada)) == (201, ids(older), set())
    assert f"The trash has 201 records. The first goes for good on {answer['forgets_at'][:7]}" in ada.text("brief")
    assert ada.text("trash", "list").count("a program removed it") == 201
    assert ada.json("trash", "restore", records[0]["id"])["restored"] == ids(older, records[0])
    assert ada.text("trash", "restore", "--all").startswith("Restored 199 records")
    assert (held(ada), ada.text("trash", "list")) == (set(ids(older, *records)), "The trash is empty.\n")


def test_emptying_asks_first(ada):
    kept, unwanted = ada.agent.remember(), ada.agent.remember()
    trash(ada.agent, unwanted)
    with pytest.raises(BadUsage, match="Not confirmed"):
        ada.run("trash", "empty", input="")
    assert ada.json("trash", "empty", "--yes")["forgotten"] == ids(unwanted)
    assert (refusal(ada.agent.read(unwanted)), held(ada)) == (FORGOTTEN, {kept["id"]})


def test_at_a_terminal_a_forget_that_takes_more_than_was_named_lists_it_and_asks(server, ada):
    muse = ada.agent
    alone, source = muse.remember(), muse.remember("the door code")
    muse.remember("I can open the door", sources=citing(source))
    refused = at_a_terminal(server, ada, "forget", source["id"], answer="n\n")
    assert refused.returncode == 2 and "I can open the door" in refused.stderr and len(held(ada)) == 3
    assert at_a_terminal(server, ada, "forget", alone["id"], answer="").returncode == 0
    assert at_a_terminal(server, ada, "forget", source["id"], answer="y\n").returncode == 0
    assert held(ada) == set()


def test_the_history_of_a_forgotten_record_goes_to_the_trash_and_the_command_says_so(ada):
    muse = ada.agent
    older = muse.remember("the code is 4417")
    derived = muse.remember("it opens", sources=citing(older))
    newer = muse.remember("the code is 9021", supersedes=ids(older), sources=citing(older))
    assert ada.json("forget", newer["id"], "--dry-run")["trashed"] == ids(older, derived)
    assert len(held(ada)) == 3
    said = ada.text("forget", newer["id"])
    assert "Sent their history to the trash" in said and older["id"] in said
    assert reasons(muse) == {older["id"]: "history", derived["id"]: "derived"}


def test_a_forget_by_topic_reaches_the_trash_and_says_what_it_left(ada):
    muse = ada.agent
    named, trashed, common = (muse.remember(text) for text in ("Will called", "ask Will", "the plumber will come"))
    trash(muse, trashed)
    done = ada.run("forget", "--about", "Will", "--yes")
    assert "Forgot 2 records" in done.stdout and "Left 1 near record" in done.stdout and "plumber" in done.stderr
    assert [refusal(muse.read(record)) for record in (named, trashed)] == [FORGOTTEN] * 2
    ok(muse.read(common))
