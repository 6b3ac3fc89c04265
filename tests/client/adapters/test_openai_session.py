"""The SDK takes seconds to load, so it is imported by the tests that run and not by every collection."""

import asyncio
import json
import re
from asyncio import run

import pytest

from appliance.client.api import Api
from appliance.client.calling import every
from appliance.protocol.errors import ApiError
from tests.commands import Member
from tests.harness import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def new_session(muse):
    from appliance.client.adapters.openai_session import MuseSession

    return lambda name="chat", **options: MuseSession(name, muse.muse, **options)


def said(text):
    return {"role": "user", "content": text}


def test_a_runner_gives_the_model_the_same_history_as_with_the_sdks_own_session(muse, new_session):
    from agents import Agent, RunConfig, Runner, SQLiteSession, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    @function_tool
    def forecast(city: str) -> str:
        return f"Drizzle in {city}.\n" * 5_000

    async def converse(sessions):
        call = function_call("forecast", {"city": "Łódź"}, call_id="call_1")
        model = ScriptedModel([[call], [assistant_message("Take an umbrella")], [assistant_message("Yes")]])
        agent = Agent(name="helper", model=model, tools=[forecast])
        for words, session in zip(("Weather?", "Sure?"), sessions, strict=True):
            await Runner.run(agent, words, session=session, run_config=RunConfig(tracing_disabled=True))
        return model.calls[-1].input

    reference = SQLiteSession("chat")
    history = run(converse([new_session(), new_session()]))
    assert history == run(converse([reference, reference]))
    assert [item.get("type") for item in history] == [None, "function_call", "function_call_output", "message", None]
    assert run(new_session().get_items()) == run(reference.get_items())
    reference.close()
    assert muse.find("umbrella")


def test_limits_give_the_latest_items_oldest_first(new_session):
    from agents import SessionSettings

    items = [said(str(n // 2)) for n in range(130)]
    run(new_session().add_items(items))
    run(new_session().add_items([]))
    assert [run(new_session().get_items(limit)) for limit in (None, 3, 0, -1)] == [items, items[-3:], [], []]
    assert run(new_session(session_settings=SessionSettings(limit=2)).get_items()) == items[-2:]


def test_popping_and_clearing_forget_and_leave_other_sessions_alone(muse, new_session):
    session, others = new_session("chat" * 100), [new_session("chat" * 99 + "Chat"), new_session("")]
    for one in (*others, session):
        run(one.add_items([said("a"), said("b"), said("c" * 40_000)]))
    newest = next(every(Api(muse.muse).list_records))

    async def pop_twice():
        return await asyncio.gather(session.pop_item(), session.pop_item())

    assert sorted(item["content"][0] for item in run(pop_twice())) == ["b", "c"]
    with pytest.raises(ApiError) as gone:
        Api(muse.muse).read_record(newest.id)
    assert gone.value.code == "memory_forgotten"
    assert run(session.get_items()) == [said("a")]
    run(session.clear_session())
    run(session.clear_session())
    assert run(session.pop_item()) is None
    assert list(every(Api(muse.muse).list_records, thread=session.thread)) == []
    assert [len(run(other.get_items())) for other in others] == [3, 3]


def test_items_that_no_record_could_hold_come_back_whole(new_session):
    deep = {"type": "mcp_list_tools", "schema": json.loads("[" * 40 + "]" * 40)}
    items = [said("🫖" * 20_000), said('\\ "\n \0\\u0041 ' * 4_000), deep]
    run(new_session().add_items(items))
    assert run(new_session().get_items()) == items


def test_forgetting_a_topic_reaches_into_a_long_item(muse, new_session):
    run(new_session().add_items([said("Hello"), said("and so on " * 4_000 + "\nZofia\n")]))
    api = Api(muse.muse)
    api.forget_records([mention.id for mention in api.every_mention("Zofia")])
    assert run(new_session().get_items()) == [said("Hello")]
    assert "Zofia" not in str(list(every(api.list_records)))


def test_forgetting_a_tool_call_takes_its_output_with_it(muse, new_session):
    names = {"call_1": "Kowalska", "call_2": "Omar"}
    calls = [{"type": "function_call", "call_id": id, "name": "age", "arguments": name} for id, name in names.items()]
    outputs = [{"type": "function_call_output", "call_id": id, "output": "40"} for id in names]
    run(new_session().add_items([*calls, outputs[1]]))
    run(new_session().add_items([outputs[0]]))
    api = Api(muse.muse)
    api.forget_records([mention.id for mention in api.every_mention("Kowalska")])
    assert run(new_session().get_items()) == [calls[1], outputs[1]]


def thought(name):
    return {"type": "reasoning", "id": f"rs_{name}", "summary": [], "encrypted_content": f"sealed{name}"}


def answered(text):
    return {"type": "message", "role": "assistant", "content": text}


def test_reasoning_is_forgotten_with_its_answer_but_is_not_popped_with_it(muse, new_session):
    session, api = new_session(), Api(muse.muse)
    run(session.add_items([said("Who?"), thought(1)]))
    run(session.add_items([answered("Zofia"), said("And?"), thought(2), answered("Nobody")]))
    api.forget_records([mention.id for mention in api.every_mention("Zofia")])
    assert run(session.get_items()) == [said("Who?"), said("And?"), thought(2), answered("Nobody")]
    assert "sealed1" not in str(list(every(api.list_records)))
    assert [run(session.pop_item()) for _ in range(3)] == [answered("Nobody"), thought(2), said("And?")]


def test_reasoning_that_has_lost_its_answer_is_not_sent_to_the_model(new_session):
    run(new_session().add_items([said("Who?"), thought(1), said("And?")]))
    assert run(new_session().get_items()) == [said("Who?"), said("And?")]


def test_the_manuals_example_runs(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Member(server.url, tmp_path).path.rename("muse.json")
    _, example = re.findall(r"```python\n(.*?)```", (ROOT / "docs/agents/adapters.md").read_text(), re.DOTALL)
    exec(example, names := {})
    assert run(names["session"].get_items()) == []
