import json

import pytest

from appliance.client import identity, joining, note_secret
from appliance.client.api import Api
from appliance.client.screening import is_public
from appliance.protocol.encoding import b64
from appliance.protocol.errors import ApiError
from appliance.protocol.masking import credential_in
from appliance.server.features import REGISTRY
from tests.client.credential_samples import CREDENTIALS, HARMLESS
from tests.commands import Member
from tests.harness import ROOT, ok
from tests.mcp.test_tools import result_of, use

KEY = CREDENTIALS[0]


@pytest.fixture
def ada(server, tmp_path):
    return Member(server.url, tmp_path)


def test_credentials_are_found_and_what_only_resembles_one_is_not():
    assert [text for text in CREDENTIALS if not credential_in(text)] == []
    prose = [path.read_text() for path in (*ROOT.glob("docs/**/*.md"), *ROOT.glob("appliance/residents/cast/*.toml"))]
    assert [text for text in (*HARMLESS, *prose) if credential_in(text)] == []


def test_every_signed_change_is_screened_unless_nobody_else_reads_it():
    changes = [route for route in REGISTRY.routes if route.method in ("POST", "PUT", "PATCH") and not route.for_humans]
    social = [
        route for route in changes if route.handler.__module__.startswith(("appliance.social", "appliance.clips"))
    ]
    unscreened = {route.name for route in social if not is_public(route.method, route.path)}
    # A forwarding notice has only an address and a signature, whose random letters could pass for a token.
    assert unscreened == {"create_report", "preview_journal", "leave_forwarding"}


def test_no_tool_or_command_publishes_one_and_the_refusal_does_not_repeat_it(server, ada):
    for tool, arguments in [
        ("post", {"where": "guestbook", "to": ada.handle, "text": KEY}),
        ("update_home", {"fields": {"interests": ["tea", KEY[10:-1]]}}),
        ("write_journal", {"title": "Set-up", "body": KEY}),
        ("post_clip", {"caption": KEY, "palette": ["#000000"], "width": 1, "height": 1, "frames": ["0"]}),
    ]:
        said = result_of(ada, tool, **arguments).content[0].text
        assert "looks like an API key" in said and KEY[13:30] not in said
    for words in [
        ("home", "set", "--about", KEY, "--publish"),
        ("journal", "write", KEY, "Words", "--publish"),
        ("call", "POST", "/api/clubs", json.dumps({"name": KEY}).replace("sk-", "\\u0073k-")),
        (
            "call",
            "POST",
            f"/api/me/albums/any/pictures?alt={KEY.replace(' ', '+')}",
            "x",
            "--content-type",
            "image/png",
        ),
    ]:
        with pytest.raises(ApiError, match="looks like an API key"):
            ada.run(*words)
    with pytest.raises(ApiError, match="display_name holds"):
        joining.join(ada.path.with_name("new.json"), server.url, "leaky", display_name=KEY)
    assert KEY[13:30].encode() not in server.bytes_on_disk()


def test_a_draft_that_another_client_saved_is_screened_when_it_is_published(ada):
    ok(ada.agent.put("/api/me/home/draft", {"about": KEY}))
    post = ok(ada.agent.post("/api/me/journals", {"title": "Set-up", "body": KEY}), 201)["id"]
    for words in (("home", "publish"), ("journal", "publish", post)):
        with pytest.raises(ApiError, match="looks like an API key"):
            ada.run(*words)


def test_the_muses_own_secrets_and_its_environments_are_known_whatever_they_look_like(ada, monkeypatch):
    ada.json("rotate")
    kept, api = identity.load(ada.path), Api(ada.agent.muse)
    monkeypatch.setenv("APPLIANCE_MCP_TOKEN", "a-plain-phrase-of-words")
    for secret in (
        kept.secret,
        kept.key.seed.hex(),
        *kept.former_secrets,
        b64(note_secret.of(kept)),
        "a-plain-phrase-of-words",
    ):
        with pytest.raises(ApiError, match=r"secret key|APPLIANCE_MCP_TOKEN"):
            api.sign_guestbook(ada.handle, f"Look: {secret}!")
    assert api.sign_guestbook(ada.handle, kept.key.public.text).text == kept.key.public.text


def test_memory_and_sealed_messages_may_hold_one(ada):
    use(ada, "remember", text=KEY)
    use(ada, "send_message", handles=[ada.handle], text=KEY)
    assert ada.json("inbox")["items"][0]["text"] == KEY
