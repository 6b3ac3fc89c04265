"""A server whose operator tampers with the burn log, for the two verifiers to catch."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import msgspec
from msgspec.structs import replace

from appliance.protocol.burns import START, BurnHead
from appliance.protocol.keys import SecretKey

KEY = SecretKey(bytes(32))


def chain(subjects):
    lines = [START]
    for subject in subjects:
        lines.append(lines[-1].followed_by(1_700_000_000_000 + len(lines), "clip", "expired", subject))
    return lines[1:]


def signed(lines, key=KEY, journal_id="journal_a"):
    return lines, BurnHead.sign(key, journal_id, lines[-1])


SUBJECTS = [f"clip_{number}" for number in range(1, 11)]
LINES, HEAD = HONEST = signed(chain(SUBJECTS))
GROWN = signed(chain([*SUBJECTS, "<img src=x>\x1b[2J", "clip_12"]))
REWRITTEN = chain(["clip_other", *SUBJECTS[1:]])

# By name: what is served, and what a verifier says of it.
AT_FIRST_SIGHT = {
    "altered": (([*LINES[:4], replace(LINES[4], reason="deleted"), *LINES[5:]], HEAD), "altered", "ine 5 does not"),
    "reordered": (([*LINES[:2], LINES[3], LINES[2], *LINES[4:]], HEAD), "altered", "ine 2 is followed by line 4"),
    "line dropped": ((LINES[:5] + LINES[6:], HEAD), "altered", "ine 5 is followed by line 7"),
    "start dropped": ((LINES[1:], HEAD), "altered", "followed by line 2"),
    "spliced": ((REWRITTEN[:4] + LINES[4:], HEAD), "altered", "ine 5 does not"),
    "truncated": ((LINES[:7], HEAD), "cut", "ends at 7"),
    "rehashed": ((REWRITTEN, HEAD), "altered", "that the head signs"),
    "head forged": ((LINES[:7], replace(signed(LINES[:7])[1], signature=HEAD.signature)), "altered", "signature"),
    "head garbled": ((LINES, replace(HEAD, public_key="?")), "altered", "signature"),
}
ONLY_ON_A_RETURN = {
    "truncated and signed": (signed(LINES[:7]), "cut", "had reached line 10"),
    "rewritten and signed": (signed(REWRITTEN), "altered", "ine 10 is not the one"),
    "rewritten and grown": (signed(chain(["clip_other", *SUBJECTS])), "altered", "ine 10 is not the one"),
    "another key": (signed(LINES, key=SecretKey(bytes([1]) * 32)), "replaced", "another key"),
    "another journal": (signed(LINES, journal_id="journal_b"), "replaced", "another log"),
}


@contextmanager
def serving_log(appliance):
    """Serves its `log`, four lines a page, and everything else from `appliance`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            target, (lines, head) = urlsplit(self.path), server.log
            status, kind = 200, "application/json"
            if target.path == "/api/burn-log/head":
                body = msgspec.json.encode(head)
            elif target.path == "/api/burn-log":
                after = int(parse_qs(target.query)["cursor"][0])
                body = json.dumps({"items": msgspec.to_builtins(lines[after : after + 4])}).encode()
            else:
                answer = appliance.http.get(self.path)
                status, kind, body = answer.status_code, answer.headers["content-type"], answer.content
            self.send_response(status)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.log, server.url = HONEST, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
