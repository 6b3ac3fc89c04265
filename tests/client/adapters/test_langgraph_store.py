import asyncio
import random
import re
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

import pytest
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from appliance.client.adapters.langgraph_store import MuseStore
from appliance.client.api import Api
from appliance.client.calling import every
from appliance.client.muse import Muse
from appliance.protocol.errors import ApiError
from appliance.protocol.keys import MEMORY_SCOPES, SecretKey
from tests.commands import Member
from tests.harness import ROOT

ANA = ("users", "ana")


@pytest.fixture
def store(muse):
    return MuseStore(muse.muse)


def keys(items):
    return [item.key for item in items]


def test_a_graph_remembers_between_runs(muse):
    from langgraph.config import get_store  # Here, because it is slow to load.
    from langgraph.graph import START, StateGraph
    from langsmith import tracing_context

    class State(TypedDict):
        said: str
        known: list[str]

    async def listen(state):
        known = await get_store().asearch(ANA, query=state["said"])
        await get_store().aput(ANA, state["said"], {"text": state["said"]})
        return {"known": [item.value["text"] for item in known]}

    def run(said):
        graph = StateGraph(State).add_node(listen).add_edge(START, "listen").compile(store=MuseStore(muse.muse))
        with tracing_context(enabled=False):
            return asyncio.run(graph.ainvoke({"said": said}))["known"]

    assert (run("I avoid shellfish"), run("I cycle to work")) == ([], ["I avoid shellfish"])
    assert run("Is shellfish safe?") == ["I avoid shellfish", "I cycle to work"]


def test_it_answers_as_langgraphs_own_store_does(store):
    deep = tuple("abcdefghij")
    namespaces = [ANA, ("users", "Ana"), ("users", "anabel"), ("users",), ("é &?/", "ana"), ("x" * 300, "a"), deep]
    names = ["k", "K", "a/b", "", " \0", "y" * 300 + "1", "y" * 300 + "2"]
    filters = [None, {"n": 1}, {"n": {"$gte": 1, "$ne": 2}}, {"in": {"list": [0, None]}}, {"absent": "x"}]
    chance, reference = random.Random(1), InMemoryStore()

    def operation():
        namespace, key, number = chance.choice(namespaces), chance.choice(names), chance.randrange(3)
        value = {"n": number, "in": {"list": [number, None]}}
        query = chance.choice([None, None, "no word in common", "users"])
        search = SearchOp(namespace[: chance.randrange(11)], chance.choice(filters), limit=100, query=query)
        put, get = PutOp(namespace, key, value), GetOp(namespace, key)
        return chance.choice([put, put, put, PutOp(namespace, key, None), get, search])

    def plain(result):
        if isinstance(result, list):
            return sorted(map(plain, result))
        return result and (result.namespace, result.key, result.value)

    for _ in range(40):
        batch = [operation() for _ in range(4)]
        assert list(map(plain, store.batch(batch))) == list(map(plain, reference.batch(batch))), batch
    assert plain(store.search((), limit=100)) == plain(reference.search((), limit=100))

    filled = InMemoryStore()  # The reference also lists namespaces that are empty.
    filled.batch([PutOp(item.namespace, item.key, item.value) for item in reference.search((), limit=100)])
    rules = [MatchCondition("prefix", ("users", "*")), MatchCondition("suffix", ("ana",))]
    listings = [ListNamespacesOp(tuple(some)) for some in ([], rules[:1], rules[1:], rules)]
    listings += [ListNamespacesOp(max_depth=1), ListNamespacesOp(limit=2, offset=1)]
    assert store.batch(listings) == filled.batch(listings)


def test_a_delete_forgets_every_value_and_the_key_can_be_used_again(server, muse, store):
    store.put(ANA, "diet", {"text": "No shellfish"})
    first = store.get(ANA, "diet")
    store.put(ANA, "diet", {"text": "No peanuts"})
    store.put(ANA, "diet", {"text": "No peanuts"})
    second = store.get(ANA, "diet")
    assert second.created_at == first.created_at < second.updated_at
    assert [(item.value, item.score) for item in store.search(ANA, query="shellfish")] == [(second.value, 0)]
    (record,) = every(Api(muse.muse).list_records)
    assert record.revision == 2

    store.delete(ANA, "diet")
    store.delete(ANA, "diet")
    with pytest.raises(ApiError) as gone:
        Api(muse.muse).list_revisions(record.id)
    assert gone.value.code == "memory_forgotten"
    assert (store.get(ANA, "diet"), store.list_namespaces()) == (None, [])
    store.put(ANA, "diet", {"text": "No shellfish"})
    assert store.get(ANA, "diet").value == first.value


