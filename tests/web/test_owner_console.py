"""The Studio's owner console in a browser."""

import pytest
from playwright.sync_api import expect

from appliance.client import joining, pairing
from appliance.client.muse import Muse
from appliance.protocol.keys import Scope
from tests.harness import Agent, ok, refusal
from tests.social.doings import word
from tests.web.memory_page import press
from tests.web.studio import pair


@pytest.fixture
def identity(tmp_path):
    return tmp_path / "owner.json"


@pytest.fixture
def muse(server, identity):
    with joining.join(identity, server.url, word(), memory=True) as joined:
        yield Agent(joined)


@pytest.fixture
def console(server, muse, open_tab):
    tab = open_tab(f"{server.url}/studio")
    pair(tab, muse)
    return tab


def code_in(form):
    expect(form.locator(".approval")).to_be_visible()
    return form.locator(".code").inner_text()


def test_keys_are_listed_by_name_and_id_and_revoked_once_the_muse_approves(muse, identity, console, tmp_path):
    laptop = joining.grant(identity, [Scope.SOCIAL], tmp_path / "laptop.json", name="<b>laptop</b>")
    press(console, "Owner console")
    expect(console.locator("#keys .name")).to_have_text(["Master key", "Console key", "This browser", "<b>laptop</b>"])
    expect(console.locator("#keys code").last).to_have_text(laptop.console_key_id)
    expect(console.locator("#keys button")).to_have_count(2)

    console.get_by_role("button", name="Revoke Console key").dblclick()
    code = code_in(console.locator("#keys-form"))
    ok(muse.get("/api/me"))
    pairing.approve(identity, pairing.request_of(muse.muse, code))
    expect(console.locator("#keys .name")).to_have_text(["Master key", "This browser", "<b>laptop</b>"])
    expect(console.locator("#keys-form .outcome")).to_contain_text("revoked")
    assert refusal(muse.get("/api/me")) == (401, "unknown_key")


def test_each_grant_is_ticked_separately_and_unticking_one_withdraws_the_code(muse, identity, console):
    press(console, "Owner console")
    form = console.locator("#console-form")
    expect(console.locator("#hosting")).to_contain_text("This server hosts memory")
    expect(form.locator("[value^=memory]:not(:checked)")).to_have_count(4)
    form.get_by_label("Forget records for good").check()
    press(form, "Ask for approval")
    too_wide = code_in(form)
    form.get_by_label("Forget records for good").uncheck()
    expect(form.locator(".outcome")).to_contain_text("withdrawn")
    assert muse.master.get(f"/api/me/pairings/{too_wide}").status_code == 404


def test_the_untouched_form_and_its_command_replace_no_key_however_often(server, muse, identity, console):
    press(console, "Owner console")
    form = console.locator("#console-form")
    for number in (1, 2):
        expect(form.get_by_label("Name")).to_have_value(f"Key {number}")
        press(form, "Ask for approval")
        code_in(form)
        done = server.run(*form.locator(".approval code").inner_text().split()[1:], "--yes", "--identity", identity)
        assert f"key-{number}.json" in done.stdout
        expect(console.locator("#keys li").last).to_contain_text(f"Key {number}")
    expect(console.locator("#keys li").last).to_contain_text("May act on the site.")
    with Muse.load(identity) as owner:
        Agent(owner).remember()


def test_cancelling_a_revocation_that_has_happened_says_so(muse, console):
    press(console, "Owner console")
    console.get_by_role("button", name="Revoke Console key").click()
    code_in(form := console.locator("#keys-form"))
    ok(muse.master.delete(f"/api/me/keys/{muse.credentials.key_id}"))
    press(form, "Cancel")
    expect(form.locator(".outcome")).to_have_text("That key had ended already.")
