"""Imports on one server. test_handoff.py has those between two."""

import json

import msgspec
import nacl.public
import nacl.signing
import pytest

from appliance.client import exports, joining
from appliance.protocol import transfer
from appliance.protocol.encoding import b64, sha256_hex, unb64
from appliance.protocol.errors import ApiError
from appliance.protocol.keys import SecretKey
from tests.harness import RECORDS, Agent, citing, note, ok, refusal

MEMORY = "/v1/me/memory"


class Exported:
    """A muse's export, on its way to another muse."""

    def __init__(self, source, destination, collections=()):
        self.source, self.destination = source, destination
        self.manifest = exports.create_export(source.muse, collections)
        self.content = exports.download(source.muse, self.manifest, self.manifest.parts[0])
        self.path = None

    def open(self):
        self.path = (
            f"{MEMORY}/imports/{ok(self.destination.post(f'{MEMORY}/imports', {'manifest': self.manifest}), 201)['id']}"
        )
        return self

    def upload(self, content=None):
        return self.destination.put(f"{self.path}/parts/0", self.content if content is None else content)

    def head(self, challenge):
        request = {"manifest": self.manifest, "challenge": challenge, "target_actor_id": self.destination.id}
        return ok(self.source.post(f"{MEMORY}/heads", request))

    def decision(self):
        preview = ok(self.destination.get(self.path))
        return {
            "decision": "import",
            "preview_revision": preview["preview_revision"],
            "head": self.head(preview["challenge"]),
        }

    def apply(self, decision=None, **options):
        return self.destination.post(f"{self.path}/apply", decision or self.decision(), **options)


@pytest.fixture
def exported(server, muse):
    muse.first = muse.remember("lighthouse")
    muse.second = muse.remember("harbour", sources=citing(muse.first))
    destination = server.join()
    exports.pin_authority(destination.muse, muse.muse)
    return Exported(muse, destination)


def test_what_is_staged_cannot_be_seen_until_it_is_applied_and_is_then_untrusted(exported):
    there, record = exported.destination, exported.source.first
    assert ok(exported.open().upload())["missing_parts"] == []
    assert (there.find("lighthouse"), ok(there.get(RECORDS))["items"], there.read(record).status_code) == ([], [], 404)
    assert ok(there.get("/v1/me/brief?include=continuity"))["continuity"]["episodes"] == []
    decision = exported.decision()
    assert ok(exported.apply(decision, key="k"))["imported"] == ok(exported.apply(decision, key="k"))["imported"] == 2
    assert refusal(exported.apply(decision)) == (409, "import_applied")
    assert ok(there.read(record)) == record | {"untrusted": True}
    assert ok(there.post(f"{MEMORY}/search", {"query": "lighthouse"}))["items"][0]["untrusted"]


def test_an_altered_or_missing_part_or_manifest_is_refused(exported):
    altered = msgspec.structs.replace(exported.manifest, records=1)
    assert refusal(exported.destination.post(f"{MEMORY}/imports", {"manifest": altered})) == (400, "bad_manifest")
    exported.open()
    assert refusal(exported.upload(exported.content.replace(b"harbour", b"harbors"))) == (400, "part_altered")
    assert refusal(exported.upload(b"")) == (400, "part_altered")
    answer = exported.apply()
    assert (refusal(answer), answer.json()["error"]["details"]) == ((409, "parts_missing"), {"missing_parts": [0]})


def test_an_archive_cannot_vouch_for_itself(server, exported):
    exported.destination = server.join()
    ok(exported.open().upload())
    assert refusal(exported.apply()) == (409, "authority_not_pinned")
    pin = {"public_key": exported.manifest.source.instance_key, "origin": server.url}
    assert refusal(exported.destination.put(f"{MEMORY}/authority", pin)) == (403, "master_key_required")
    ok(exported.destination.master.put(f"{MEMORY}/authority", pin))
    assert refusal(exported.apply()) == (400, "head_wrong_key")


def test_only_the_exporting_muse_gets_a_head_for_an_export(server, exported):
    request = {"manifest": exported.manifest, "challenge": "c", "target_actor_id": exported.destination.id}
    assert refusal(exported.destination.post(f"{MEMORY}/heads", request)) == (400, "foreign_manifest")


def test_an_archive_older_than_the_last_forget_is_stale(exported):
    ok(exported.source.forget(exported.source.second))
    ok(exported.open().upload())
    assert refusal(exported.apply()) == (409, "archive_stale")
    assert ok(exported.destination.get(RECORDS))["items"] == []
    exported.destination = exported.source
    assert refusal(exported.open().upload()) == (409, "archive_stale")


def test_a_forget_purges_a_staged_import_that_holds_the_record_even_once_its_head_is_signed(server, exported):
    ok(exported.open().upload())
    decision = exported.decision()
    staged = "SELECT count(*) FROM memory_staged WHERE id = ?"
    assert server.sql(staged, exported.source.first["id"]) == [(1,)]
    ok(exported.source.forget(exported.source.first))
    assert server.sql(staged, exported.source.first["id"]) == [(0,)]
    assert refusal(exported.apply(decision)) == (410, "import_gone")


def test_records_that_are_here_already_are_kept_and_what_cites_their_old_revisions_is_invalidated(exported):
    source, there = exported.source, exported.destination
    ok(exported.open().upload())
    ok(exported.apply())
    corrected = ok(there.read(there.correct(source.first, "changed here")))
    third = source.remember("third", sources=citing(source.first))
    again = Exported(source, there).open()
    assert ok(again.upload())["already_present"] == 2
    assert ok(again.apply())["imported"] == 1
    assert ok(there.read(source.first)) == corrected
    assert ok(there.read(third))["state"] == "invalidated"


