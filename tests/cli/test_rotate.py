import json
import shutil
import subprocess
import threading
import time

import pytest

from appliance.client import identity, joining
from appliance.client.muse import Muse
from appliance.protocol.encoding import b64
from appliance.protocol.errors import BadUsage, Failure
from appliance.protocol.keys import SecretKey
from tests.commands import Member
from tests.harness import ok, refusal
from tests.proxy import proxy_to

ROTATE = "/api/me/rotate"


@pytest.fixture
def proxy(server):
    with proxy_to(server) as running:
        yield running


@pytest.fixture
def member(proxy, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    return Member(proxy.url, tmp_path)


def key_on(server, member):
    return ok(server.http.get(f"/api/muses/{member.handle}"))["public_key"]


def test_rotate_keeps_the_muse_its_memory_and_the_old_secret(server, member):
    record, leaked = member.json("remember", "kept"), member.agent
    done = member.json("rotate")
    assert done["public_key"] == key_on(server, member) != leaked.muse.key.public.text
    assert refusal(leaked.master.get("/api/me")) == refusal(leaked.read(record)) == (401, "unknown_key")
    assert ok(member.agent.read(record))["payload"] == {"text": "kept"}
    assert [key.seed for key in Muse.load(member.path).former_keys] == [leaked.muse.key.seed]
    assert member.path.stat().st_mode & 0o777 == 0o600


def test_a_lost_answer_is_recovered_in_the_same_run(server, proxy, member):
    proxy.faults[ROTATE] = ["lose_answer"]
    assert member.json("rotate")["public_key"] == key_on(server, member)


def test_a_run_killed_as_the_server_commits_is_finished_by_the_next(server, proxy, member):
    committed = threading.Event()
    proxy.faults[ROTATE] = [lambda: (running.kill(), committed.set())]
    running = subprocess.Popen([*server.program, "muse", "rotate", "--identity", member.path], env=server.env)
    assert committed.wait(60) and running.wait() < 0
    with pytest.raises(Failure, match="middle of a rotation"):
        member.json("remember", "not yet")
    installed = key_on(server, member)
    assert member.json("rotate")["public_key"] == installed == key_on(server, member)
    assert member.json("remember", "now")["provenance"]["actor_id"] == member.id


def test_rotations_that_were_never_confirmed_are_all_overtaken(server, proxy, member):
    proxy.faults[ROTATE] = ["lose_answer", *["lose_request"] * 3]
    with pytest.raises(Failure, match="unfinished"):
        member.json("rotate")
    assert member.json("rotate", "--again")["public_key"] == key_on(server, member)
    assert len(identity.load(member.path).former_secrets) == 2


def test_a_server_that_is_down_keeps_its_key_until_it_is_told(server, proxy, member, own):
    joining.join(member.path, own.url, member.handle)
    old = key_on(server, member)
    proxy.faults[ROTATE] = ["lose_request"] * 4
    failed = own.run("muse", "rotate", "--json", "--identity", member.path, exits=1)
    done = json.loads(failed.stdout)
    assert (done["rotated"], list(done["unfinished"])) == ([own.url], [proxy.url])
    assert (key_on(own, member), key_on(server, member)) == (done["public_key"], old)
    assert Muse.load(member.path, proxy.url).call("GET", "/api/me")["actor_id"] == member.id
    assert member.json("rotate")["public_key"] == done["public_key"] == key_on(server, member)


def test_a_chosen_key_is_used_and_a_replaced_one_is_refused(server, member, tmp_path):
    key, old = SecretKey.generate(), shutil.copy(member.path, tmp_path / "old.json")
    (tmp_path / "seed").write_text(b64(key.seed))
    for _ in range(2):
        member.json("rotate", "--key-file", tmp_path / "seed")
    before = member.path.read_bytes()
    with pytest.raises(BadUsage, match="replaced before"):
        member.json("rotate", "--key-file", old)
    assert (key_on(server, member), member.path.read_bytes()) == (key.public.text, before)


def test_a_message_sealed_to_an_old_key_still_opens(proxy, member, tmp_path):
    sender = Member(proxy.url, tmp_path)
    sender.json("send", member.handle, "before")
    for _ in range(2):
        member.json("rotate")
    assert [message["text"] for message in member.json("inbox")["items"]] == ["before"]
