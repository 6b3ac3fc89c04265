"""What a person and their muse do on the Memory page, for tests in a browser."""

from playwright.sync_api import expect

from appliance.protocol.keys import MEMORY_SCOPES
from tests.harness import ok
from tests.identity.page_links import PageLink

EVERYTHING = ("Add, correct, pin and supersede", "Export", "Forget for good")


def approve(muse, code):
    path = f"/api/me/pairings/{code}"
    return ok(muse.master.post(f"{path}/approve", {"scopes": ok(muse.master.get(path))["scopes"]}))


def ask(tab, ticks=EVERYTHING):
    for label in ticks:
        tab.locator("#unlock").get_by_label(label).check()
    press(tab, "Show a code")


def unlock(server, tab, muse, scopes=MEMORY_SCOPES):
    """Pastes a link from `appliance muse open` over the page."""
    tab.goto(PageLink(server, muse, scopes).url)
    expect(tab.locator("#results h2")).to_be_visible()
    return tab


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def view(tab, name):
    tab.locator("#views").get_by_role("button", name=name).click()


def listed(tab):
    return tab.locator("#results .excerpt")


def open_record(tab, text):
    tab.locator("#results .row", has_text=text).click()
    expect(tab.locator("#record .payload")).to_contain_text(text)
    return tab.locator("#record")


def shown(tab):
    """All the text in the document and in its fields, whether or not it is in view."""
    return tab.content() + tab.evaluate("[...document.querySelectorAll('input, textarea')].map((f) => f.value).join()")
