"""A loopback server that answers as it is told to, and notes what it was asked."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Exchange(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        reply = self.server.replies.get(self.path, self.server.otherwise)
        with suppress(ConnectionError):
            reply(self) if callable(reply) else self.answer(200, reply)

    do_POST = do_PUT = do_DELETE = do_GET

    def answer(self, status, body=b"", **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"content_type": "application/json", "content_length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def answering(status, body=b"", **headers):
    return lambda exchange: exchange.answer(status, body, **headers)


@contextmanager
def stand_in():
    """`replies` maps a target to a body, or to a function of the exchange."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Exchange) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.asked, server.replies = [], {}
        server.otherwise = answering(404, {"ok": False, "error": "not found"})
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
