import pytest

from appliance.protocol.keys import Scope, SecretKey
from appliance.protocol.signing import key_proof_text
from tests.harness import RECORDS, note, ok, refusal

KEYS = "/api/me/keys"


def request_for(server, muse, key, scopes, signer=None):
    proof = (signer or key).sign(key_proof_text(server.url, muse.id, key.public.text))
    return {"public_key": key.public.text, "scopes": scopes, "proof": proof}


def test_the_master_key_has_no_memory_scope(muse):
    assert ok(muse.master.get("/api/me"))["scopes"] == ["social"]
    assert refusal(muse.master.get(RECORDS)) == (403, "scope_required")


@pytest.mark.parametrize("scope", Scope)
def test_no_scope_implies_another(muse, scope):
    record = muse.remember()
    holder = muse.with_scopes(scope)
    answers = {
        Scope.SOCIAL: holder.get("/api/me/home/draft"),
        Scope.MEMORY_READ: holder.read(record),
        Scope.MEMORY_WRITE: holder.post(RECORDS, note()),
        Scope.MEMORY_EXPORT: holder.post("/v1/me/memory/exports", {}),
        Scope.MEMORY_FORGET: holder.forget(record),
    }
    assert scope == Scope.COUNTS or answers.pop(scope).is_success  # That one opens no route of its own.
    assert {refusal(answer) for answer in answers.values()} == {(403, "scope_required")}


def test_a_new_console_key_replaces_the_one_before_and_the_same_again_changes_nothing(server, muse):
    request = request_for(server, muse, SecretKey.generate(), ["memory:read", "social"])
    issued = ok(muse.master.post(KEYS, request, key="issue"), 201)
    assert issued["receipt"]["reason"] == "replaced"
    assert refusal(muse.get("/api/me")) == (401, "unknown_key")
    assert ok(muse.master.post(KEYS, request, key="issue"), 201) == issued
    assert ok(muse.master.post(KEYS, request | {"scopes": ["social", "memory:read"]}))["key_id"] == issued["key_id"]
    assert sorted(key["kind"] for key in ok(muse.master.get(KEYS))["items"]) == ["console", "master"]


def test_a_key_is_issued_only_with_its_own_proof_and_only_by_the_master(server, muse):
    key = SecretKey.generate()
    unproved = request_for(server, muse, key, ["social"], signer=muse.credentials.key)
    assert refusal(muse.master.post(KEYS, unproved)) == (401, "bad_signature")
    assert refusal(muse.master.post(KEYS, request_for(server, server.join(), key, ["social"]))) == (
        401,
        "bad_signature",
    )
    assert refusal(muse.master.post(KEYS, request_for(server, muse, key, ["admin"]))) == (400, "invalid_request")
    assert refusal(muse.post(KEYS, request_for(server, muse, key, ["social"]))) == (403, "master_key_required")
    ok(muse.get("/api/me"))


def test_revocation_is_immediate_and_leaves_a_line_that_names_nobody(server, muse):
    target = f"{KEYS}/{muse.credentials.key_id}"
    assert refusal(server.join().master.delete(target)) == (404, "not_found")
    receipt = ok(muse.master.delete(target))["receipt"]
    assert refusal(muse.get("/api/me")) == (401, "unknown_key")
    assert receipt in server.burn_log()
    assert muse.id not in str(receipt)
    assert muse.credentials.key_id not in str(receipt)
    assert muse.master.delete(f"{KEYS}/{muse.master.credentials.key_id}").status_code == 409