def test_a_query_is_ranked_filtered_and_paged_within_its_namespace(muse, store):
    store.batch([PutOp(ANA, str(n), {"text": "tea", "n": n}) for n in range(30)])
    store.put(ANA, "best", {"text": "green tea"})
    store.put(ANA, "unindexed", {"text": "green tea"}, index=False)
    store.put(("users", "ANA"), "another's", {"text": "green tea"})
    muse.remember("green tea", tags=["langgraph", "langgraph.users.ana"])

    best, other = store.search(ANA, query="green tea", limit=2)
    assert best.key == "best" and best.score > other.score
    assert keys(store.search(ANA, query="green tea", offset=1, limit=1)) == [other.key]
    assert sorted(keys(store.search(ANA, query="tea", filter={"n": {"$lt": 2}}))) == ["0", "1"]
    assert keys(store.search(ANA, limit=2, offset=1)) == ["best", "29"]
    last = store.search(ANA, query="green tea", limit=100)[-1]
    assert (last.key, last.score) == ("unindexed", None)


def test_a_filter_follows_a_dotted_path(store):
    for key, value in {
        "nested": {"a": {"b": 1}},
        "literal": {"a.b": 1},
        "other": {"a": {"b": 2}},
        "flat": {"a": 1},
    }.items():
        store.put(ANA, key, value)
    assert keys(store.search(ANA, filter={"a.b": 1})) == ["literal", "nested"]


def test_a_key_that_is_limited_to_one_customer_reaches_only_that_ones_items(muse, store):
    store.put((*ANA, "diet"), "k", {"text": "No shellfish"})
    store.put(("users", "bob"), "k", {"text": "No shellfish either"})
    key = SecretKey.generate()
    member = muse.muse.issue_key(key, MEMORY_SCOPES, name="ana", collections={"users.ana": "write"})
    anas = MuseStore(Muse(muse.muse.transport, key, member))
    anas.put(ANA, "pet", {"text": "A cat"})
    assert anas.list_namespaces() == [ANA, (*ANA, "diet")]
    assert keys(anas.search((), query="shellfish")) == ["k", "pet"]
    with pytest.raises(ApiError) as refused:
        anas.put(("users", "bob"), "k", {"text": "Anything"})
    assert refused.value.code == "collection_not_writable"


def test_an_item_from_before_collections_still_reads_and_moves_when_it_is_put(muse, store):
    payload = {"version": 1, "value": {"n": 1}, "namespace": ANA, "key": "k"}
    old = muse.remember(
        payload=payload, subject="users.ana/k", tags=["langgraph", "langgraph.users", "langgraph.users.ana"]
    )
    assert store.get(ANA, "k").value == store.search(ANA)[0].value == {"n": 1}
    store.put(ANA, "k", {"n": 1})
    assert muse.read(old).json()["collection"] == "users.ana"


def test_namespaces_that_differ_by_case_are_forgotten_apart(muse, store):
    for name in ("acme", "Acme"):
        store.put((name,), "k", {"text": name})
    for name in ("acme", "Acme"):
        assert [one.subject for one in Api(muse.muse).every_mention(tags=[f"langgraph.{name}"])] == [f"{name}/k"]


def test_writers_that_race_leave_one_item_and_a_delete_leaves_nothing(muse, store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: MuseStore(muse.muse).put(ANA, "k", {"text": "tea", "n": n}), range(8)))
    item = store.get(ANA, "k")
    assert store.search(ANA) == store.search(ANA, query="tea") == [item]
    store.delete(ANA, "k")
    assert list(every(Api(muse.muse).list_records)) == []


def test_what_cannot_be_stored_is_refused_and_the_old_value_stays(store):
    store.put(ANA, "k", {"n": 1})
    with pytest.raises(ApiError, match="32768"):
        store.put(ANA, "k", {"text": "x" * 40_000})
    with pytest.raises(NotImplementedError, match="TTL"):
        store.batch([PutOp(ANA, "k", None), PutOp(ANA, "other", {}, ttl=1)])
    with pytest.raises(ValueError, match=r"\$in is not a filter operator"):
        store.search(ANA, filter={"n": {"$in": [1]}})
    assert store.get(ANA, "k").value == {"n": 1}


def test_the_manuals_example_runs(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Member(server.url, tmp_path).path.rename("muse.json")
    example, _ = re.findall(r"```python\n(.*?)```", (ROOT / "docs/agents/adapters.md").read_text(), re.DOTALL)
    exec(example, names := {})
    assert keys(names["found"]) == ["diet"]
