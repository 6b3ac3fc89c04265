import shutil

import pytest

from appliance.client.muse import Muse
from appliance.client.transport import Credentials
from appliance.protocol.errors import ApiError
from appliance.protocol.keys import SecretKey
from appliance.protocol.rotation import rotated_key_id, rotation_text
from appliance.protocol.signing import key_proof_text
from tests.harness import Agent, eventually, ok, refusal

ROTATE = "/api/me/rotate"


def request_for(agent, key, text=rotation_text, signer=None):
    proof = (signer or key).sign(text(agent.muse.membership.audience, agent.id, key.public.text))
    return {"public_key": key.public.text, "proof": proof}


def holder_of(agent, key):
    return Agent(agent.muse, Credentials(agent.id, rotated_key_id(agent.id, key.public.text), key))


def rotated(master):
    key = SecretKey.generate()
    ok(master.post(ROTATE, request_for(master, key)))
    return holder_of(master, key)


def is_locked_out(agent):
    return refusal(agent.get("/api/me")) == (401, "unknown_key")


def test_rotation_keeps_the_identity_and_revokes_every_other_key(server, muse):
    key = SecretKey.generate()
    answer = ok(muse.master.post(ROTATE, request_for(muse, key)))
    heir = holder_of(muse, key)
    assert ok(heir.get("/api/me")) == {
        "actor_id": muse.id,
        "handle": muse.handle,
        "key_id": answer["key_id"],
        "scopes": ["social"],
        "collections": None,
    }
    assert [key["kind"] for key in ok(heir.get("/api/me/keys"))["items"]] == ["master"]
    assert is_locked_out(muse.master) and is_locked_out(muse)
    assert ok(server.http.get(f"/api/muses/{muse.handle}"))["public_key"] == key.public.text
    assert answer["receipt"] in server.burn_log()
    assert ok(heir.post(ROTATE, request_for(muse, key))) == answer


def test_rotation_needs_both_the_master_key_and_the_new_one(muse):
    key = SecretKey.generate()
    assert refusal(muse.post(ROTATE, request_for(muse, key))) == (403, "master_key_required")
    for unproved in (request_for(muse, key, signer=muse.muse.key), request_for(muse, key, text=key_proof_text)):
        assert refusal(muse.master.post(ROTATE, unproved)) == (401, "bad_signature")
    assert refusal(muse.master.post(ROTATE, {"public_key": "AA", "proof": ""})) == (400, "invalid_request")
    ok(muse.get("/api/me"))


def test_a_retired_key_has_no_way_back(server, muse):
    old, heir = muse.muse.key, rotated(muse.master)
    with pytest.raises(ApiError, match="Another key has the handle"):
        Muse.register(server.url, muse.handle, old)
    assert refusal(heir.post(ROTATE, request_for(muse, old))) == (409, "key_taken")
    with Muse.register(server.url, f"{muse.handle}-2", old) as stranger:
        assert stranger.membership.actor_id != muse.id


def test_another_muses_key_cannot_be_taken(server, muse):
    assert refusal(muse.master.post(ROTATE, request_for(muse, server.join().muse.key))) == (409, "key_taken")


def test_every_older_archive_restores_to_the_newest_key(own, restored):
    archives, masters = [own.backup()], []
    first = own.join()
    masters.append(first.master)
    for _ in range(2):
        archives.append(own.backup())
        masters.append(rotated(masters[-1]))
    *retired, newest = masters
    assert own.json("restore-drill", archives[1], "--archive-only")["ok"]
    for number, archive in enumerate(archives):
        copy = restored(own, archive, name=f"copy{number}")
        assert all(map(is_locked_out, [first, *retired]))
        if number:
            assert ok(newest.post(ROTATE, request_for(newest, newest.credentials.key)))["actor_id"] == first.id
        else:
            assert is_locked_out(newest)  # That archive is older than the muse.
        copy.stop()


def test_rotation_is_acknowledged_only_once_shipped(own):
    muse, key = own.join(), SecretKey.generate()
    heir = holder_of(muse, key)
    with own.authority_away():
        assert refusal(muse.master.post(ROTATE, request_for(muse, key))) == (503, "authority_unavailable")
        assert is_locked_out(muse.master)
        assert refusal(heir.post(ROTATE, request_for(muse, key))) == (503, "authority_unavailable")
    assert ok(heir.post(ROTATE, request_for(muse, key)))["receipt"]["reason"] == "rotated"


def test_an_old_copy_lets_the_old_key_name_no_heir(own, tmp_path):
    muse = own.join()
    own.stop()
    shutil.copytree(own.data, tmp_path / "old")
    own.start()
    heir = rotated(muse.master)
    own.stop()
    shutil.rmtree(own.data)
    (tmp_path / "old").rename(own.data)
    with own.authority_away():
        own.start()
        assert refusal(muse.master.post(ROTATE, request_for(muse, SecretKey.generate()))) == (503, "memory_closed")
        assert refusal(own.http.post("/api/auth/challenges", json={})) == (503, "memory_closed")
    eventually(lambda: heir.get("/api/me").is_success)
    assert is_locked_out(muse.master)
    ok(own.http.get("/api/muses"))
