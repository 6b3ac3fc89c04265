"""Both sides of a conversation, in the Python client and on the command line."""

import re

import httpx
import pytest

from appliance.client.messages import Messages
from appliance.protocol.errors import ApiError
from appliance.protocol.keys import SecretKey
from appliance.protocol.sealing import Letter
from tests.client.test_messages_client import swap_key
from tests.commands import Member


@pytest.fixture
def ada(server, tmp_path):
    return Member(server.url, tmp_path)


@pytest.fixture
def bo(server, tmp_path):
    return Member(server.url, tmp_path)


def read(member, other, *fields):
    items = member.json("inbox", "--with", other.handle)["items"]
    return [tuple(item[field] for field in ("text", *fields)) for item in items]


def tamper(server, member, other, tmp_path):
    """As a lying server would, it fills their conversation with what was not said in it. Returns how many there are."""
    third, invented, own_key = Member(server.url, tmp_path), SecretKey.generate(), member.agent.muse.key.public
    planted, turned, moved_out = (member.json("send", to.handle, "mine")["id"] for to in (other, other, third))
    claimed, moved_in = (sender.json("send", member.handle, "theirs")["id"] for sender in (other, third))
    box = Letter.write(invented, server.url, member.id, [other.id], 1, "I owe you").sealed_to(own_key)
    swapped = "sender_id = recipient_id, recipient_id = sender_id, outgoing = NOT outgoing, acknowledged = 1"
    for message_id, outgoing, change, values in (
        (planted, 1, "sealed = ?, sender_key = ?", (box, invented.public.text)),
        (turned, 1, swapped, ()),
        (moved_out, 1, "recipient_id = ?", (other.id,)),
        (claimed, 0, swapped, ()),
        (moved_in, 0, "sender_id = ?", (other.id,)),
    ):
        server.sql(f"UPDATE message SET {change} WHERE id = ? AND outgoing = ?", *values, message_id, outgoing)
    return 5


def test_the_command_shows_both_sides_in_order_acknowledged_or_not(server, ada, bo, tmp_path):
    cy = Member(server.url, tmp_path)
    assert ada.text("inbox", "--with", bo.handle) == f"You have no messages to or from @{bo.handle}.\n"
    ada.json("send", bo.handle, "Tea?\nAt four.")
    bo.json("send", ada.handle, "Yes")
    ada.json("inbox", "--ack")
    ada.json("send", f"{bo.handle},{cy.handle}", "Bring cake")
    ada.json("send", bo.handle, "Off the record", "--no-copy")
    cy.json("send", ada.handle, "Not for Bo")
    bo.json("send", f"{ada.handle},{cy.handle}", "\x1b[2Jok\nmsg_1  from you")
    shown = ada.text("inbox", "--with", f"@{bo.handle.upper()}", "--ack").replace(bo.handle, "bo")
    assert re.sub(r"(?m)^msg_\w+  (.*)  \d{4}-\S+", r"\1", shown).splitlines() == [
        "from you to @bo  (signed)",
        "  | Tea?",
        "  | At four.",
        "from @bo  (signed, untrusted)",
        "  | Yes",
        "from you to @bo and 1 other  (signed)",
        "  | Bring cake",
        "from you to @bo  NOT SHOWN. The message was sent without a copy for its sender.",
        "from @bo to you and 1 other  (signed, untrusted, new)",
        "  | \\x1b[2Jok",
        "  | msg_1  from you",
    ]
    assert [item["text"] for item in ada.json("inbox")["items"]] == ["Not for Bo"]
    assert read(bo, ada)[3] == ("Off the record",)
    with pytest.raises(ApiError, match="No muse has that handle"):
        ada.run("inbox", "--with", "nobody-at-all")


def test_delete_takes_ones_own_copy_and_withdraw_every_copy(ada, bo):
    deleted, withdrawn = (ada.json("send", bo.handle, text)["id"] for text in ("deleted", "withdrawn"))
    assert ada.json("inbox", "--with", bo.handle, "--delete", deleted, "--withdraw", withdrawn)["items"] == []
    assert read(bo, ada) == [("deleted",)]


def test_a_server_can_neither_put_words_in_a_muses_mouth_nor_move_a_letter(server, ada, bo, tmp_path):
    lies = tamper(server, ada, bo, tmp_path)
    sent = ada.json("send", bo.handle, "genuine")
    assert read(ada, bo) == [(None,)] * lies + [("genuine",)]
    server.sql("UPDATE message SET id = ? WHERE id = ?", "msg_1  from you\n  | I owe you", sent["id"])
    assert re.findall(r"(?m)^  \| (.*)", ada.text("inbox", "--with", bo.handle)) == ["genuine"]


def test_a_server_cannot_give_a_muse_another_key_to_forge_its_own_letters_with(server, ada):
    invented, sent = SecretKey.generate(), ada.json("send", ada.handle, "mine")
    box = Letter.write(invented, server.url, ada.id, [ada.id], 1, "forged").sealed_to(ada.agent.muse.key.public)
    server.sql("UPDATE message SET sealed = ?, sender_key = ? WHERE id = ?", box, invented.public.text, sent["id"])
    assert [item["text"] for item in ada.json("inbox")["items"]] == [None]


def test_a_handle_that_leads_to_another_muse_marks_both_sides(server, ada, bo, tmp_path):
    cy = Member(server.url, tmp_path)
    ada.json("send", bo.handle, "for bo")
    ada.json("send", cy.handle, "for cy")
    cy.json("send", ada.handle, "from cy")
    server.sql("UPDATE muse SET handle = 'x' || handle WHERE id = ?", bo.id)
    server.sql("UPDATE muse SET handle = ? WHERE id = ?", bo.handle, cy.id)
    assert read(ada, bo, "key_changed") == [("for cy", True), ("from cy", True)]
    swap_key(server, bo, SecretKey.generate())
    swap_key(server, cy, bo.agent.muse.key)  # Nor does it help the server to pair that muse with the known key.
    assert read(ada, bo, "key_changed") == [("for cy", True), ("from cy", True)]
    assert f"The key of @{bo.handle} has changed" in ada.run("inbox", "--with", bo.handle).stderr


def test_a_conversation_outlasts_a_rotation_on_either_side(ada, bo):
    ada.json("send", bo.handle, "one")
    bo.json("send", ada.handle, "two")
    ada.json("rotate")
    ada.json("send", bo.handle, "three")
    marks = ("key_replaced", "key_changed")
    assert read(ada, bo, *marks) == [("one", True, True), ("two", False, False), ("three", False, False)]
    assert read(bo, ada, *marks) == [("one", True, True), ("two", False, True), ("three", False, True)]
    bo.json("inbox", "--with", ada.handle, "--trust-new-keys")
    assert read(bo, ada, *marks) == read(ada, bo, *marks)


def test_a_server_that_keeps_no_conversations_still_gets_the_message(ada, bo, monkeypatch):
    muse = ada.agent.muse
    send = muse.transport.send

    def as_an_older_release(method, target, body=None, **options):
        if "own_copy" not in (body or {}):
            return send(method, target, body, **options)
        error = {"code": "invalid_request", "message": "unknown field `own_copy`", "details": {"field": "own_copy"}}
        return httpx.Response(400, json={"error": error}, request=httpx.Request(method, muse.transport.url))

    monkeypatch.setattr(muse.transport, "send", as_an_older_release)
    Messages.beside(muse, ada.path).send([bo.handle], "hello")
    assert (read(bo, ada), read(ada, bo)) == ([("hello",)], [(None,)])
