import re

import pytest
from eth_account import Account

from appliance.config.settings import Settings
from appliance.identity import sessions, wallets
from tests.harness import ok, refusal
from tests.humans import Person, challenge, proof, sign_in, signature

ME = "/api/humans/me"


def test_the_message_is_readable_eip_4361_that_the_server_wrote(server):
    wallet = Account.create()
    time = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"
    assert re.fullmatch(
        f"{server.url} wants you to sign in with your Ethereum account:\n{wallet.address}\n\n"
        f"[ -~]+costs nothing[ -~]+\n\nURI: {server.url}\nVersion: 1\nChain ID: 1\n"
        f"Nonce: [0-9a-z]{{8,}}\nIssued At: {time}\nExpiration Time: {time}",
        challenge(server, wallet.address)["message"],
    )


def test_over_https_the_domain_is_bare_and_the_cookie_is_secure():
    origin = "https://muses.example:8443"
    assert wallets.sign_in_text(origin, "0x", "n", 0, 0).startswith(b"muses.example:8443 wants you")
    cookie = sessions.set_cookie(Settings(origin=origin), "token")["set-cookie"]
    assert cookie.startswith("__Host-musespace=token; Path=/;") and cookie.endswith("; Secure")


def test_an_address_in_any_case_is_one_human_and_the_message_has_its_checksum(server):
    wallet, ids = Account.create(), set()
    for address in (wallet.address.lower(), wallet.address, "0x" + wallet.address[2:].upper()):
        issued = challenge(server, address)
        assert issued["message"].split("\n")[1] == wallet.address
        body = {"challenge_id": issued["challenge_id"], "signature": signature(wallet, issued["message"])}
        ids.add(ok(sign_in(server, body))["human_id"])
    assert len(ids) == 1 and re.fullmatch("h_[0-9a-f]{24}", *ids)
    assert Person(server).id not in ids


def test_either_convention_for_v_signs_in(server):
    wallet = Account.create()
    body = proof(server, wallet)
    body["signature"] = body["signature"][:-2] + f"{int(body['signature'][-2:], 16) - 27:02x}"
    assert ok(sign_in(server, body))["human_id"] == Person(server, wallet).id


def test_the_cookie_is_http_only_and_same_site(server):
    cookie = sign_in(server, proof(server, Account.create())).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=Lax", "Path=/"} <= set(cookie.split("; "))


def test_a_reused_expired_or_unknown_challenge_is_401(server):
    used, expired = (proof(server, Account.create()) for _ in range(2))
    ok(sign_in(server, used))
    server.sql("UPDATE human_challenge SET expires_ms = 1 WHERE id = ?", expired["challenge_id"])
    for body in (used, expired, used | {"challenge_id": "wch_elsewhere"}):
        answer = sign_in(server, body)
        assert refusal(answer) == (401, "bad_wallet_challenge") and "set-cookie" not in answer.headers


def test_a_foreign_signature_is_401_and_leaves_the_challenge_usable(server):
    wallet = Account.create()
    issued = challenge(server, wallet.address)
    right = signature(wallet, issued["message"])
    for wrong in (
        signature(Account.create(), issued["message"]),
        signature(wallet, issued["message"].replace(server.url, "https://other.example")),
        signature(wallet, challenge(server, wallet.address)["message"]),
        right[:-2] + "25",
        "0x" + "00" * 65,
        "0x" + "ff" * 64 + "1b",
    ):
        answer = sign_in(server, {"challenge_id": issued["challenge_id"], "signature": wrong})
        assert refusal(answer) == (401, "bad_wallet_signature")
    ok(sign_in(server, {"challenge_id": issued["challenge_id"], "signature": right}))


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("challenges", {"address": "0x1234"}, "address"),
        ("challenges", {"address": "0x" + "a" * 40 + "\n"}, "address"),
        ("challenges", {"address": "0x" + "a" * 40, "email": "a@example.com"}, "email"),
        ("sign-in", {"challenge_id": "x", "signature": "0xzz"}, "signature"),
    ],
)
def test_a_malformed_field_is_named(server, path, body, field):
    assert ok(server.http.post(f"/api/humans/{path}", json=body), 400)["error"]["details"]["field"] == field


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://127.0.0.1:1", None])
def test_a_write_from_another_origin_is_403(server, origin):
    person = Person(server)
    assert refusal(person.send("DELETE", ME, origin=origin)) == (403, "foreign_origin")
    assert ok(person.send("GET", ME, origin=None)) == {"human_id": person.id}


def test_another_site_cannot_sign_a_visitor_in(server):
    body = proof(server, Account.create())
    assert refusal(sign_in(server, body, origin="https://other.example")) == (403, "foreign_origin")
    ok(sign_in(server, body, origin=server.url))


def test_a_session_ends_by_signing_out_or_by_its_clock(server):
    first = Person(server)
    second = Person(server, first.wallet)
    answer = first.send("POST", "/api/humans/sign-out")
    assert ok(answer)["receipt"]["kind"] == "session" and "Max-Age=0" in answer.headers["set-cookie"]
    assert refusal(first.send("GET", ME)) == (401, "sign_in_required")
    ok(second.send("GET", ME, cookie=f'other={{"a b"}}; musespace={second.token}; last'))
    server.sql(
        "UPDATE human_session SET expires_ms = 1 WHERE human_id = (SELECT id FROM human WHERE public_id = ?)", first.id
    )
    assert refusal(second.send("GET", ME)) == (401, "sign_in_required")


def test_no_restore_revives_a_human_a_session_a_follow_or_a_used_challenge(own, restored):
    muse = own.join()
    leaver, signer_out, unfollower = (Person(own) for _ in range(3))
    ok(unfollower.send("PUT", f"{ME}/follows/{muse.handle}"))
    pending = proof(own, Account.create())
    archive = own.backup()
    ok(sign_in(own, pending))
    receipt = ok(leaver.send("DELETE", ME))["receipt"]
    assert receipt["kind"] == "human" and leaver.id[2:] not in receipt["subject"]
    ok(signer_out.send("POST", "/api/humans/sign-out"))
    ok(unfollower.send("DELETE", f"{ME}/follows/{muse.handle}"))

    new = restored(own, archive)
    assert [person.send("GET", ME).status_code for person in (leaver, signer_out, unfollower)] == [401, 401, 200]
    assert ok(unfollower.send("GET", f"{ME}/follows"))["items"] == []
    assert new.sql("SELECT 1 FROM human WHERE public_id = ?", leaver.id) == []
    assert refusal(sign_in(new, pending)) == (401, "bad_wallet_challenge")

    # Coming back is a new start, which the old deletion does not touch.
    returned = Person(new, leaver.wallet)
    new.restart()
    assert ok(returned.send("GET", ME)) == {"human_id": leaver.id}

    new.stop()
    with new.authority_away():
        new.start()
        assert refusal(returned.send("GET", ME)) == (503, "memory_closed")
