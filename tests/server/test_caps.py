import json
import select
from contextlib import ExitStack, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.api.inputs import JSON_DEPTH, decode_json
from appliance.api.uploads import MAX_BYTES_PER_ADDRESS
from appliance.protocol.errors import ApiError
from appliance.protocol.transfer import PART_LIMIT
from tests.harness import Appliance, eventually, refusal
from tests.server.wire import answer_on, connect, limited, refusal_on

HEALTH = b"GET /healthz HTTP/1.1\r\nhost: x\r\n\r\n"
POST = b"POST /api/auth/challenges HTTP/1.1\r\nhost: x\r\n"


@pytest.fixture(scope="module")
def impatient(tmp_path_factory, program):
    env = {"APPLIANCE_HEADER_SECONDS": "1"}
    appliance = Appliance(tmp_path_factory.mktemp("impatient"), program=program, env=env).start()
    yield appliance
    appliance.stop()
    assert "Traceback" not in appliance.log.read_text()


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (b"GET /healthz HTTP/1.1\r\nx: " + b"a" * 33_000 + b"\r\n\r\n", (431, "headers_too_large")),
        (b"GET /" + b"a" * 33_000 + b" HTTP/1.1\r\n\r\n", (431, "headers_too_large")),
        (b"\x16\x03\x01 not HTTP", (400, "invalid_request")),
        (b"GET /\xff HTTP/1.1\r\n\r\n", (400, "invalid_request")),
        (POST + b"content-length: -1\r\n\r\n", (400, "invalid_request")),
        (POST + b"content-length: 999999999999\r\n\r\n", (413, "too_large")),
        (POST + b"transfer-encoding: chunked\r\n\r\n2000\r\n" + b" " * 8192, (413, "too_large")),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_request_over_a_cap_is_refused_without_waiting_for_the_rest(server, sent, expected):
    with connect(server.port) as connection:
        connection.sendall(sent)
        assert refusal_on(connection) == expected


@pytest.mark.parametrize("start", [b"GET / HTTP/1.1\r\nx: ", POST + b"transfer-encoding: chunked\r\n\r\n0\r\nx: "])
def test_an_endless_header_or_trailer_is_cut_off(server, start):
    with connect(server.port) as connection, pytest.raises(ConnectionError):
        connection.sendall(start + b"a" * 64_000_000)


@pytest.mark.parametrize("start", [b"GET /healthz HTTP/1.1\r\nx: ", POST + b"content-length: 4000\r\n\r\n"])
def test_a_trickle_does_not_keep_a_request_open(impatient, start):
    with connect(impatient.port) as connection:
        connection.sendall(start)
        for _ in range(100):
            if select.select([connection], [], [], 0.3)[0]:
                break
            connection.sendall(b" ")
        assert refusal_on(connection) == (408, "request_timeout")


def test_a_silent_connection_is_closed_while_one_that_has_been_used_may_rest(impatient):
    with connect(impatient.port) as used:
        used.sendall(HEALTH)
        assert answer_on(used)[0] == 200
        with connect(impatient.port) as silent:
            assert silent.recv(100) == b""
        used.sendall(HEALTH)
        assert answer_on(used)[0] == 200


def test_connections_are_capped_for_an_address_and_in_all_and_places_come_back(new_appliance):
    site = new_appliance(env=limited(max_connections=5, max_connections_per_address=3, header_seconds=60)).start()
    site.http.close()

    def admitted(source):
        connection = held.enter_context(connect(site.port, source))
        with suppress(ConnectionError):
            connection.sendall(HEALTH)
            return answer_on(connection)[0] == 200

    with ExitStack() as held:
        for source in ["127.0.0.2"] * 3:
            eventually(lambda source=source: admitted(source))
        assert refusal_on(held.enter_context(connect(site.port, "127.0.0.2"))) == (503, "too_many_connections")
        for source in ["127.0.0.3"] * 2:
            eventually(lambda source=source: admitted(source))
        assert refusal_on(held.enter_context(connect(site.port, "127.0.0.4"))) == (503, "too_many_connections")
    with ExitStack() as held:
        eventually(lambda: admitted("127.0.0.2"))


def test_large_bodies_in_flight_are_bounded_for_an_address(server):
    head = (
        f"PUT /v1/me/memory/imports/x/parts/0 HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: {PART_LIMIT}\r\n\r\n"
    )

    def status(source):
        connection = held.enter_context(connect(server.port, source))
        connection.sendall(head.encode())
        return int(connection.recv(4096).split()[1])

    with ExitStack() as held:
        room = MAX_BYTES_PER_ADDRESS // PART_LIMIT
        assert [status("127.0.0.2") for _ in range(room + 1)] == [100] * room + [503]
        assert status("127.0.0.3") == 100
    with ExitStack() as held:
        eventually(lambda: status("127.0.0.2") == 100)


def test_deep_json_is_refused_by_name(muse):
    answer = muse.put("/api/me/home/draft", b"[" * 100_000, headers={"content-type": "application/json"})
    assert refusal(answer) == (400, "invalid_json")
    assert answer.json()["error"]["details"] == {"limit": JSON_DEPTH}


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text('[]{}"\\', max_size=6), min_size=JSON_DEPTH - 2, max_size=JSON_DEPTH + 2))
def test_depth_counts_structure_and_never_the_brackets_in_strings(texts):
    value = "[" * 100
    for level, text in enumerate(texts):
        value = {text: value} if level % 2 else [text, value]
    raw = json.dumps(value).encode()
    if len(texts) <= JSON_DEPTH:
        assert decode_json(raw, object) == value
    else:
        with pytest.raises(ApiError, match="nested"):
            decode_json(raw, object)
