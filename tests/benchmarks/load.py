"""A load generator light enough to share two cores with the server: it sends bytes that were made beforehand."""

import re
import select
import socket
import statistics
import time
from typing import NamedTuple

from appliance.client.transport import sign

_LENGTH = re.compile(rb"\r\ncontent-length: (\d+)", re.IGNORECASE)


class Result(NamedTuple):
    per_second: float
    median_ms: float
    p99_ms: float
    bodies: list[bytes]


def raw_request(method, target, body=b"", headers=None):
    headers = {"Host": "127.0.0.1", **(headers or {})} | ({"Content-Length": len(body)} if body else {})
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode() + body


def signed_request(credentials, audience, method, target, body=b"", key=None):
    headers = ({"Content-Type": "application/json"} if body else {}) | ({"Idempotency-Key": key} if key else {})
    headers |= sign(credentials, audience, method, target, body, headers)
    return raw_request(method, target, body, headers)


def _body_of(received):
    """None until the whole answer is there."""
    head, found, body = received.partition(b"\r\n\r\n")
    length = _LENGTH.search(head)
    if not found or (len(body) < int(length[1]) if length else not body.endswith(b"0\r\n\r\n")):
        return None
    if head[9:10] != b"2":
        raise RuntimeError(f"A request failed: {received[:600]!r}")
    return body


def run(port, requests, connections=32):
    """Sends each request once, with one in flight on each connection. Any answer but a 2xx is an error."""
    waiting, latencies, bodies = iter(requests), [], []
    in_flight, poller = {}, select.poll()

    def send_next(connection):
        if request := next(waiting, None):
            in_flight[connection.fileno()] = [connection, time.perf_counter(), b""]
            connection.sendall(request)
        else:
            in_flight.pop(connection.fileno(), None)
            poller.unregister(connection)
            connection.close()

    opened = [socket.create_connection(("127.0.0.1", port)) for _ in range(connections)]
    began = time.perf_counter()
    for connection in opened:
        poller.register(connection, select.POLLIN)
        send_next(connection)
    while in_flight:
        for descriptor, _ in poller.poll():
            state = in_flight[descriptor]
            if not (data := state[0].recv(1 << 16)):
                raise RuntimeError("The server closed a connection.")
            state[2] += data
            if (body := _body_of(state[2])) is not None:
                latencies.append((time.perf_counter() - state[1]) * 1000)
                bodies.append(body)
                send_next(state[0])
    elapsed = time.perf_counter() - began
    return Result(
        len(latencies) / elapsed, statistics.median(latencies), statistics.quantiles(latencies, n=100)[98], bodies
    )


def medians(results):
    return Result(*(statistics.median(column) for column in zip(*(result[:3] for result in results), strict=True)), [])
