import hashlib

import msgspec
import pytest

from appliance.protocol.burns import BurnHead
from appliance.protocol.encoding import unb64
from appliance.protocol.keys import PublicKey
from tests.harness import ok, refusal
from tests.recovery.instances import contents


def test_the_chain_verifies_from_its_published_rule_alone(live):
    muse = live.join()
    receipts = [ok(muse.forget(muse.remember()))["receipt"] for _ in range(3)]
    log, previous = live.burn_log(), "0" * 64
    for seq, line in enumerate(log, 1):
        parts = ["musespace-burn", 1, seq, line["at_ms"], line["kind"], line["reason"], line["subject"], previous]
        assert (line["seq"], line["prev"]) == (seq, previous)
        previous = hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()
        assert line["hash"] == previous
    assert log[1:] == receipts

    head = msgspec.convert(ok(live.http.get("/api/burn-log/head")), BurnHead)
    head.verify(PublicKey(unb64(ok(live.http.get("/api/memory-policy"))["authority"]["public_key"])))
    assert (head.seq, head.hash) == (4, previous)

    first = ok(live.http.get("/api/burn-log?limit=3"))
    rest = ok(live.http.get(f"/api/burn-log?cursor={first['next_cursor']}"))
    assert (first["items"], rest) == (log[:3], {"items": log[3:], "next_cursor": None})


def test_neither_the_log_nor_the_authority_names_a_private_thing(live):
    muse = live.join()
    secret = muse.remember("door code")
    ok(muse.forget(secret))
    ok(muse.master.delete(f"/api/me/keys/{muse.credentials.key_id}"))
    public = live.http.get("/api/burn-log").content + b"".join(contents(live.authority).values())
    for private in (muse.id, muse.handle, secret["id"], muse.credentials.key_id, "door code"):
        assert private.encode() not in public
    assert len({line["subject"] for line in live.burn_log()}) == 3


@pytest.mark.parametrize("query", ["limit=101", "limit=0", "cursor=x", f"cursor={2**70}"])
def test_bad_paging_is_400(server, query):
    assert refusal(server.http.get(f"/api/burn-log?{query}")) == (400, "invalid_request")
