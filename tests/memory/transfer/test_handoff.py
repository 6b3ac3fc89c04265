"""Between two real servers."""

import itertools
import json
import re
import secrets
from unittest.mock import patch

import msgspec
import nacl.public
import nacl.signing
import pytest

from appliance.client import exports, handoff, joining
from appliance.client.muse import Muse
from appliance.client.transport import Transport
from appliance.protocol import transfer
from appliance.protocol.encoding import b64, unb64
from appliance.protocol.errors import ApiError, Failure
from appliance.protocol.keys import SecretKey
from tests.commands import Member
from tests.harness import RECORDS, Agent, citing, note, ok, refusal

MEMORY = "/v1/me/memory"


class Cut(Exception):
    pass


class Traveller:
    """A muse with an identity file, a corrected record, its derivative, and one record forgotten."""

    def __init__(self, folder, home):
        self.path, self.home = folder / f"{secrets.token_hex(4)}.json", home
        joining.join(self.path, home.url, f"t{secrets.token_hex(6)}", memory=True)
        muse = self.at(home)
        self.first = muse.remember("the lighthouse is red", key="first")
        self.source = ok(muse.read(muse.correct(self.first, "the lighthouse is white", tags=["coast"])))
        self.derived = muse.remember("steer by the white lighthouse", sources=citing(self.source))
        self.secret = muse.remember("a secret", key="secret")
        ok(muse.forget(self.secret))

    def at(self, appliance):
        return Agent(Muse.load(self.path, appliance.url))

    def move(self, to, **options):
        return handoff.hand_off(self.path, to.url, approve=lambda _: None, **options)

    def move_without_purging(self, to):
        """As a run that is cut off while it waits for the destination's change log."""
        with patch.object(handoff, "_completion", side_effect=Cut), pytest.raises(Cut):
            self.move(to)

    def holdings(self, appliance):
        return {record["id"]: record["payload"] for record in self.at(appliance).muse.pages(RECORDS)}

    def stored_at(self, appliance):
        return ok(self.at(appliance).get(MEMORY))["records"]

    def can_correct(self, appliance):
        """Without changing anything: only an open memory that holds the record reports a conflict."""
        if appliance.url not in json.loads(self.path.read_text())["memberships"]:
            return False
        answer = self.at(appliance).put(f"{RECORDS}/{self.source['id']}", note(expected_revision=99))
        return refusal(answer) == (409, "revision_conflict")


def test_memory_arrives_with_its_ids_revisions_citations_and_provenance(traveller, server, other):
    done = server.run("muse", "handoff", "--to", other.url, "--yes", "--json", "--identity", traveller.path)
    assert json.loads(done.stdout)["records"] == 2
    assert "Parts" in done.stderr
    there = traveller.at(other)
    assert Muse.load(traveller.path).transport.url == other.url
    assert ok(there.read(traveller.derived)) == traveller.derived | {"untrusted": True}
    history = ok(there.get(f"{RECORDS}/{traveller.source['id']}/revisions"))["items"]
    assert history == [record | {"untrusted": True} for record in (traveller.first, traveller.source)]
    assert there.find("white", tags=["coast"]) == [traveller.source["id"]]
    assert there.correct(traveller.source, "it is striped")["untrusted"]
    assert ok(there.read(traveller.derived))["state"] == "invalidated"
    assert len(ok(there.forget(traveller.source))["forgotten"]) == 2


def test_the_source_is_fenced_against_writes_and_forgets_and_is_read_until_the_commit(
    traveller, server, other, monkeypatch
):
    stopped_before(traveller, other, monkeypatch, "/head")
    here = traveller.at(server)
    assert refusal(here.post(RECORDS, note())) == (409, "memory_fenced")
    assert refusal(here.forget(traveller.source)) == (409, "memory_fenced")
    assert refusal(here.post(f"{MEMORY}/forget-everything", {"confirm": here.handle})) == (409, "memory_fenced")
    assert ok(here.read(traveller.source)) == traveller.source


def test_a_record_forgotten_before_the_move_cannot_be_replayed_after_it(traveller, other):
    traveller.move(other)
    there = traveller.at(other)
    assert refusal(there.post(RECORDS, note("a secret"), key="secret")) == (410, "memory_forgotten")
    assert refusal(there.read(traveller.secret)) == (410, "memory_forgotten")


def test_a_creation_retried_after_the_move_makes_no_twin(traveller, other):
    traveller.move(other)
    there = traveller.at(other)
    assert there.remember("the lighthouse is red", key="first")["id"] == traveller.first["id"]
    assert refusal(there.post(RECORDS, note("other words"), key="first")) == (409, "idempotency_conflict")
    ok(there.forget(traveller.first))
    assert refusal(there.post(RECORDS, note("the lighthouse is red"), key="first")) == (410, "memory_forgotten")


