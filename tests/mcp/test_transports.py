"""`appliance muse mcp` as a process, with the official clients. CI also runs this against the built executable."""

import asyncio
import json
import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from appliance.mcp import http as mcp_http
from appliance.mcp import token
from appliance.protocol.errors import BadUsage, Failure
from tests.commands import Member
from tests.harness import ROOT, require_program

pytestmark = pytest.mark.subprocess

TOKEN = "a-secret-of-the-owner"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
NOTE = "The kettle is blue"
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@pytest.fixture(scope="module")
def ada(server, tmp_path_factory):
    member = Member(server.url, tmp_path_factory.mktemp("ada"))
    member.agent.remember(NOTE)
    return member


@contextmanager
def serving(program, member, *flags, env):
    command = [*program, "muse", "mcp", "--identity", member.path, "--json", *flags]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield json.loads("".join(process.stdout.readline() for _ in range(4)))
        finally:
            process.terminate()
        assert (process.communicate(timeout=30)[1], process.returncode) == ("", 0)


@pytest.fixture(scope="module")
def default(program, ada):
    """With no token given."""
    with serving(program, ada, "--http", "0", env={}) as served:
        yield served | {"bearer": {"Authorization": f"Bearer {Path(served['token_file']).read_text().strip()}"}}


@pytest.fixture(scope="module")
def token_url(program, ada):
    flags = ("--http", "127.0.0.1:0", "--allow-host", "Memory.Example", "--memory-only")
    with serving(program, ada, *flags, env={"APPLIANCE_MCP_TOKEN": f"{TOKEN}\n"}) as served:
        assert served["token_file"] is None
        yield served["url"]


def status(url, headers, body=PING, method="POST"):
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"} | headers
    content = json.dumps(body) if isinstance(body, dict) else body
    return httpx.request(method, url, headers=headers, content=content, trust_env=False, timeout=60).status_code


def excerpts(structured):
    return [hit["excerpt"] for hit in structured["untrusted_content"]["items"]]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_python_client_recalls_over_http(default, token_url, mode):
    async def recall(url, headers):
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            return excerpts((await client.call_tool("recall", {"query": "kettle"})).structured_content)

    assert default["url"].startswith("http://127.0.0.1:")
    assert asyncio.run(recall(default["url"], default["bearer"])) == asyncio.run(recall(token_url, BEARER)) == [NOTE]


def test_the_typescript_client_recalls_over_http_and_with_the_manuals_configuration(
    program, ada, token_url, system_programs
):
    node = require_program("node")
    require_program("npm")
    folder = subprocess.run([ROOT / "packaging/test-mcp-client"], stdout=subprocess.PIPE, text=True, check=True).stdout

    def recall(**target):
        command = [node, f"{folder.strip()}/call.js", json.dumps(target), "recall", '{"query": "kettle"}']
        answer = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout)
        assert excerpts(answer["result"]["structuredContent"]) == [NOTE]
        return set(answer["tools"])

    (pasted,) = re.findall(r"```json\n(.*?)```", (ROOT / "docs/agents/mcp.md").read_text(), re.DOTALL)
    arguments = [*program[1:], *json.loads(pasted)["mcpServers"]["musespace"]["args"]]
    everything = recall(command=program[0], args=arguments, env={"APPLIANCE_IDENTITY": str(ada.path)})
    assert "post" in everything - recall(url=token_url, token=TOKEN)


