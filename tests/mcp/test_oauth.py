"""`muse mcp --public-url` as a process: a host, the owner's browser, and the owner at the terminal."""

import asyncio
import hashlib
import json
import os
import re
import secrets
import select
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from mcp.server.auth.provider import TokenError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from appliance.client import joining
from appliance.client.api import Api
from appliance.client.muse import Muse
from appliance.client.transport import Unreachable
from appliance.mcp.oauth import app, approval, hosts, provider
from appliance.protocol.encoding import b64
from appliance.protocol.errors import BadUsage, Failure
from appliance.protocol.keys import Scope
from tests.commands import Member
from tests.harness import ROOT, free_port, require_program

pytestmark = pytest.mark.subprocess

CALLBACK = "https://host.example/callback"  # Nothing is ever sent there.
NOTES = {"general": "The kettle is blue", "work": "The kettle at work leaks", "diary": "I hid the kettle"}
web = httpx.Client(trust_env=False, timeout=60)


class Served:
    """The process, and the owner who sits at it."""

    def __init__(self, process, member, origin):
        self.process, self.member, self.origin, self.url = process, member, origin, f"{origin}/mcp"
        self.unread = ""

    def until(self, pattern):
        """What the terminal shows, up to the end of `pattern`."""
        while not (match := re.search(pattern, self.unread)):
            assert select.select([self.process.stderr], [], [], 90)[0], self.unread
            more = os.read(self.process.stderr.fileno(), 1 << 16)
            assert more, self.unread
            self.unread += more.decode()
        shown, self.unread = self.unread[: match.end()], self.unread[match.end() :]
        return shown

    def type(self, line):
        os.write(self.process.stdin.fileno(), f"{line}\n".encode())

    def answer(self, question, line):
        shown = self.until(question)
        self.type(line)
        return shown

    def code(self):
        self.type("")
        return self.until(r"Your code is [\w-]{14}")[-14:]

    def agree(self, collections, name):
        self.answer("Is that the host", "y")
        self.answer("Which may it use", collections)
        self.answer("A name for its key", name)
        self.answer(r"Connect \S+, with memory only in", "y")
        self.until("Approved")

    def type_code(self, address):
        """Returns the address at which the browser waits."""
        page = web.get(address, follow_redirects=True)
        return web.post(page.url, data={"code": self.code()}).next_request.url

    def approve(self, address, collections, name):
        """Returns the address that the browser is sent back to."""
        waiting = self.type_code(address)
        self.agree(collections, name)
        return web.get(waiting).headers["location"]