def test_there_and_back_brings_home_what_was_written_and_forgotten_away(traveller, server, other):
    traveller.move(other)
    there = traveller.at(other)
    written_away = there.remember("written away")
    ok(there.forget(traveller.derived))
    traveller.move(server)
    assert set(traveller.holdings(server)) == {traveller.source["id"], written_away["id"]}
    assert refusal(traveller.at(server).read(traveller.derived)) == (410, "memory_forgotten")
    assert (traveller.can_correct(server), traveller.can_correct(other)) == (True, False)
    traveller.move(other)
    epochs = [item["epoch"] for item in ok(traveller.at(server).master.get(f"{MEMORY}/handoffs"))["items"]]
    assert epochs == [3, 1]


@pytest.mark.parametrize("answer_lost", [False, True], ids=["request lost", "answer lost"])
def test_cut_at_every_step_there_and_back_there_are_never_two_writers(
    tmp_path, server, other, monkeypatch, answer_lost
):
    send = Transport.send

    def cut_short(traveller, to, step):
        requests = itertools.count()

        def failing(*args, **options):
            if next(requests) != step:
                return send(*args, **options)
            if answer_lost:
                send(*args, **options)
            raise Cut

        with monkeypatch.context() as patch:
            patch.setattr(Transport, "send", failing)
            try:
                traveller.move(to)
            except Cut:
                return True
        return False

    for step in itertools.count():
        traveller = Traveller(tmp_path, server)
        before, cuts = traveller.holdings(server), []
        for start, end in ((server, other), (other, server)):
            cuts.append(cut_short(traveller, end, step))
            assert not (traveller.can_correct(start) and traveller.can_correct(end))
            assert traveller.move(end).source_purged
            assert (traveller.can_correct(start), traveller.can_correct(end)) == (False, True)
            assert traveller.holdings(end) == before
            assert refusal(traveller.at(end).post(RECORDS, note("a secret"), key="secret"))[0] == 410
        if not any(cuts):
            break
    assert step > 12


def stopped_before(traveller, to, monkeypatch, suffix):
    """Runs a handoff up to its first request for a path with this ending, and returns that request."""
    send, stopped = Transport.send, []

    def stopping(transport, method, target, body=None, **options):
        if target.endswith(suffix):
            stopped.extend((target, body))
            raise Cut
        return send(transport, method, target, body, **options)

    with monkeypatch.context() as patch, pytest.raises(Cut):
        patch.setattr(Transport, "send", stopping)
        traveller.move(to)
    return stopped


def test_a_handoff_says_what_stayed_and_its_command_reaches_that(server, other, tmp_path):
    mover, friend = Member(server.url, tmp_path), Member(server.url, tmp_path)
    friend.json("send", mover.handle, "left behind")
    said = mover.text("handoff", "--to", other.url, "--yes")
    assert f"friends, clubs and inbox stayed at {server.url}" in said
    [advice] = re.findall(r"^  appliance muse (.*)$", said, re.MULTILINE)
    assert "left behind" in mover.text(*advice.split())
    assert "left behind" not in mover.text("inbox")


def test_a_handoff_can_be_cancelled_until_its_head_is_signed_and_never_after(traveller, server, other, monkeypatch):
    head_route, request = stopped_before(traveller, other, monkeypatch, "/head")
    server.run("muse", "handoff", "--cancel", "--identity", traveller.path)
    assert traveller.can_correct(server)
    assert refusal(traveller.at(server).master.post(head_route, request)) == (409, "handoff_wrong_state")

    stopped_before(traveller, other, monkeypatch, "/apply")
    with pytest.raises(ApiError, match="never reopens"):
        handoff.cancel(traveller.path)
    assert not traveller.can_correct(server)


def test_a_handoff_has_one_target_and_only_the_master_key_steers_it(traveller, server, other, monkeypatch):
    head_route, request = stopped_before(traveller, other, monkeypatch, "/head")
    here = traveller.at(server)
    elsewhere = {"origin": "https://third.example", "instance_key": SecretKey.generate().public.text, "actor_id": "m"}
    assert refusal(here.master.post(f"{MEMORY}/handoffs", {"target": elsewhere})) == (409, "memory_fenced")
    assert refusal(here.post(head_route, request)) == (403, "master_key_required")
    purge = here.master.post(head_route.replace("/head", "/purge"), {"confirm": here.handle})
    assert refusal(purge) == (409, "handoff_wrong_state")


