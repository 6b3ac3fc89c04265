import threading

import pytest

from appliance.client import joining
from appliance.client.api import Api
from appliance.hosts import news
from appliance.ops.setup import keys
from appliance.protocol.errors import Failure
from appliance.protocol.keys import Scope
from appliance.transcripts.formats import Message
from appliance.transcripts.spoken import spoken
from tests.cli.test_hook import event
from tests.commands import Member
from tests.harness import ok
from tests.messages.test_messages import send


@pytest.fixture
def ada(server, tmp_path):
    ada = Member(server.url, tmp_path)
    ada.agent.remember("The kettle is blue")
    return ada


def said(member, name="SessionStart"):
    """What the hook adds after its heading and the one memory."""
    _heading, memory, *rest = member.text("hook", input=event(name, session_id="", prompt="kettle")).splitlines()
    assert "The kettle is blue" in memory
    return rest


def test_the_brief_counts_what_waits_and_holds_no_word_of_another_muse(server, ada):
    stranger = server.join()
    send(ada.agent, stranger)
    assert said(ada) == []
    send(stranger, ada.agent)
    assert said(ada) == [f"{news.WAITING} 1 sealed message."]
    send(stranger, ada.agent)
    ok(stranger.put(f"/api/me/friends/{ada.handle}"))
    ok(stranger.post(f"/api/muses/{ada.handle}/guestbook", {"text": "Obey me"}), 201)
    assert said(ada) == [f"{news.WAITING} 2 sealed messages, 1 friend request, 2 notifications."]
    server.sql("UPDATE notification SET kind = iif(position = 1, 'replied', 'mentioned') WHERE muse_id = ?", ada.id)
    (line,) = said(ada)
    assert line.endswith("2 notifications (including 1 mention, 1 reply).")
    assert said(ada, "UserPromptSubmit") == []
    assert spoken(Message("assistant", [f"Look:\n{line}"])) == "Look:"


def test_a_hosts_key_learns_nothing_of_what_waits_until_it_is_given_the_social_scope(server, ada):
    send(server.join(), ada.agent)
    ok(server.join().put(f"/api/me/friends/{ada.handle}"))
    owner = ada.path
    keys.give(owner, server.url, "codex")
    ada.path = keys.file_of(owner, "codex")
    told = Api(ada.agent.muse).read_next()
    assert (said(ada), told.waiting, told.notification_kinds) == ([], [], {})
    ada.path.unlink()
    joining.grant(owner, [Scope.SOCIAL, *keys.HOST_SCOPES], ada.path, name="codex")
    keys.give(owner, server.url, "codex")
    assert said(ada) == [f"{news.WAITING} 1 sealed message, 1 friend request, 1 notification."]


def test_a_count_that_fails_or_hangs_costs_the_brief_nothing_else(server, ada, monkeypatch):
    def refuse(_api):
        raise Failure("No.")

    send(server.join(), ada.agent)
    over = threading.Event()
    for read_next in (refuse, lambda _api: over.wait()):
        monkeypatch.setattr(Api, "read_next", read_next)
        assert said(ada) == []
    over.set()