def test_it_ends_with_its_input_although_a_wait_is_open(program, ada):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    requests = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "next", "arguments": {"wait": 55}}},
        {"id": 3, "method": "tools/call", "params": {"name": "next"}},
    ]
    command = [*program, "muse", "mcp", "--identity", ada.path]
    with subprocess.Popen(command, env={}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print(*(json.dumps({"jsonrpc": "2.0"} | one) for one in requests), sep="\n", file=process.stdin, flush=True)
        assert [json.loads(process.stdout.readline())["id"] for _ in range(2)] == [1, 3]
        process.stdin.close()
        assert process.wait(30) == 0


def test_a_web_page_cannot_reach_it(token_url):
    for host in ("localhost:1", "[::1]:1", "127.0.0.1"):
        assert status(token_url, BEARER | {"Host": host, "Origin": f"http://{host}"}) == 200
    for host in ("rebound.example", "localhost.rebound.example", "127.0.0.1.rebound.example", "[", ""):
        assert status(token_url, BEARER | {"Host": host}) == 421
    for origin in ("https://page.example", "http://localhost.page.example", "http://192.0.2.1", "null", ""):
        assert status(token_url, BEARER | {"Origin": origin}) == 403
    assert status(token_url, BEARER | {"Content-Type": "text/plain"}) == 400
    assert status(token_url, BEARER, b"", "GET") == 405


def test_with_no_token_given_it_makes_a_private_one_and_refuses_everyone_else(default):
    path = Path(default["token_file"])
    assert path.stat().st_mode & 0o777 == 0o600
    assert [status(default["url"], headers) for headers in ({}, {"Authorization": "Bearer"}, BEARER)] == [401] * 3
    assert status(default["url"], default["bearer"]) == 200
    assert f"Bearer {token.kept_in(path)}" == default["bearer"]["Authorization"]  # As at the next start.


@pytest.mark.parametrize(("mode", "text"), [(0o644, None), (0o600, "")])
def test_a_token_file_that_others_can_read_or_that_was_emptied_is_not_used(tmp_path, mode, text):
    made = token.kept_in(path := tmp_path / "ada.mcp-token")
    path.write_text(made if text is None else text)
    path.chmod(mode)
    with pytest.raises(BadUsage, match="Remove it"):
        token.kept_in(path)


def test_with_a_token_every_request_needs_it_and_names_are_still_checked(token_url):
    for wrong in ("", "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}", b"Bearer \xe9"):
        assert status(token_url, {"Authorization": wrong}) == 401
    assert status(token_url, {}) == 401
    for host in ("memory.example", "192.0.2.1:8765"):
        assert status(token_url, BEARER | {"Host": host}) == 200
    assert status(token_url, BEARER | {"Host": "other.example"}) == 421
    assert status(token_url, BEARER | {"Origin": "http://192.0.2.1"}) == 403


def test_a_large_request_is_refused_whether_or_not_it_gives_its_length(token_url):
    fitting = json.dumps(PING).encode().ljust(mcp_http.MAX_BODY_BYTES)
    assert status(token_url, BEARER, fitting) == 200
    assert status(token_url, BEARER, fitting + b" ") == status(token_url, BEARER, iter([fitting, b" "])) == 413


@pytest.mark.parametrize(
    ("address", "given", "names", "said"),
    [
        ("0", "", [], "at least 16"),
        ("0", "short", [], "at least 16"),
        ("0", TOKEN, ["https://memory.example"], "must be a host name"),
        ("localhost", TOKEN, [], "HOST:PORT"),
        ("127.0.0.1:65536", TOKEN, [], "HOST:PORT"),
    ],
)
def test_it_does_not_start_where_it_would_be_open_to_others(address, given, names, said):
    with pytest.raises(BadUsage, match=said):
        mcp_http.listen(address, given, names)


def test_a_token_allows_any_address():
    listener, _ = mcp_http.listen("0.0.0.0:0", TOKEN, [])
    with listener:
        assert listener.getsockname()[0] == "0.0.0.0"


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(Failure, match="already in use"):
        mcp_http.listen(str(taken.getsockname()[1]), TOKEN, [])


def test_half_an_emoji_is_replaced_on_both_transports(program, ada, token_url):
    text, mended = "cut \ud83d, whole \U0001f600, and \\ud83d", "cut \ufffd, whole \U0001f600, and \\ud83d"
    call = {**PING, "id": 2, "method": "tools/call", "params": {"name": "remember", "arguments": {"text": text}}}
    headers = BEARER | {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    answers = [httpx.post(token_url, content=json.dumps(call), headers=headers, trust_env=False).json()]

    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    opening = [
        {**PING, "method": "initialize", "params": hello},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
    ]
    command = [*program, "muse", "mcp", "--identity", ada.path]
    with subprocess.Popen(command, env={}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print(*map(json.dumps, [*opening, call]), sep="\n", file=process.stdin, flush=True)
        answers += [json.loads(process.stdout.readline()) for _ in range(2)][1:]
    assert [answer["result"]["structuredContent"]["payload"]["text"] for answer in answers] == [mended] * 2
