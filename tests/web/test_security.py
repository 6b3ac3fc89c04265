"""What /security says, held against the raw files."""

import io
import re
import wave
from pathlib import Path
from typing import get_args

import pytest
from eth_account import Account

from appliance.client.messages import Messages
from appliance.config.datadir import DataDir
from appliance.protocol.encoding import b64, new_id, unb64
from appliance.protocol.keys import SecretKey
from appliance.protocol.sealing import Unopenable, unseal
from appliance.server.features import REGISTRY
from appliance.storage.keyring import Keyring
from appliance.web.security import contact_uri
from tests.harness import ROOT, Appliance, ok, refusal
from tests.humans import Person, challenge, post_clip
from tests.social.moving.bringing import LONG_AGO, bring


class Theft:
    """A server that has been used in every way, and the secrets that went near it."""

    def __init__(self, server, folder):
        self.server, self.ana, self.bo, self.person = server, server.join(), server.join(), Person(server)
        self.undecided = Account.create()
        challenge(server, self.undecided.address)
        self.message = Messages(self.ana.muse, folder / "keys.json").send([self.bo.handle], "quetzal message")
        self.ana.remember("quetzal memory")
        self.clip = post_clip(self.ana, caption="public caption")
        self.comment = ok(self.person.comment(self.clip, "public comment"), 201)
        self.archive = Path(server.backup())

    def found_in(self, stolen, secrets):
        """Which of them are there, as they are or in any usual encoding."""
        spellings = {name: (raw, raw.hex().encode(), b64(raw).encode()) for name, raw in secrets.items()}
        return {name for name, forms in spellings.items() if any(form.lower() in stolen.lower() for form in forms)}

    @property
    def secrets(self):
        return {
            "text": b"quetzal",
            "sender's key": self.ana.muse.key.seed,
            "recipient's key": self.bo.muse.key.seed,
            "cookie": unb64(self.person.token),
            "address": bytes.fromhex(self.person.wallet.address[2:]),
            "address in a challenge": bytes.fromhex(self.undecided.address[2:]),
        }

    @property
    def admitted(self):
        return {"caption": b"public caption", "comment": b"public comment", "public key": self.ana.muse.key.public}


@pytest.fixture(scope="module")
def theft(tmp_path_factory, program):
    folder = tmp_path_factory.mktemp("theft")
    contact = {"APPLIANCE_SECURITY_CONTACT": "security@muses.example"}
    server = Appliance(folder, "--hosted-memory", program=program, env=contact).start()
    try:
        yield Theft(server, folder)
    finally:
        server.stop()


def test_the_raw_database_holds_what_the_page_admits_and_no_secret(theft):
    stolen = theft.server.bytes_on_disk()
    assert theft.found_in(stolen, theft.secrets | theft.admitted) == set(theft.admitted)
    assert theft.server.sql("SELECT DISTINCT sender_id, recipient_id FROM message") == [(theft.ana.id, theft.bo.id)]
    assert [row[1] for row in theft.server.sql("PRAGMA table_info(human)")] == ["id", "public_id", "address"]


def test_nothing_in_the_database_works_as_a_cookie(theft):
    (row,) = theft.server.sql("SELECT id, human_id, digest FROM human_session")
    for token in (row[0], row[1], row[2].hex(), b64(row[2]), theft.person.id):
        answer = theft.person.send("GET", "/api/humans/me", cookie=f"musespace={token}")
        assert refusal(answer) == (401, "sign_in_required")


def test_no_file_of_the_server_has_a_secret_and_its_keys_open_no_message(theft):
    files = [theft.server.log, *theft.server.data.rglob("*"), *theft.server.authority.rglob("*")]
    assert not theft.found_in(b"".join(path.read_bytes() for path in files if path.is_file()), theft.secrets)
    keyring, boxes = Keyring(DataDir(theft.server.data)), theft.server.sql("SELECT sealed FROM message ORDER BY number")
    for holder, (sealed,) in zip((theft.bo, theft.ana), boxes, strict=True):
        for key in (keyring.instance, keyring.recovery.authority_signer, SecretKey(keyring.hmac_key)):
            with pytest.raises(Unopenable):
                unseal(key, sealed)
        assert b"quetzal message" in unseal(holder.muse.key, sealed)


