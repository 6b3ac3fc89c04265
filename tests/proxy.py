"""A loopback proxy in front of a test's server, which misbehaves on cue."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class _Relay(BaseHTTPRequestHandler):
    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        proxy.seen.append((self.path, self.headers))
        waiting = proxy.faults.get(self.path)
        fault = waiting.pop(0) if waiting else None
        if fault == "lose_request":
            return
        if isinstance(fault, tuple):
            status, retry_after = fault
            answer = httpx.Response(status, headers={"retry-after": str(retry_after)}, content=b"<h1>Busy</h1>")
        else:
            answer = proxy.upstream.request(self.command, self.path, headers=self.headers.items(), content=body)
        if callable(fault):
            fault()
        elif fault != "lose_answer":
            self.send_response_only(answer.status_code)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.send_header("connection", "close")
            self.end_headers()
            self.wfile.write(answer.content[: 5 if fault == "cut_answer" else None])

    do_GET = do_POST = do_PUT = do_DELETE = relay


@contextmanager
def proxy_to(appliance):
    """`faults` has a list for each path, used up one a request.

    A fault is lose_request, lose_answer, cut_answer, a (status, Retry-After) to answer with, or a function to call in
    place of answering.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Relay) as proxy:
        proxy.upstream, proxy.faults, proxy.seen = appliance.http, {}, []
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        yield proxy
        proxy.shutdown()
