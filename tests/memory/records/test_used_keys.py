from appliance.client import handoff
from tests.commands import Member
from tests.harness import ok, refusal

USED_KEYS = "/v1/me/memory/used-keys"


def test_a_muse_learns_what_became_of_its_own_keys_even_after_a_handoff(server, live, tmp_path):
    member = Member(server.url, tmp_path)
    agent = member.agent
    old, gone = (agent.remember(key, key=key) for key in ("old", "gone"))
    new = agent.remember("new", key="new", supersedes=[old["id"]])
    ok(agent.forget(gone))
    body = {"keys": ["old", "unused", "gone", "new", "old"]}
    plain = {"superseded": False, "revision": 1, "trashed": False, "trash_reason": None, "lapsed": False}
    expected = [
        plain | {"key": "old", "id": old["id"], "superseded": True},
        plain | {"key": "gone", "id": None, "revision": None},
        plain | {"key": "new", "id": new["id"]},
    ]
    assert ok(agent.post(USED_KEYS, body))["items"] == expected
    assert ok(server.join().post(USED_KEYS, body))["items"] == []
    assert refusal(agent.post(USED_KEYS, {"keys": ["k"] * 1001})) == (400, "invalid_request")

    handoff.hand_off(member.path, live.url, approve=lambda _: None)
    assert ok(member.agent.post(USED_KEYS, body))["items"] == expected