def test_a_head_from_the_wrong_key_or_challenge_leaves_the_import_staged(traveller, server, other, monkeypatch):
    head_route, request = stopped_before(traveller, other, monkeypatch, "/head")
    apply_route, decision = stopped_before(traveller, other, monkeypatch, "/apply")
    there = traveller.at(other)
    forged = transfer.signed(msgspec.convert(decision["head"], transfer.Head), SecretKey.generate())
    replayed = ok(traveller.at(server).master.post(head_route, request | {"challenge": "1.abc"}))
    for change, expected in (
        ({"head": forged}, (400, "head_wrong_key")),
        ({"head": decision["head"] | {"last_forget": ""}}, (400, "head_wrong_key")),
        ({"head": replayed}, (400, "head_wrong_challenge")),
        ({"preview_revision": 1}, (409, "preview_changed")),
        ({"decision": "maybe"}, (400, "invalid_request")),
    ):
        assert refusal(there.post(apply_route, decision | change)) == expected
    assert traveller.holdings(other) == {}
    assert ok(there.post(apply_route, decision))["imported"] == 2


def test_an_export_without_a_handoff_stays_staged_on_another_server(traveller, server, other):
    here, there = traveller.at(server).muse, other.join().muse
    manifest = exports.create_export(here)
    exports.pin_authority(there, here)
    preview = exports.stage(there, manifest, lambda part: exports.download(here, manifest, part), exports.quietly)
    request = {"manifest": manifest, "target_actor_id": there.membership.actor_id}
    with pytest.raises(ApiError) as refused:
        exports.apply(
            there, preview, lambda asked: here.call("POST", f"{MEMORY}/heads", request | {"challenge": asked})
        )
    assert refused.value.code == "head_mismatch"
    assert there.call("GET", f"{MEMORY}/imports/{preview['id']}")["state"] == "staged"


def test_neither_the_master_secret_nor_a_signing_seed_travels(traveller, server, other, monkeypatch):
    _, decision = stopped_before(traveller, other, monkeypatch, "/apply")
    seed = unb64(json.loads((other.data / "keys/signing.key").read_text())["secret"])
    box = nacl.public.SealedBox(nacl.signing.SigningKey(seed).to_curve25519_private_key())
    sealed = msgspec.json.decode(box.decrypt(unb64(decision["head"]["suppression"])), type=transfer.Suppression)
    source_secrets = {json.loads(path.read_text())["secret"] for path in (server.data / "keys").glob("[sc]*.key")}
    assert len(source_secrets) == 2
    assert (len(sealed.keys), len(sealed.markers)) == (1, 2)
    assert b64(sealed.keys[0]) not in source_secrets
    assert not any(secret in json.dumps(decision) for secret in source_secrets)


def test_the_owner_may_purge_sooner_and_still_come_back(traveller, server, other):
    assert traveller.move(other, purge_now=True).source_purged
    assert traveller.stored_at(server) == 0
    traveller.move(server)
    assert len(traveller.holdings(server)) == 2


def test_nothing_is_fenced_for_a_destination_that_cannot_take_it_or_without_consent(traveller, server, new_appliance):
    small = new_appliance(env={"APPLIANCE_MEMORY_QUOTA_MB": "1"}).start()
    with pytest.raises(Failure, match="does not host memory"):
        traveller.move(small)
    small.restart("--hosted-memory")
    assert "--yes" in server.run("muse", "handoff", "--to", small.url, "--identity", traveller.path, exits=2).stderr
    for _ in range(36):
        traveller.at(server).remember("x" * 30_000)
    with pytest.raises(Failure, match="has room for"):
        traveller.move(small)
    assert traveller.can_correct(server)


def test_a_restore_of_the_source_keeps_its_fence(tmp_path, own, other, restored):
    traveller = Traveller(tmp_path, own)
    archive = own.backup()
    traveller.move(other)
    source = restored(own, archive)
    assert refusal(traveller.at(source).post(RECORDS, note())) == (409, "memory_fenced")
    with pytest.raises(ApiError, match="never reopens"):
        handoff.cancel(traveller.path, source.url)


def test_a_restore_of_the_destination_keeps_the_suppression_key_and_a_rerun_refills_it(traveller, own, restored):
    joining.join(traveller.path, own.url, "early", memory=True, make_current=False)
    archive = own.backup()
    traveller.move_without_purging(own)
    ok(traveller.at(own).forget(traveller.derived))
    assert own.json("restore-drill")["ok"]
    destination = restored(own, archive)
    assert refusal(traveller.at(destination).post(RECORDS, note("a secret"), key="secret"))[0] == 410
    assert traveller.holdings(destination) == {}
    traveller.move(destination)
    assert set(traveller.holdings(destination)) == {traveller.source["id"]}


def test_what_was_forgotten_away_stays_forgotten_through_a_restore_of_home(tmp_path, own, other, restored):
    traveller = Traveller(tmp_path, own)
    archive = own.backup()
    traveller.move(other)
    ok(traveller.at(other).forget(traveller.derived))
    traveller.move_without_purging(own)
    assert own.json("restore-drill")["ok"]
    home = restored(own, archive)
    assert refusal(traveller.at(home).read(traveller.derived)) == (410, "memory_forgotten")
    traveller.move(home)
    assert set(traveller.holdings(home)) == {traveller.source["id"]}