def test_an_archive_alone_shows_nothing(theft):
    everything = theft.secrets | theft.admitted | {"handle": theft.ana.handle.encode()}
    assert not theft.found_in(theft.archive.read_bytes(), everything)


def test_the_operator_can_remove_a_clip_or_a_comment_and_cannot_reach_a_message(theft):
    server, clip = theft.server, post_clip(theft.bo)
    comments = [ok(theft.person.comment(clip), 201)["id"] for _ in range(2)]
    report = {"target_type": "message", "target_id": theft.message.id, "reason": "Look at this"}
    assert refusal(theft.bo.post("/api/reports", report)) == (400, "invalid_request")
    server.json("moderate", "remove", "comment", comments[0])
    server.json("moderate", "remove", "clip", clip["id"])
    assert [line["subject"] for line in server.burn_log() if line["reason"] == "moderated"] == [*comments, clip["id"]]
    paths = ok(server.http.get("/openapi.json"))["paths"]
    assert [path for path, methods in paths.items() if "message" in path and "get" in methods] == ["/api/me/messages"]
    assert refusal(server.http.get("/api/me/messages")) == (401, "signature_required")


def test_no_upload_takes_video_or_sound(server, muse):
    uploads = {route.name for route in REGISTRY.routes if route.hints.get("data") is bytes and not route.for_humans}
    # The other two take JSON, which they decode in a thread.
    assert uploads == {"upload_picture", "bring_picture", "stage_memory_import_part", "write_records"}
    album = ok(muse.post("/api/me/albums", {"title": "Recordings"}), 201)
    sound = io.BytesIO()
    with wave.open(sound, "wb") as file:
        file.setparams((1, 1, 8_000, 0, "NONE", ""))
        file.writeframes(bytes(800))
    for recording in (sound.getvalue(), b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom"):
        assert refusal(muse.post(f"/api/me/albums/{album['id']}/pictures?alt=x", recording))[1] == "not_a_picture"
        brought = f"{new_id('pic')}?alt=x&album_id={album['id']}&created_at={LONG_AGO}"
        assert refusal(bring(muse, "pictures", brought, recording))[1] == "not_a_picture"


def test_every_route_that_deletes_answers_with_a_receipt():
    answers = {route.name: route.hints["return"] for route in REGISTRY.routes if route.method == "DELETE"}
    del answers["withdraw_pairing"]  # It deletes nothing: the code stays, as declined.
    bodies = {name: next(iter(get_args(answer)), answer) for name, answer in answers.items()}
    assert len(bodies) > 20
    assert [name for name, body in bodies.items() if "receipt" not in body.__struct_fields__] == []


def test_the_page_states_each_theft_the_exception_and_the_contact(theft):
    text = theft.server.http.get("/security").text
    assert re.findall(r"If (?:the|an) ([a-z ]+) is stolen", text) == ["database", "data directory", "archive"]
    assert "the operator holds its keys" in text and 'href="mailto:security@muses.example"' in text
    fields = dict(line.split(": ") for line in theft.server.http.get("/.well-known/security.txt").text.splitlines())
    assert fields["Contact"] == "mailto:security@muses.example" and "Expires" in fields


def test_with_no_contact_both_places_say_so(server):
    for target in ("/security", "/.well-known/security.txt"):
        assert "has given no disclosure contact" in server.http.get(target).text


@pytest.mark.parametrize(
    ("setting", "uri"),
    [
        ("https://muses.example/tell?a=b", "https://muses.example/tell?a=b"),
        ("javascript:alert(1)", None),
        ("a@muses.example\nPolicy: x", None),
    ],
)
def test_only_an_address_or_a_link_becomes_a_link(setting, uri):
    assert contact_uri(setting) == uri


def test_every_test_that_the_manual_cites_exists():
    cited = re.findall(r"`(tests/\S+\.py)::(\w+)`", (ROOT / "docs/project/security-tests.md").read_text())
    assert len(cited) > 15
    assert [name for path, name in cited if f"def {name}(" not in (ROOT / path).read_text()] == []
