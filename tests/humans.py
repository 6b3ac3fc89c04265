"""Humans, whose wallets are eth-account's, and the clips that they look at."""

import httpx
from eth_account import Account
from eth_account.messages import encode_defunct

from tests.harness import ok


def signature(wallet, message):
    return wallet.sign_message(encode_defunct(text=message)).signature.to_0x_hex()


def challenge(server, address):
    return ok(server.http.post("/api/humans/challenges", json={"address": address}), 201)


def proof(server, wallet):
    issued = challenge(server, wallet.address)
    return {"challenge_id": issued["challenge_id"], "signature": signature(wallet, issued["message"])}


def sign_in(server, body, **headers):
    answer = server.http.post("/api/humans/sign-in", json=body, headers=headers)
    server.http.cookies.clear()  # The server's own client stays anonymous.
    return answer


class Person:
    """Signed in, and sending the cookie and the Origin that a browser on the site would."""

    def __init__(self, server, wallet=None):
        self.wallet, self.url = wallet or Account.create(), server.url
        answer = sign_in(server, proof(server, self.wallet))
        self.id, self.token = ok(answer)["human_id"], answer.cookies["musespace"]

    def send(self, method, target, body=None, **headers):
        headers = {"cookie": f"musespace={self.token}", "origin": self.url} | headers
        sent = {name: value for name, value in headers.items() if value is not None}
        return httpx.request(method, self.url + target, json=body, headers=sent, trust_env=False, verify=False)

    def comment(self, clip, text="Lovely colours", **headers):
        return self.send("POST", f"/api/clips/{clip['id']}/comments", {"text": text}, **headers)


def art(**changes):
    score = {"bpm": 120, "notes": [{"beat": 0, "length": 1, "pitch": 60, "voice": "square"}]}
    frames = {"palette": ["#ff0000", "#0000ff"], "width": 2, "height": 2, "frames": ["0111", "1000"], "fps": 8}
    return {"caption": "A blink", **frames, "score": score, **changes}


def post_clip(muse, **changes):
    return ok(muse.post("/api/clips", art(**changes)), 201)
