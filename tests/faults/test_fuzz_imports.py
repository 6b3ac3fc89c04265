"""Any muse can pin an authority of its own, so an import's manifest, parts and head are hostile even when signed."""

import json
from contextlib import suppress

import msgspec
import nacl.public
import nacl.signing
import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.client import exports
from appliance.protocol import transfer
from appliance.protocol.encoding import b64, sha256_hex, unb64
from appliance.protocol.keys import SecretKey
from tests.faults.fuzzing import damaged, edited, encode, fuzzing, spliced
from tests.harness import RECORDS, citing, ok

MEMORY = "/v1/me/memory"
KEY = SecretKey.generate()
SOURCE = transfer.Target("https://homemade.example", KEY.public.text, "muse_x")
SUPPRESSION = {"keys": ["A" * 43 + "="], "markers": ["A" * 22 + "=="]}


class Refused(Exception):
    pass


def accepted(answer):
    if answer.is_success:
        return answer.json()
    assert answer.is_client_error, answer.text
    raise Refused(answer.json()["error"]["code"])


def signed(document, kind):
    """With a good signature, if it is still well enough formed to have one."""
    with suppress(ValueError):
        return msgspec.to_builtins(transfer.signed(msgspec.convert(document, kind), KEY))
    return document


def as_part(lines):
    return b"".join(encode(line) + b"\n" for line in lines) if isinstance(lines, list) else encode(lines)


class Forger:
    def __init__(self, server):
        self.server, author = server, server.join()
        first = author.correct(author.remember("red", subject="light", thread="t"), "white", tags=["coast"])
        author.remember("steer", sources=citing(first), kind="intention", occurred_at="2020-01-01T00:00:00Z")
        self.manifest = exports.create_export(author.muse)
        part = exports.download(author.muse, self.manifest, self.manifest.parts[0])
        self.lines = [json.loads(line) for line in part.splitlines()]

    def outcome(self, **changes):
        """Imports into a new muse. Returns the refusal's code, or None; either way its memory is left sound."""
        muse, code = self.server.join(), None
        ok(muse.master.put(f"{MEMORY}/authority", {"public_key": KEY.public.text, "origin": SOURCE.origin}))
        try:
            previewed = self._import(muse, **changes)
        except Refused as refusal:
            previewed, code = 0, str(refusal)
        held = ok(muse.get(RECORDS))["items"]
        assert len(held) == previewed
        assert exports.create_export(muse.muse).records == len(held)
        if held:
            ok(muse.get("/v1/me/brief?include=continuity"))
            muse.find("white steer in January 2020")
            assert all(ok(muse.read(record))["untrusted"] for record in held)
            ok(muse.forget(held[-1]))
        return code

    def _import(self, muse, part=None, manifest=lambda same: same, head=lambda same: same, suppression=None):
        part = as_part(self.lines) if part is None else part
        parts = [transfer.Part(0, len(part), sha256_hex(part))]
        sound = msgspec.structs.replace(self.manifest, source=SOURCE, parts=parts, handoff_id="hand_x")
        sent = signed(manifest(json.loads(msgspec.json.encode(sound))), transfer.Manifest)
        path = f"{MEMORY}/imports/{accepted(muse.post(f'{MEMORY}/imports', encode({'manifest': sent})))['id']}"
        preview = accepted(muse.put(f"{path}/parts/0", part))
        target = msgspec.structs.replace(self.manifest.source, actor_id=muse.id)
        box = nacl.public.SealedBox(nacl.signing.VerifyKey(unb64(target.instance_key)).to_curve25519_public_key())
        vouched = {
            "source": msgspec.to_builtins(SOURCE),
            "target": msgspec.to_builtins(target),
            "challenge": preview["challenge"],
            "contents_sha256": msgspec.convert(sent, transfer.Manifest).digest(),
            "last_forget": sent["last_forget"],
            "epoch": 1,
            "handoff_id": sent["handoff_id"],
            "journal_seq": 1,
            "suppression": b64(box.encrypt(encode(SUPPRESSION) if suppression is None else suppression)),
        }
        decision = {"decision": "import", "preview_revision": 2, "head": signed(head(vouched), transfer.Head)}
        accepted(muse.post(f"{path}/apply", encode(decision)))
        return preview["records"]


@pytest.fixture(scope="module")
def forger(server):
    return Forger(server)


def test_the_unaltered_import_is_applied(forger):
    assert forger.outcome() is None


@fuzzing(40)
@given(st.data())
def test_any_part_is_refused_or_leaves_a_sound_memory(forger, data):
    forger.outcome(part=data.draw(edited(forger.lines).map(as_part) | spliced(as_part(forger.lines))))


@fuzzing(25)
@given(st.data())
def test_any_manifest_is_refused_or_leaves_a_sound_memory(forger, data):
    forger.outcome(manifest=lambda sound: data.draw(edited(sound)))


@fuzzing(25)
@given(st.data())
def test_any_head_is_refused_or_leaves_a_sound_memory(forger, data):
    forger.outcome(head=lambda sound: data.draw(edited(sound)))


@fuzzing(15)
@given(damaged(SUPPRESSION))
def test_any_sealed_suppression_is_refused_or_leaves_a_sound_memory(forger, suppression):
    forger.outcome(suppression=suppression)


@pytest.mark.parametrize(
    "change",
    [
        {"created_at": "2020-01-01t00:00:00z", "occurred_at": None},
        {"id": "no/route/reaches/this"},
        {"provenance": {"origin": "x" * 100_000, "actor_id": "", "key_id": "", "written_at": ""}},
    ],
    ids=["a time that we never write", "an id that could not be forgotten", "a line that could outgrow a part"],
)
def test_a_line_that_no_server_writes_is_refused(forger, change):
    assert forger.outcome(part=as_part([*forger.lines[:-1], forger.lines[-1] | change])) == "bad_part"


def test_an_import_holds_as_many_records_as_its_preview_says(forger):
    assert forger.outcome(manifest=lambda sound: sound | {"records": 1}) == "bad_manifest"


def test_a_lineage_too_long_to_export_again_is_refused(forger):
    lineage = [f"hand_{number}" for number in range(4096)]
    assert forger.outcome(manifest=lambda sound: sound | {"lineage": lineage}) == "bad_manifest"


def test_an_epoch_too_high_to_raise_again_is_refused(forger):
    assert forger.outcome(head=lambda sound: sound | {"epoch": 2**53}) == "head_mismatch"


def test_a_deeply_nested_suppression_is_refused(forger):
    assert forger.outcome(suppression=b'{"":' + b"[" * 100_000) == "head_mismatch"
