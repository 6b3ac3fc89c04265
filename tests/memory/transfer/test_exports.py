import hashlib
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import msgspec
import pytest
from markdown_it import MarkdownIt

from appliance.client import exports, joining
from appliance.client.muse import Muse
from appliance.client.transport import sign
from appliance.protocol import transfer
from appliance.protocol.keys import Scope
from tests.harness import Agent, citing, ok, refusal

EXPORTS = "/v1/me/memory/exports"


def export(muse, **options):
    return ok(muse.post(EXPORTS, {}, **options), 201)


def part(muse, manifest, number=0):
    return muse.get(f"{EXPORTS}/{manifest['id']}/parts/{number}")


@pytest.fixture(scope="module")
def large(server, tmp_path_factory):
    """An identity file whose memory takes two parts."""
    path = tmp_path_factory.mktemp("large") / "muse.json"
    muse = Agent(joining.join(path, server.url, "large", memory=True))
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(muse.remember, ["x" * 32_000] * 560))
    return path


def test_an_export_has_a_signed_manifest_and_every_revision(server, muse):
    first = muse.remember("one")
    second = muse.correct(first, "two")
    manifest = export(muse, key="k")
    assert export(muse, key="k") == ok(muse.get(f"{EXPORTS}/{manifest['id']}")) == manifest
    instance_key = ok(server.http.get("/api/memory-policy"))["instance_key"]
    transfer.verify(msgspec.convert(manifest, transfer.Manifest), instance_key)
    content = part(muse, manifest).content
    assert manifest["parts"] == [{"part": 0, "bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}]
    lines = [json.loads(line) for line in content.splitlines()]
    assert [(line["replaced"], line["payload"]) for line in lines] == [
        (True, first["payload"]),
        (False, second["payload"]),
    ]
    assert {part(muse, manifest, number).status_code for number in (1, -1, "x", "00")} == {404}


def test_an_empty_memory_exports_one_empty_part(muse):
    manifest = export(muse)
    assert (manifest["records"], part(muse, manifest).status_code, part(muse, manifest).content) == (0, 200, b"")


def test_every_download_is_signed_and_checked_against_the_current_key(server, muse):
    muse.remember()
    manifest = export(muse)
    assert refusal(server.http.get(f"{EXPORTS}/{manifest['id']}/parts/0")) == (401, "signature_required")
    assert refusal(part(server.join(), manifest)) == (404, "not_found")
    assert refusal(part(muse.with_scopes(Scope.MEMORY_READ), manifest)) == (403, "scope_required")
    assert refusal(part(muse, manifest)) == (401, "unknown_key")


def test_a_forget_purges_the_exports_that_hold_the_record_and_no_other(server, muse):
    muse.remember()
    earlier = export(muse)
    record = muse.remember()
    holding = export(muse)
    ok(muse.forget(record))
    assert refusal(part(muse, holding)) == refusal(muse.get(f"{EXPORTS}/{holding['id']}")) == (410, "export_gone")
    assert not (server.data / "exports" / holding["id"]).exists()
    assert part(muse, earlier).status_code == 200


def test_a_fourth_export_replaces_the_oldest(muse):
    assert [part(muse, manifest).status_code for manifest in [export(muse) for _ in range(4)]] == [410, 200, 200, 200]


def test_an_export_is_gone_after_24_hours_with_a_receipt_and_its_records_stay(own):
    muse = own.join()
    record = muse.remember()
    manifest = export(muse)
    own.sql("UPDATE memory_export SET expires_ms = expires_ms - 24 * 3600 * 1000")
    assert refusal(part(muse, manifest)) == (410, "export_gone")
    own.restart()
    assert list((own.data / "exports").iterdir()) == []
    ok(muse.forget(muse.remember()))
    assert ("memory_export", "expired") in [(line["kind"], line["reason"]) for line in own.burn_log()]
    assert ok(muse.read(record)) == record


def test_no_export_comes_back_with_a_restore(own, restored):
    muse = own.join()
    manifest = export(muse)
    restored(own, own.backup())
    assert refusal(part(muse, manifest)) == (410, "export_gone")


@pytest.mark.slow
def test_parts_are_at_most_16_mib_and_an_interrupted_export_resumes(server, large, tmp_path):
    folder = tmp_path / "export"
    server.run("muse", "export", "--out", folder, "--identity", large)
    sizes = [listed.bytes for listed in exports.read_manifest(folder).parts]
    assert len(sizes) == 2
    assert (16 << 20) - 40_000 < sizes[0] <= 16 << 20
    assert "not empty" in server.run("muse", "export", "--out", folder, "--identity", large, exits=2).stderr
    kept, lost = (folder / "part-0.jsonl").stat(), (folder / "part-1.jsonl").read_bytes()
    (folder / "part-1.jsonl").unlink()
    server.run("muse", "export", "--out", folder, "--identity", large)
    assert ((folder / "part-0.jsonl").stat().st_ino, (folder / "part-1.jsonl").read_bytes()) == (kept.st_ino, lost)
    assert kept.st_mode & 0o777 == 0o600


@pytest.mark.slow
def test_a_key_replaced_in_the_middle_of_a_download_gets_no_more_of_it(server, large):
    muse = Agent(Muse.load(large))
    manifest = export(muse)
    target = f"{EXPORTS}/{manifest['id']}/parts/0"
    headers = sign(muse.credentials, server.url, "GET", target) | {"Host": "x", "Connection": "close"}
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)
        connection.connect(("127.0.0.1", server.port))
        connection.sendall("\r\n".join([f"GET {target} HTTP/1.1", *map(": ".join, headers.items()), "", ""]).encode())
        assert connection.recv(12) == b"HTTP/1.1 200"
        muse.with_scopes(Scope.SOCIAL)
        received = len(connection.makefile("rb").read())
    joining.grant(large, joining.EVERY_SCOPE)
    assert received < manifest["parts"][0]["bytes"] / 2


@pytest.mark.parametrize("work", ["search", "list", "brief", "export", "stage"])
def test_a_key_revoked_after_its_signature_was_checked_gets_nothing(server, muse, work):
    muse.remember("private words")
    manifest = export(muse)
    staged = ok(muse.post("/v1/me/memory/imports", {"manifest": manifest}), 201)
    request = {
        "search": ("POST", "/v1/me/memory/search", {"query": "private"}),
        "list": ("GET", "/v1/me/memory/records"),
        "brief": ("GET", "/v1/me/brief?include=continuity"),
        "export": ("POST", EXPORTS, {}),
        "stage": ("PUT", f"/v1/me/memory/imports/{staged['id']}/parts/0", part(muse, manifest).content),
    }[work]
    with ThreadPoolExecutor(1) as thread, closing(apsw.Connection(str(server.database))) as revoker:
        revoker.set_busy_timeout(10_000)
        # Until this commits, the server sees the key as good, and can do all of the work but answer.
        revoker.execute("BEGIN IMMEDIATE; DELETE FROM muse_key WHERE id = ?", (muse.credentials.key_id,))
        answer = thread.submit(muse.send, *request)
        time.sleep(0.2)
        revoker.execute("COMMIT")
    assert refusal(answer.result()) == (401, "unknown_key")
    assert server.sql("SELECT parts FROM memory_import WHERE id = ?", staged["id"]) == [("[]",)]


def test_the_owner_can_list_show_correct_and_export_for_reading(server, tmp_path):
    path = tmp_path / "muse.json"
    muse = Agent(joining.join(path, server.url, "owner", memory=True))
    source = muse.remember("Ada likes tea", subject="<b>Ada</b>")
    derived = muse.remember(
        "```\n# not a heading ![](http://x.example/y)\n\x1b[2J", kind="claim", sources=citing(source)
    )

    def run(*args):
        return server.run("muse", *args, "--identity", path).stdout

    run("memory", "correct", source["id"], "Ada likes coffee")
    listing = run("memory", "list")
    assert "Ada likes coffee" in listing
    assert "(invalidated)" in listing
    assert "\x1b" not in listing + run("memory", "show", derived["id"])
    assert "Ada likes tea" in run("memory", "show", source["id"], "--history")
    assert json.loads(run("memory", "correct", derived["id"], "--json"))["state"] == "active"
    assert [item["id"] for item in json.loads(run("memory", "list", "--kind", "claim", "--json"))["items"]] == [
        derived["id"]
    ]

    assert [json.loads(line) for line in run("export", "--format", "jsonl").splitlines()] == [
        ok(muse.read(record)) for record in (source, derived)
    ]
    run("export", "--format", "markdown", "--out", tmp_path / "memory.md")
    html = MarkdownIt().render((tmp_path / "memory.md").read_text())
    assert "Ada likes coffee" in html
    assert (html.count("<h"), "<img" in html, "<b>" in html) == (2, False, False)