@contextmanager
def serving(program, member, *flags, port=None, origin=None, stdin=subprocess.PIPE):
    port = port or free_port()
    origin = origin or f"http://127.0.0.1:{port}"
    command = [*program, "muse", "mcp", "--identity", member.path, "--http", str(port), "--public-url", origin, *flags]
    with subprocess.Popen(command, env={}, stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        served = Served(process, member, origin)
        try:
            served.until(f"give it {origin}/mcp")
            yield served
        finally:
            process.terminate()
        assert (process.wait(30), b"Traceback" in process.stderr.read()) == (0, False)


class Host:
    """A client that takes each step by hand, so that it can take a wrong one."""

    def __init__(self, served, **metadata):
        self.served, self.verifier = served, secrets.token_urlsafe(32)
        registered = web.post(f"{served.origin}/register", json={"redirect_uris": [CALLBACK]} | metadata).json()
        self.credentials = {name: registered[name] for name in ("client_id", "client_secret")}

    def address(self, **changes):
        query = {
            "client_id": self.credentials["client_id"],
            "response_type": "code",
            "redirect_uri": CALLBACK,
            "code_challenge": b64(hashlib.sha256(self.verifier.encode()).digest()),
            "state": "a&b",
            "scope": "its-own-word",
            "resource": self.served.url,
        }
        return httpx.URL(f"{self.served.origin}/authorize", params=query | changes)

    def get_code(self, collections, name):
        answer = query_of(self.served.approve(self.address(), collections, name))
        assert (answer["state"], answer["iss"]) == ("a&b", self.served.origin)
        return answer["code"]

    def post(self, path, **form):
        return web.post(f"{self.served.origin}{path}", data=self.credentials | form)

    def exchange(self, code, **changes):
        form = {"code": code, "code_verifier": self.verifier, "redirect_uri": CALLBACK}
        return self.post("/token", grant_type="authorization_code", **form | changes).json()

    def connect(self, collections, name):
        return self.exchange(self.get_code(collections, name))

    def refresh(self, tokens):
        return self.post("/token", grant_type="refresh_token", refresh_token=tokens["refresh_token"]).json()


def query_of(address):
    return dict(parse_qsl(urlsplit(address).query))


def call(served, tokens, tool="recall", **arguments):
    """The tool's result, or the status that refused it."""
    headers = {"Accept": "application/json, text/event-stream", "Authorization": f"Bearer {tokens['access_token']}"}
    params = {"name": tool, "arguments": arguments or ({"query": "kettle"} if tool == "recall" else {})}
    answer = web.post(
        served.url, headers=headers, json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    )
    return answer.json()["result"] if answer.is_success else answer.status_code


def seen(result):
    """The collections whose note a recall found."""
    found = {hit["excerpt"] for hit in result["structuredContent"]["untrusted_content"]["items"]}
    return {collection for collection, text in NOTES.items() if text in found}


def keys(member):
    with Muse.load(member.path) as muse:
        return {key.name: key for key in Api(muse).list_keys(limit=100).items}


def kept(member):
    folder = member.path.with_suffix(".mcp-hosts")
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def with_notes(server, folder):
    member = Member(server.url, folder)
    for collection, text in NOTES.items():
        member.agent.remember(text, collection=collection)
    return member


@pytest.fixture(scope="module")
def served(program, server, tmp_path_factory):
    with serving(program, with_notes(server, tmp_path_factory.mktemp("ada")), "--memory-only") as served:
        yield served


def test_the_python_client_signs_in_and_reaches_only_the_chosen_collections(served):
    def browse(address):
        web.get(served.approve(address, "work, general:read", "python"))

    async def use():
        browsing = []

        async def open_url(address):
            browsing.append(asyncio.create_task(asyncio.to_thread(browse, address)))

        auth = BrowserAuth("Python", open_url=open_url, http_client_factory=lambda: httpx2.AsyncClient(trust_env=False))
        async with (
            httpx2.AsyncClient(auth=auth, trust_env=False, timeout=60) as http,
            Client(streamable_http_client(served.url, http_client=http)) as client,
        ):
            result = await client.call_tool("recall", {"query": "kettle"})
        await asyncio.gather(*browsing)
        return result.model_dump(by_alias=True)

    assert seen(finish(use())) == {"work", "general"}
    key = keys(served.member)["python"]
    assert key.collections == {"work": "write", "general": "read"}
    assert set(key.scopes) == {"memory:read", "memory:write", "memory:forget"}


def test_the_typescript_client_signs_in_and_refreshes(served, system_programs):
    node = require_program("node")
    require_program("npm")
    folder = subprocess.run([ROOT / "packaging/test-mcp-client"], stdout=subprocess.PIPE, text=True, check=True).stdout
    command = [node, f"{folder.strip()}/sign-in.js", served.url, "recall", '{"query": "kettle"}']
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        callback = served.approve(process.stdout.readline().strip(), "diary:read", "")
        answer = json.loads(process.communicate(f"{callback}\n", timeout=120)[0])
    assert ([seen(result) for result in answer["results"]], answer["rotated"]) == ([{"diary"}] * 2, True)
    assert keys(served.member)["typescript.example"].scopes == ["memory:read"]


def test_a_browser_takes_the_code_and_moves_on_by_itself(served, browser):
    callback = f"{served.origin}/callback"
    host = Host(served, redirect_uris=[callback])
    with browser.new_page() as page:
        page.goto(str(host.address(redirect_uri=callback)))
        for typed, shown in (("2222", "That code is wrong"), (served.code().lower(), "Finish at the terminal")):
            page.get_by_label("Code").fill(typed)
            page.get_by_role("button").click()
            page.get_by_text(shown).wait_for()
        served.agree("general", "browser")
        page.wait_for_url(f"{callback}?*")
        assert seen(call(served, host.exchange(query_of(page.url)["code"], redirect_uri=callback))) == {"general"}


def test_each_host_signs_with_its_own_key_and_revoking_that_key_ends_only_that_host(served):
    phone, bot = Host(served), Host(served)
    phones, bots = phone.connect("diary", "phone"), bot.connect("general:read, work", "bot")
    owners = {"access_token": served.member.path.with_suffix(".mcp-token").read_text().strip()}

    with ThreadPoolExecutor(9) as pool:
        together = list(pool.map(lambda tokens: seen(call(served, tokens)), [phones, bots, owners] * 3))
    assert together == [{"diary"}, {"general", "work"}, set(NOTES)] * 3
    assert not call(served, bots, "brief")["isError"]
    assert call(served, bots, "remember", text="A fact for all", collection="general")["isError"]
    made = call(served, bots, "remember", text="Invoices go out on Fridays")["structuredContent"]
    assert served.member.agent.read(made).json()["collection"] == "work"
    assert call(served, phones, "forget", id=made["id"])["isError"]
    assert not call(served, bots, "forget", id=made["id"])["isError"]

    served.member.run("keys", "--revoke", "phone")
    assert (phone.refresh(phones)["error"], call(served, phones)) == ("invalid_grant", 401)
    assert seen(call(served, bot.refresh(bots))) == {"general", "work"}


def test_a_wrong_code_gets_nothing_and_a_replayed_one_ends_the_host(served):
    host, other = Host(served), Host(served)
    code = host.get_code("work", "replayed")
    for wrong, error in [
        ({"code_verifier": other.verifier}, "invalid_grant"),
        (other.credentials, "invalid_grant"),
        ({"client_secret": other.credentials["client_secret"]}, "invalid_client"),
        ({"redirect_uri": "https://other.example/"}, "invalid_request"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
    ]:
        assert host.exchange(code, **wrong)["error"] == error
    assert host.exchange(code[:-1])["error"] == "invalid_grant"
    tokens = host.exchange(code, resource=served.url)
    assert host.exchange(code, code_verifier=other.verifier)["error"] == "invalid_grant"
    assert seen(call(served, tokens)) == {"work"}  # Having seen the code is not enough to end it.

    assert host.exchange(code)["error"] == host.refresh(tokens)["error"] == "invalid_grant"
    assert call(served, tokens) == 401
    assert "replayed" not in keys(served.member)
    served.until("'replayed' is disconnected")


def test_a_refresh_token_works_once_and_a_host_that_gives_up_its_token_loses_its_key(served):
    host, other = Host(served), Host(served)
    first = host.connect("work", "leaver")
    assert other.refresh(first)["error"] == "invalid_grant"
    second = host.refresh(first)
    assert host.refresh(first)["error"] == "invalid_grant"
    assert call(served, {"access_token": second["refresh_token"]}) == 401
    assert other.post("/revoke", token=second["access_token"]).is_success
    assert seen(call(served, second)) == {"work"}

    assert host.post("/revoke", token=second["refresh_token"]).is_success
    assert (call(served, second), host.refresh(second)["error"]) == (401, "invalid_grant")
    assert "leaver" not in keys(served.member)


def test_a_stranger_stores_nothing_asks_nothing_and_cannot_use_up_the_owners_code(served):
    code = served.code()
    served.until("your own host opened.\n")
    before = kept(served.member)
    for _ in range(20):
        page = web.get(Host(served, client_name="Trust me").address(), follow_redirects=True)
        assert "host.example" in page.text and "Trust me" not in page.text
        assert web.post(page.url, data={"code": "2222-2222-2222"}).status_code == 403
    assert web.post(page.url, data={"code": "é"}).status_code == web.post(page.url).status_code == 403
    assert web.post(page.url, data={"code": code}, headers={"Origin": "https://page.example"}).status_code == 403
    assert web.get(f"{served.origin}/approve/wait?ticket=é").status_code == 400
    assert web.get(f"{page.url}x").status_code == 400
    assert web.post(f"{served.origin}/register", content=b" " * 20_000).status_code == 413
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    assert web.post(f"{served.origin}/token", content=b"no form", headers=form).status_code == 400
    assert kept(served.member) == before

    own = web.get(Host(served, client_name="A\x1b[2J\nApproved." + "x" * 900).address(), follow_redirects=True)
    waiting = web.post(own.url, data={"code": code}).next_request.url
    assert web.post(page.url, data={"code": code}).status_code == 403  # It works once.
    assert web.get(waiting).status_code == 200
    first, second, _ = served.answer("Is that the host", "").split("\n")
    assert first == "Your code was typed. Access would go to host.example."
    assert second.isprintable() and len(second) < 120
    served.until("It was not connected")
    assert query_of(web.get(waiting).headers["location"])["error"] == "access_denied"
    assert kept(served.member) == before


def test_a_wrong_request_is_refused_and_sends_the_browser_nowhere(served):
    for uri in (
        "http://host.example/",
        "javascript:alert(1)",
        "https://a@host.example/",
        f"{CALLBACK}#",
        CALLBACK * 99,
    ):
        assert web.post(f"{served.origin}/register", json={"redirect_uris": [uri]}).status_code == 400
    host = Host(served)
    for wrong in (
        {"client_id": f"A{host.credentials['client_id']}"},
        {"redirect_uri": "https://other.example/"},
        {"resource": "https://other.example/mcp"},
        {"code_challenge_method": "plain"},
        {"code_challenge": ""},
        {"state": "x" * 9_000},
    ):
        assert web.get(host.address(**wrong)).status_code == 400


def test_a_slip_at_the_terminal_is_pointed_out_and_replaces_no_key(served):
    served.member.run("grant", "--name", "laptop", "--out", served.member.path.with_name("laptop.json"))
    laptop = keys(served.member)["laptop"]
    served.type_code(Host(served).address())
    served.answer("Is that the host", "y")
    served.answer("Which may it use", "")
    served.answer("Which may it use", "Work")
    assert "case" in served.answer("Use it as a new collection", "")
    served.answer("Which may it use", "work")
    served.answer("A name for its key", "laptop")
    served.answer("Replace it", "")
    served.answer("A name for its key", "second-thoughts")
    served.answer("Connect second-thoughts", "n")
    served.until("It was not connected")
    assert keys(served.member)["laptop"] == laptop and "second-thoughts" not in keys(served.member)


def test_a_host_outlasts_a_restart_with_no_terminal_and_no_file_holds_its_tokens(program, server, tmp_path):
    member, port = with_notes(server, tmp_path), free_port()
    with serving(program, member, port=port) as served:
        host = Host(served)
        waiting = served.type_code(host.address())
        for question, line in [("Is that", "y"), ("Which may", "work, diary"), ("A name", ""), ("social", "y")]:
            served.answer(question, line)
        served.answer("Connect host.example", "y")
        served.until("Approved")
        code = query_of(web.get(waiting).headers["location"])["code"]
        tokens = host.exchange(code)
        assert "social" in keys(member)["host.example"].scopes
        with pytest.raises(Failure, match="Stop that one"), hosts.kept_beside(member.path):
            pass
    for path, content in kept(member).items():
        assert path.stat().st_mode & 0o077 == 0
        for secret in (code, tokens["access_token"], tokens["refresh_token"], host.credentials["client_secret"]):
            assert secret[9:25].encode() not in content

    with serving(program, member, "--collection", "diary", port=port, stdin=subprocess.DEVNULL) as served:
        served.until("no new one can connect")
        assert seen(call(served, tokens)) == seen(call(served, host.refresh(tokens))) == {"diary"}
        assert web.get(host.address(), follow_redirects=True).status_code == 503


def test_behind_a_tunnel_it_answers_to_its_public_name_and_says_where_to_sign_in(program, server, tmp_path):
    origin, port = "https://memory.example", free_port()
    with (
        serving(program, Member(server.url, tmp_path), port=port, origin=origin),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as tunnel,
    ):
        tunnel.headers["Host"] = "memory.example"
        refused, where = tunnel.post("/mcp"), "/.well-known/oauth-protected-resource/mcp"
        assert refused.status_code == 401
        assert f'resource_metadata="{origin}{where}"' in refused.headers["www-authenticate"]
        resource = tunnel.get(where).json()
        assert (resource["resource"], resource["authorization_servers"]) == (f"{origin}/mcp", [origin])
        metadata = tunnel.get("/.well-known/oauth-authorization-server").json()
        assert (metadata["issuer"], metadata["revocation_endpoint"]) == (origin, f"{origin}/revoke")
        assert metadata["code_challenge_methods_supported"] == ["S256"]
        assert tunnel.get(where, headers={"Host": "rebound.example"}).status_code == 421


# What takes time, or a server that is down, is tried without the process.


@pytest.fixture
def oauth(server, tmp_path):
    with hosts.kept_beside(Member(server.url, tmp_path).path) as approved:
        yield provider.Provider("https://memory.example", approved)


def asking():
    return approval.Asking("client", "", CALLBACK, True, "challenge", None, [])


def approved(oauth, name="host"):
    oauth.approve(visit := approval.Visit(asking()), name, [Scope.MEMORY_READ], {"work": "read"})
    return finish(oauth.load_authorization_code(None, query_of(visit.answer)["code"]))


def refreshed(oauth, tokens):
    return finish(oauth.exchange_refresh_token(None, finish(oauth.load_refresh_token(None, tokens.refresh_token)), []))


def finish(coroutine):
    """In a thread, since the browser's fixture may have an event loop running in this one."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, coroutine).result()


def later(monkeypatch, seconds):
    for module in (approval, hosts, provider):
        monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: time.time() + seconds))


def key_names(oauth):
    return set(keys(SimpleNamespace(path=oauth.hosts.owner))) - {None}


def test_codes_and_access_tokens_expire_and_a_host_that_never_came_loses_its_key(oauth, monkeypatch):
    tokens = finish(oauth.exchange_authorization_code(None, approved(oauth)))
    assert approved(oauth, "never-came").expires_at <= time.time() + hosts.CODE_SECONDS
    code = oauth.approvals.new_code()
    oauth.hosts.tidy()
    assert finish(oauth.load_access_token(tokens.access_token)) and key_names(oauth) == {"host", "never-came"}

    later(monkeypatch, provider.ACCESS_SECONDS + 1)
    oauth.hosts.tidy()
    assert oauth.approvals.admit(asking(), code) is None
    assert finish(oauth.load_access_token(tokens.access_token)) is None
    assert finish(oauth.load_access_token(refreshed(oauth, tokens).access_token))
    assert key_names(oauth) == {host.name for host in oauth.hosts} == {"host"}


def test_an_old_refresh_token_that_comes_back_later_ends_the_host(oauth, monkeypatch):
    first = finish(oauth.exchange_authorization_code(None, approved(oauth)))
    newest = refreshed(oauth, refreshed(oauth, first))
    later(monkeypatch, provider.RACE_SECONDS + 1)
    with pytest.raises(TokenError):
        refreshed(oauth, first)
    assert finish(oauth.load_access_token(newest.access_token)) is None
    assert key_names(oauth) == set()
    assert {path.name for path in kept(SimpleNamespace(path=oauth.hosts.owner))} == {".gitignore", "hosts.json", "lock"}


def test_a_server_that_is_down_costs_no_host_its_tokens(oauth, monkeypatch):
    def down(*_):
        raise Unreachable("It is down.")

    tokens = finish(oauth.exchange_authorization_code(None, approved(oauth)))
    with monkeypatch.context() as patch:
        patch.setattr(Api, "read_me", down)
        oauth.hosts.tidy()
        assert finish(oauth.load_access_token(tokens.access_token))
        with pytest.raises(HTTPException, match="503"):
            refreshed(oauth, tokens)
    assert refreshed(oauth, tokens)


def test_a_body_that_never_comes_is_not_waited_for(monkeypatch):
    async def read_body(scope, receive, send):
        await Request(scope, receive).body()

    monkeypatch.setattr(app, "BODY_SECONDS", 0.01)
    with pytest.raises(ClientDisconnect):
        finish(app.BodyDeadline(read_body)({"type": "http"}, asyncio.Event().wait, None))


def test_a_token_is_for_one_public_url(oauth):
    tokens = finish(oauth.exchange_authorization_code(None, approved(oauth)))
    moved = provider.Provider("https://other.example", oauth.hosts)
    assert finish(moved.load_access_token(tokens.access_token)) is None
    assert finish(moved.load_refresh_token(None, tokens.refresh_token)) is None


@pytest.mark.parametrize("content", ["", '{"version": 2, "signing_secret": "", "hosts": []}'])
def test_a_list_of_hosts_that_cannot_be_read_is_named_and_left_alone(tmp_path, content):
    (folder := tmp_path / "ada.mcp-hosts").mkdir(0o700)
    (folder / "hosts.json").write_text(content)
    with pytest.raises(BadUsage, match=r"hosts\.json is damaged"), hosts.kept_beside(tmp_path / "ada.json"):
        pass
    assert (folder / "hosts.json").read_text() == content
    folder.chmod(0o755)
    with pytest.raises(BadUsage, match="chmod 700"), hosts.kept_beside(tmp_path / "ada.json"):
        pass


def test_it_starts_only_with_an_https_origin_and_the_master_key(server, tmp_path):
    assert provider.public_origin("https://Memory.Example:443/mcp") == "https://memory.example"
    member = Member(server.url, tmp_path)
    for url, said in [
        ("http://memory.example", "https://"),
        ("https://memory.example/a", "only a scheme"),
        ("", "host"),
    ]:
        with pytest.raises(BadUsage, match=said):
            member.run("mcp", "--http", "0", "--public-url", url)
    with pytest.raises(BadUsage, match="goes with --http"):
        member.run("mcp", "--public-url", "https://memory.example")
    joining.grant(member.path, [Scope.MEMORY_READ], agent := tmp_path / "agent.json", name="agent")
    member.path = agent
    with pytest.raises(BadUsage, match="no master key"):
        member.run("mcp", "--http", "0", "--public-url", "https://memory.example")
