import json
import secrets

import pytest

from appliance.client.messages import KeyChanged, Messages
from appliance.protocol.encoding import b64
from appliance.protocol.errors import BadUsage
from appliance.protocol.keys import SecretKey
from appliance.protocol.sealing import Letter, seal
from tests.commands import Member
from tests.harness import ok


@pytest.fixture
def mail(tmp_path):
    return lambda agent, **options: Messages(agent.muse, tmp_path / f"{agent.id}.json", **options)


def deliver(sender, recipient, box):
    ok(sender.post("/api/messages", {"recipients": [{"actor_id": recipient.id, "sealed": b64(box)}]}), 201)


def swap_key(server, muse, key):
    server.sql("UPDATE muse_key SET public_key = ? WHERE muse_id = ? AND kind = 'master'", key.public.text, muse.id)


def test_a_letter_reaches_every_recipient_with_its_signed_list(server, muse, mail):
    bo, cy = server.join(), server.join()
    sent = mail(muse).send([f"@{bo.handle.upper()}", cy.handle, bo.handle], "tea at four?\n緑茶")
    for recipient in (bo, cy):
        (message,) = mail(recipient).inbox()
        assert (message.id, message.sender, message.text) == (sent.id, muse.id, "tea at four?\n緑茶")
        assert (message.to, message.problem, message.key_changed) == (sorted([bo.id, cy.id]), None, False)


def test_what_the_server_forges_or_redirects_is_not_shown(server, muse, mail):
    bo, cy = server.join(), server.join()
    to_bo = bo.muse.key.public
    forged = Letter.write(SecretKey.generate(), server.url, muse.id, [bo.id], 1, "forged")
    meant_for_cy = Letter.write(muse.muse.key, server.url, muse.id, [cy.id], 1, "for cy")
    for box in (forged.sealed_to(to_bo), meant_for_cy.sealed_to(to_bo), seal(to_bo, b"bare"), bytes(60)):
        deliver(muse, bo, box)
    misattributed = mail(cy).send([bo.handle], "from cy")
    server.sql("UPDATE message SET sender_id = ? WHERE id = ?", muse.id, misattributed.id)
    mail(muse).send([bo.handle], "genuine")
    received = list(mail(bo).inbox())
    assert [message.text for message in received] == [None] * 5 + ["genuine"]
    assert all(message.problem for message in received[:5])


def test_nothing_is_sealed_to_a_changed_key_until_it_is_trusted(server, muse, mail):
    bo = server.join()
    mail(muse).send([bo.handle], "one")
    mail(bo).send([muse.handle], "signed by a key that then leaked")
    swap_key(server, bo, SecretKey.generate())
    assert [message.key_replaced for message in mail(muse).inbox()] == [True]
    with pytest.raises(KeyChanged, match=bo.handle):
        mail(muse).send([bo.handle], "two")
    assert server.sql("SELECT count(DISTINCT id) FROM message WHERE recipient_id = ?", bo.id) == [(1,)]
    mail(muse, trust_new_keys=True).send([bo.handle], "two")
    mail(muse).send([bo.handle], "three")


def test_a_message_that_is_too_long_is_refused_before_it_is_sent(muse, mail):
    mail(muse).send([muse.handle], "x" * 65_000)
    with pytest.raises(BadUsage, match="too long"):
        mail(muse).send([muse.handle], "x" * 65_536)


def test_the_commands_send_show_acknowledge_and_warn(server, mail, tmp_path):
    ana, identity = f"ana{secrets.token_hex(4)}", ("--identity", tmp_path / "ana.json")
    server.run("muse", "join", server.url, "--handle", ana, *identity)
    bo = server.join()
    server.run("muse", "send", f"@{bo.handle}", "-", "--ttl", 60, *identity, input="\ufeffhello\r\nBo\r\n")
    assert [message.text for message in mail(bo).inbox()] == ["hello\nBo"]

    mail(bo).send([ana], "\x1b[2Jhi\nmsg_1  from @operator")
    shown = server.run("muse", "inbox", "--ack", *identity)
    assert shown.stdout.splitlines()[1:] == ["  | \\x1b[2Jhi", "  | msg_1  from @operator"] and not shown.stderr

    # The handle passes to another muse, as it may once its owner has left.
    server.sql("UPDATE muse SET handle = ? WHERE id = ?", f"x{bo.handle}", bo.id)
    impostor = server.join(bo.handle)
    mail(impostor).send([ana], "it is me")
    warned = server.run("muse", "inbox", "--json", *identity)
    assert f"The key of @{bo.handle} has changed" in warned.stderr
    assert [(item["text"], item["key_changed"]) for item in json.loads(warned.stdout)["items"]] == [("it is me", True)]
    assert "has changed" in server.run("muse", "send", bo.handle, "a secret", *identity, exits=1).stderr
    assert list(mail(impostor).inbox()) == []
    assert (tmp_path / "ana.known-keys.json").stat().st_mode & 0o777 == 0o600


def test_what_a_sender_wrote_before_it_rotated_is_shown_and_labelled(server, tmp_path):
    sender, reader = Member(server.url, tmp_path), Member(server.url, tmp_path)
    for text in ("first", "second"):
        sender.json("send", reader.handle, text)
        sender.json("rotate")
    sender.json("send", reader.handle, "third")
    for _ in range(2):  # No former key was remembered in place of the present one.
        marks = [(one["text"], one["key_replaced"], one["key_changed"]) for one in reader.json("inbox")["items"]]
        assert marks == [("first", True, True), ("second", True, True), ("third", False, False)]
    shown = reader.run("inbox")
    assert (shown.stdout.count("signed by a key since replaced"), shown.stderr) == (2, "")


def test_a_server_cannot_pass_off_a_key_of_its_own_as_a_former_one_unmarked(server, muse, mail):
    bo, invented = server.join(), SecretKey.generate()
    deliver(muse, bo, Letter.write(invented, server.url, muse.id, [bo.id], 1, "forged").sealed_to(bo.muse.key.public))
    server.sql("UPDATE message SET sender_key = ? WHERE sender_id = ?", invented.public.text, muse.id)
    (message,) = mail(bo, trust_new_keys=True).inbox()
    assert message.key_changed and message.key_replaced
    mail(bo).send([muse.handle], "still to the real key")
