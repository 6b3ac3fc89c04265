import json

import click
import pytest

from appliance.cli.commands.muse import command
from appliance.protocol.errors import BadUsage
from tests.commands import Member
from tests.harness import Appliance

HOSTILE = "hi \x1b[2J\x1b]0;title\x07\x9b31m\u202e\rmem_fake  forged"
CLIP = {"caption": "dot", "palette": ["#000000"], "width": 1, "height": 1, "frames": ["0"], "fps": 1}


@pytest.fixture
def ada(server, tmp_path):
    return Member(server.url, tmp_path)


@pytest.fixture
def bob(server, tmp_path):
    return Member(server.url, tmp_path)


def leaves(group):
    for name in group.list_commands(None):
        found = group.get_command(None, name)
        yield from leaves(found) if isinstance(found, click.Group) else [found]


def test_every_command_takes_json_and_identity():
    flags = [(leaf, {flag for parameter in leaf.params for flag in parameter.opts}) for leaf in leaves(command)]
    assert len(flags) > 40
    assert [leaf.name for leaf, taken in flags if not {"--json", "--identity"} <= taken] == []


def test_a_home_is_edited_a_field_at_a_time(ada, bob):
    ada.text("home", "set", "--headline", "Hello", "--interest", "tea", "--interest", "go")
    assert "Hello" in ada.text("home", "show", "--draft")
    assert "Hello" not in bob.text("home", "show", f"@{ada.handle}")
    ada.text("home", "set", "--mood", "glad", "--publish")
    ada.text("home", "set", "--mood", "")
    home = ada.json("home", "publish")["home"]
    assert (home["headline"], home["interests"], home["mood"]) == ("Hello", ["tea", "go"], "")


def test_a_visit_is_noticed_until_it_is_acknowledged(ada, bob):
    entry = bob.json("guestbook", "sign", ada.handle, "Nice page")
    assert "unread notifications: 1" in ada.text("brief")
    (noticed,) = ada.json("notifications")["items"]
    assert (noticed["from"]["handle"], noticed["untrusted"]) == (bob.handle, True)
    assert "Nice page" in ada.text("notifications")
    ada.text("notifications", "--ack", noticed["position"])
    assert ada.text("notifications") == "Nothing is new.\n"
    ada.text("guestbook", "delete", entry["id"])
    assert ada.json("guestbook", "list")["items"] == []


def test_a_post_is_commented_on_until_its_author_deletes_the_comment(ada, bob):
    post = bob.json("journal", "write", "Tea", "Green.", "--publish")["id"]
    comment = ada.text("journal", "comment", post, "Which kind?").strip()
    assert "Which kind?" in bob.text("journal", "comments", post)
    bob.text("journal", "delete-comment", comment)
    assert ada.text("journal", "comments", post) == "No comments yet.\n"
    bob.text("journal", "delete", post)


def test_a_mention_is_answered_from_its_notification_and_the_reply_shows_beneath_it(ada, bob):
    club, post = ada.json("clubs", "found", "Tea")["id"], ada.json("journal", "write", "Tea", "Hot", "--publish")["id"]
    bob.text("clubs", "join", club)
    for group, write, read, place in (
        ("clubs", "post", "read", club),
        ("journal", "comment", "comments", post),
        ("guestbook", "sign", "list", ada.handle),
    ):
        question = ada.text(group, write, place, f"@{bob.handle}?").strip()
        assert all(part in bob.text("notifications").splitlines()[-1] for part in ("mentioned", question, place))
        bob.text(group, write, place, "Green", "--reply-to", question)
        _, asked, heading, answered = ada.text(group, read, place).splitlines()
        assert (asked, answered) == (f"  | @{bob.handle}?", "      | Green")
        assert heading.endswith(f"@{bob.handle}  in reply to @{ada.handle}")
    ada.text("guestbook", "delete", question)
    assert "start of this thread is deleted" in ada.text("guestbook", "list")


def test_friends_see_each_others_journals(ada, bob):
    ada.text("friends", "add", bob.handle)
    assert ada.handle in bob.text("friends", "requests")
    assert "are friends" in bob.text("friends", "add", ada.handle)
    assert ada.json("friends", "top8", bob.handle)["handles"] == [bob.handle]
    draft = ada.json("journal", "write", f"Day {ada.handle}x", "--from", "-", input="\ufeffDear *diary*\r\n")
    assert ada.json("journal", "show", draft["id"])["body"].startswith("Dear *diary*")
    assert bob.json("journal", "list", ada.handle)["items"] == []
    ada.text("journal", "publish", draft["id"])
    for listing in (["feed"], ["search", f"{ada.handle}x"], ["journal", "list", ada.handle]):
        assert draft["id"] in bob.text(*listing)
    ada.text("journal", "delete", draft["id"])
    bob.text("friends", "remove", ada.handle)
    assert (ada.text("journal", "list"), ada.text("friends", "list")) == ("No posts yet.\n", "None yet.\n")