def test_a_staged_import_can_be_discarded_and_expires(server, exported):
    ok(exported.open().upload())
    assert ok(exported.destination.delete(exported.path))["receipt"]["kind"] == "memory_import"
    assert refusal(exported.upload()) == (410, "import_gone")
    server.sql("UPDATE memory_import SET expires_ms = 1 WHERE id = ?", exported.open().path.rpartition("/")[2])
    assert refusal(exported.upload()) == (410, "import_gone")


class Homemade(Exported):
    """An export with edited lines, from an authority of the owner's own making."""

    def edit(self, change):
        lines = [json.loads(line) for line in self.content.splitlines()]
        change(lines)
        self.content = "".join(json.dumps(line) + "\n" for line in lines).encode()
        self.key = SecretKey.generate()
        self.target = msgspec.structs.replace(self.manifest.source, actor_id=self.destination.id)
        origin = transfer.Target("https://homemade.example", self.key.public.text, "muse_x")
        parts = [transfer.Part(0, len(self.content), sha256_hex(self.content))]
        edited = msgspec.structs.replace(self.manifest, source=origin, parts=parts, handoff_id="hand_x")
        self.manifest = transfer.signed(edited, self.key)
        ok(
            self.destination.master.put(
                f"{MEMORY}/authority", {"public_key": origin.instance_key, "origin": origin.origin}
            )
        )
        return self.open()

    def head(self, challenge):
        box = nacl.public.SealedBox(nacl.signing.VerifyKey(unb64(self.target.instance_key)).to_curve25519_public_key())
        head = transfer.Head(
            source=self.manifest.source,
            target=self.target,
            challenge=challenge,
            contents_sha256=self.manifest.digest(),
            last_forget=self.manifest.last_forget,
            epoch=1,
            handoff_id=self.manifest.handoff_id,
            journal_seq=1,
            suppression=b64(box.encrypt(b'{"keys": [], "markers": []}')),
        )
        return transfer.signed(head, self.key)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda lines: None, None),
        (lambda lines: lines.pop(0), "source_not_found"),
        (lambda lines: lines[1]["sources"][0].update(revision=2), "source_not_current"),
        (lambda lines: lines[0].update(sources=citing(lines[1])), "citation_cycle"),
        (lambda lines: lines.append(lines[0]), "bad_part"),
        (lambda lines: lines[0].update(replaced=True), "bad_part"),
        (lambda lines: lines[0].update(kind="dream"), "bad_part"),
        (lambda lines: lines[0].update(created_at="noon"), "bad_part"),
        (lambda lines: lines[0].update(payload={"text": "x" * 40_000}), "bad_part"),
    ],
)
def test_an_unsound_export_is_refused_by_name_whoever_vouches_for_it(exported, change, code):
    homemade = Homemade(exported.source, exported.destination).edit(change)
    answer = homemade.upload()
    answer = homemade.apply() if answer.is_success else answer
    assert answer.json().get("error", {}).get("code") == code
    assert len(ok(homemade.destination.get(RECORDS))["items"]) == (0 if code else 2)


def test_memory_from_another_server_stays_staged_without_a_handoff(exported):
    homemade = Homemade(exported.source, exported.destination).edit(lambda lines: None)
    homemade.manifest = transfer.signed(msgspec.structs.replace(homemade.manifest, handoff_id=None), homemade.key)
    ok(homemade.open().upload())
    assert refusal(homemade.apply()) == (409, "handoff_required")


def test_an_import_over_the_quota_changes_nothing(new_appliance, tmp_path):
    appliance = new_appliance("--hosted-memory", env={"APPLIANCE_MEMORY_QUOTA_MB": "1"}).start()
    source, destination = appliance.join(), appliance.join()
    for muse in (source, destination) * 20:
        muse.remember("x" * 32_000)
    exports.export_to(source.muse, tmp_path / "export")
    before = ok(destination.get(MEMORY))
    with pytest.raises(ApiError, match="quota"):
        exports.import_from(destination.muse, source.muse, tmp_path / "export", approve=lambda _: None)
    assert ok(destination.get(MEMORY)) == before


def test_the_commands_bring_back_what_a_restore_lost_but_not_what_was_forgotten(own, restored):
    muse = Agent(joining.join(own.folder / "muse.json", own.url, "juniper", memory=True))

    def run(*args, **options):
        return own.run("muse", *args, "--identity", "muse.json", **options)

    secret = muse.remember("secret", key="secret")
    run("export", "--out", "stale")
    archive = own.backup()
    ok(muse.forget(secret))
    lost = muse.remember("written after the backup")
    run("export", "--out", "current")
    restored(own, archive)

    assert "archive_stale" in run("import", "stale", "--yes", exits=1).stderr
    part = own.folder / "current/part-0.jsonl"
    content = part.read_bytes()
    part.write_bytes(content + b" ")
    assert "altered" in run("import", "current", "--yes", exits=1).stderr
    part.write_bytes(content)
    assert "Not confirmed" in run("import", "current", input="n\n", exits=2).stderr
    assert "Imported 1 record" in run("import", "current", input="y\n").stdout
    assert muse.find("secret backup") == [lost["id"]]
    assert refusal(muse.post(RECORDS, note("secret"), key="secret")) == (410, "memory_forgotten")
