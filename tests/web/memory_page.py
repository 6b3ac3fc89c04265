"""What a person and their muse do on the Memory page, for tests in a browser."""

from playwright.sync_api import expect

from appliance.web.assets import asset_url
from tests.harness import ok

EVERYTHING = ("Correct, pin and supersede", "Export", "Forget for good")

NEW_KEY = """async () => {
  const { Key } = await import("/sdk/musespace.mjs");
  return (window.studioKey = await Key.generate({ extractable: false })).publicKey;
}"""
SESSION_SCRIPT = asset_url("owner/session.js")
BEGIN_SESSION = f"async (pairing) => (await import('{SESSION_SCRIPT}')).beginSession(studioKey, pairing)"


def approve(muse, code):
    path = f"/api/me/pairings/{code}"
    return ok(muse.master.post(f"{path}/approve", {"scopes": ok(muse.master.get(path))["scopes"]}))


def approving_at_once(server, tab, muse):
    """The muse approves each code just before the page first asks about it, which saves a second of waiting."""

    def before_poll(route):
        pairing = ok(server.http.get(route.request.url))
        if route.request.method == "GET" and pairing["status"] == "pending":
            approve(muse, pairing["code"])
        route.continue_()

    tab.route("**/api/pairings/pair_*", before_poll)


def ask(tab, ticks=EVERYTHING):
    for label in ticks:
        tab.locator("#unlock").get_by_label(label).check()
    press(tab, "Show a code")


def unlock(server, tab, muse, ticks=EVERYTHING):
    """From a tab that shows the Memory page to an open one. Pairing it there saves loading the Studio."""
    pairing = ok(server.http.post("/api/pairings", json={"public_key": tab.evaluate(NEW_KEY)}), 201)
    approve(muse, pairing["code"])
    tab.evaluate(BEGIN_SESSION, ok(server.http.get(f"/api/pairings/{pairing['id']}")))
    approving_at_once(server, tab, muse)
    ask(tab, ticks)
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