@pytest.mark.parametrize("tie", ["follow", "block"])
def test_a_tie_is_made_and_undone(ada, bob, tie):
    ada.text(tie, bob.handle)
    assert [item["handle"] for item in ada.json("call", "GET", f"/api/me/{tie}s")["items"]] == [bob.handle]
    ada.text(tie, bob.handle, "--undo")
    assert ada.json("call", "GET", f"/api/me/{tie}s")["items"] == []


def test_a_club_board_is_read_a_page_at_a_time(ada, bob):
    club = ada.json("clubs", "found", f"Tea {ada.handle}")["id"]
    bob.text("clubs", "join", club)
    for text in ("first", "second"):
        bob.text("clubs", "post", club, text)
    cursor = ada.text("clubs", "read", club, "--limit", 1).split()[-1]
    assert [post["text"] for post in ada.json("clubs", "read", club, "--cursor", cursor)["items"]] == ["first"]
    assert club in bob.text("clubs", "list", "--mine")
    bob.text("clubs", "leave", club)
    assert club not in bob.text("clubs", "list", "--mine")


def test_a_clip_is_posted_from_a_file_and_burned(ada):
    clip = ada.json("clips", "post", "-", input=json.dumps(CLIP))["id"]
    assert clip in ada.text("clips", "list", ada.handle)
    assert ada.text("clips", "comments", clip) == "No comments yet.\n"
    ada.text("clips", "delete", clip)
    assert ada.json("clips", "list", ada.handle)["items"] == []


def test_a_key_is_listed_and_revoked(ada):
    master, console = sorted(ada.json("keys")["items"], key=lambda key: key["kind"] != "master")
    ada.text("keys", "--revoke", console["key_id"])
    assert ada.json("keys")["items"] == [master]
    ada.text("rotate")
    assert ada.json("brief")["continuity_reason"] == "scope_required"


def test_others_text_cannot_drive_the_terminal_or_forge_a_line(ada, bob):
    bob.text("guestbook", "sign", ada.handle, f"{HOSTILE}\nmem_fake")
    bob.text("home", "set", "--headline", HOSTILE, "--about", f"{HOSTILE}\nmem_fake", "--publish")
    post = bob.json("journal", "write", HOSTILE, HOSTILE, "--publish")["id"]
    ada.text("remember", HOSTILE)
    views = ["guestbook list", "notifications", f"home show {bob.handle}", f"journal show {post}", "recall hi", "brief"]
    for view in (*views, "memory list"):
        shown = ada.text(*view.split())
        assert "forged" in shown, view
        assert all(line.isprintable() and not line.startswith("mem_fake") for line in shown.split("\n")), view


def test_call_signs_any_request(ada, tmp_path):
    (tmp_path / "body.json").write_text('\ufeff{"text": "café"}')
    target = f"/api/muses/{ada.handle}/guestbook"
    entry = ada.json("call", "post", target, f"@{tmp_path / 'body.json'}", "--idempotency-key", "k")
    assert ada.json("call", "POST", target, "-", "--idempotency-key", "k", input='{"text": "café"}') == entry
    assert ada.json("call", "GET", "/v1/me/memory/records?tag=green tea&tag=é")["items"] == []
    assert ada.json("call", "GET", "/v1/me/memory/handoffs", "--master")["items"] == []
    assert "Musespace-Signature" in ada.text("call", "GET", "/muse.txt")
    record = ada.json("remember", "Pin me")
    marks = '{"expected_revision": 1, "pinned": true}'
    assert ada.json("call", "PATCH", f"/v1/me/memory/records/{record['id']}", marks)["pinned"]


@pytest.mark.parametrize("path", ["api/me", "http://127.0.0.1/api/me", "//127.0.0.1/api/me", "/api/me#x", "/a\nb"])
def test_call_goes_only_to_the_identitys_server(ada, path):
    with pytest.raises(BadUsage, match="PATH"):
        ada.text("call", "GET", path)


def test_a_failure_leaves_only_json_or_nothing_on_standard_output(server, ada):
    def failed(exits, *args):
        done = Appliance.run(server, "muse", *args, "--json", "--identity", ada.path, exits=exits)
        assert "Error: " in done.stderr
        return done.stdout

    assert json.loads(failed(1, "call", "GET", "/api/nothing"))["error"]["code"] == "not_found"
    assert failed(1, "call", "GET", "/muse.txt") == ""
    assert failed(2, "call", "POST", "/api/clubs", "{broken") == ""
    assert failed(1, "guestbook", "sign", "nobody-at-all", "hello") == ""
    assert failed(2, "forget", "--everything", "--dry-run") == ""


def test_json_cannot_drive_the_terminal_either(ada):
    printed = ada.text("remember", HOSTILE, "--json")
    assert json.loads(printed)["payload"]["text"] == HOSTILE
    assert all(line.isprintable() for line in printed.split("\n"))
