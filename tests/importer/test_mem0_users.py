"""Each of Mem0's users gets a collection, which is a namespace of LangGraph's store."""

from appliance.client.adapters.langgraph_store import MuseStore
from appliance.importer.notes import old_key_of
from tests.importer.owners import SYNC, counts


def export(**texts):
    """Each memory's id begins with its user's initial."""
    users = {"o": "odile", "t": "tomas.v"}
    return {"mem0.json": [{"id": key, "memory": text, "userId": users[key[0]]} for key, text in texts.items()]}


def test_each_users_memories_are_in_its_namespace_and_are_followed_there(owner):
    owner.load(export(o1="Is vegetarian", o2="Secret", o3="Swims", t1="Eats steak"))
    with owner.agent.muse as muse:
        assert [item.value["text"] for item in MuseStore(muse).search(("tomas_v", "memories"))] == ["Eats steak"]
    owner.forget("Secret")
    assert counts(owner.load({})) == {"already_present": 3, "forgotten": 1}
    owner.load(export(o1="Is vegan", o2="Secret", o3="Swims"), *SYNC)
    assert owner.current("collection") == [("Is vegan", "odile.memories"), ("Swims", "odile.memories")]
    assert (owner.history(), owner.trash()) == (["Is vegetarian"], ["Eats steak"])
    assert counts(owner.load({}, "--collection", "all")) == {"written": 2, "forgotten": 1}


def test_a_memory_that_0_2_0_put_in_general_is_not_doubled(owner):
    with owner.agent.muse as muse:
        body = {"kind": "claim", "assertion": "observed_fact", "payload": {"text": "Swims"}}
        item = {"key": old_key_of(["mem0", None, "o1", "Swims"]), "record": body}
        muse.call("POST", "/v1/me/memory/batch", {"items": [item]})
    assert owner.load(export(o1="Swims"))["written"] == 0
    assert owner.current("collection") == [("Swims", "general")]
