"""The links of `appliance muse open`, and how a page learns why its key has ended."""

import json
import re
import sys

import pytest

from appliance.client import joining
from appliance.client.transport import Credentials
from appliance.protocol.errors import BadUsage, Failure
from appliance.protocol.keys import MEMORY_SCOPES, SecretKey
from tests.commands import Member
from tests.harness import RECORDS, Agent, eventually, note, ok, refusal
from tests.identity.page_links import PageLink

ENDED = (410, "link_ended")


def agents(muse, link, opened):
    keys = {"studio": link.studio_key, "memory": link.memory_key}
    return [Agent(muse.muse, Credentials(muse.id, opened[name]["key_id"], key)) for name, key in keys.items()]


def test_a_link_gives_one_browser_its_keys_and_a_lost_answer_can_be_asked_for_again(server, muse):
    link, other = PageLink(server, muse), SecretKey.generate()
    assert refusal(link.use(signer=other)) == (401, "bad_signature")
    code = ok(server.http.get(f"/api/pairings/{link.id}"))["code"]
    assert muse.master.post(f"/api/me/pairings/{code}/approve", {"scopes": list(MEMORY_SCOPES)}).status_code == 404

    opened = ok(link.use())
    assert ok(link.use()) == opened
    assert refusal(link.use(studio_key=other.public.text)) == refusal(link.use(memory_key=other.public.text)) == ENDED
    studio, memory = agents(muse, link, opened)
    assert (studio.get(RECORDS).status_code, memory.get("/api/me/home/draft").status_code) == (403, 403)
    written = ok(memory.post(RECORDS, note()), 201)
    ok(studio.delete("/api/me/studio"))
    assert refusal(memory.get(RECORDS)) == (401, "unknown_key") and refusal(link.use()) == ENDED
    assert ok(muse.read(written))["provenance"]["key_name"].startswith("Memory page ")


def test_a_link_to_the_studio_gives_no_memory_and_a_paired_browser_keeps_its_key(server, muse):
    first, second = PageLink(server, muse, scopes=()), PageLink(server, muse)
    paired = ok(first.use())
    assert paired["memory"] is None
    assert ok(second.use(studio_key=first.studio_key.public.text))["studio"] == paired["studio"]


def test_a_link_ends_after_two_minutes_when_withdrawn_and_with_the_master_key(server, tmp_path):
    ada = Member(server.url, tmp_path)
    late, withdrawn, rotated = (PageLink(server, ada.agent) for _ in range(3))
    server.sql("UPDATE pairing SET expires_ms = expires_ms - 120000 WHERE id = ?", late.id)
    ok(server.http.delete(f"/api/pairings/{withdrawn.id}"))
    assert refusal(late.use()) == refusal(withdrawn.use()) == ENDED
    ada.run("rotate")
    assert refusal(rotated.use()) == ENDED


def test_only_the_master_key_makes_links_and_only_so_many(server, muse):
    asked = {"public_key": SecretKey.generate().public.text}
    assert refusal(muse.post("/api/me/pairings", asked)) == (403, "master_key_required")
    assert muse.master.post("/api/me/pairings", asked | {"scopes": ["social", "memory:read"]}).status_code == 400
    assert [muse.master.post("/api/me/pairings", asked).status_code for _ in range(21)] == [201] * 20 + [429]


@pytest.mark.fast
def test_a_key_that_expired_is_told_from_one_that_was_revoked_even_after_its_time(live):
    server, muse = live, live.join()
    link = PageLink(server, muse)
    studio, memory = agents(muse, link, opened := ok(link.use()))
    ok(studio.delete("/api/me/studio/memory-key"))
    server.sql("UPDATE muse_key SET expires_ms = 1 WHERE id = ?", opened["studio"]["key_id"])

    def details():
        return [agent.get("/api/me").json()["error"]["details"] for agent in (studio, memory)]

    assert details() == [{"expired": True}, {}]
    server.stop()
    server.start()  # Every start sweeps away the keys that have expired.
    eventually(lambda: not server.sql("SELECT 1 FROM muse_key WHERE id = ?", opened["studio"]["key_id"]))
    assert details() == [{"expired": True}, {}]


BROWSER = """
import json, os, re, sys, urllib.request
path = sys.argv[1].removeprefix("file://")
seen = {"arguments": sys.argv[1:], "mode": os.stat(path).st_mode & 0o777, "page": open(path).read()}
json.dump(seen, open(os.path.join(os.environ["HOME"], "seen.json"), "w"))
sys.exit(1)
"""


def test_the_secret_is_in_no_argument_and_a_browser_that_fails_leaves_no_link(server, tmp_path, monkeypatch):
    ada = Member(server.url, tmp_path)
    (tmp_path / "browser.py").write_text(BROWSER)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("BROWSER", f"{sys.executable} {tmp_path / 'browser.py'} %s")
    with pytest.raises(Failure, match="open --print"):
        ada.run("open")
    seen = json.loads((tmp_path / "seen.json").read_text())
    link_id, secret = re.search(r"link=(\w+).*?secret=([\w-]+)", seen["page"]).groups()
    assert seen["mode"] == 0o600 and secret not in str(seen["arguments"]) + server.log.read_text()
    assert not list(tmp_path.glob("*.html"))
    assert ok(server.http.get(f"/api/pairings/{link_id}"))["status"] == "declined"


def test_with_no_desktop_it_prints_the_link_and_a_console_key_cannot_make_one(server, tmp_path, monkeypatch):
    for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSH_CONNECTION", "elsewhere")
    ada = Member(server.url, tmp_path)
    assert ada.text("open").startswith(f"{server.url}/memory#link=")
    assert ada.json("open", "studio", "--print")["url"].startswith(f"{server.url}/studio#link=")
    joining.grant(ada.path, MEMORY_SCOPES, tmp_path / "agent.json", name="agent")
    ada.path = tmp_path / "agent.json"
    with pytest.raises(BadUsage, match="master key"):
        ada.run("open")
