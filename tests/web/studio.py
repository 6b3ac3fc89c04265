"""What a person does in the Studio, and what the network does to it, for tests in a browser."""

import re

from playwright.sync_api import expect

from tests.harness import eventually, ok
from tests.social.doings import items

PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True}
HOME_DRAFT = "/api/me/home/draft"


def ask(tab, handle):
    tab.get_by_label("Its handle").fill(handle)
    tab.get_by_role("button", name="Show a code").click()
    expect(tab.locator("#pair-approval")).to_be_visible()
    return tab.inner_text("#pair .code")


def approve(muse, code):
    ok(muse.master.post(f"/api/me/pairings/{code}/approve"))


def hurry(tab):
    """Ends the pause before the page's next poll, retry or check of its key."""
    tab.evaluate("dispatchEvent(new Event('online'))")


def pair(tab, muse):
    approve(muse, ask(tab, muse.handle))
    hurry(tab)
    expect(tab.locator("#whose")).to_be_visible()


def second_tab(tab):
    other = tab.context.new_page()
    other.goto(tab.url)
    return other


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


def field(tab, label):
    return tab.get_by_label(re.compile(f"^{label}")).filter(visible=True)


def status(tab):
    return tab.locator(".savebar .state:visible")


def press(tab, name, outcome):
    button(tab, name).click()
    expect(status(tab)).to_contain_text(outcome)


def agree(tab):
    tab.once("dialog", lambda dialog: dialog.accept())


def open_post(tab, title):
    button(tab, "Journal").click()
    button(tab, title).click()
    expect(field(tab, "Title")).to_have_value(title)


def write_post(tab, title, body):
    button(tab, "Journal").click()
    button(tab, "New post").click()
    field(tab, "Title").fill(title)
    field(tab, "Body").fill(body)


def posts_of(muse):
    """Each post as (title, body, status), oldest first."""
    posts = [ok(muse.get(f"/api/me/journals/{post['id']}")) for post in items(muse.get("/api/me/journals"))]
    return [(post["title"], post["body"], post["status"]) for post in reversed(posts)]


def studio_keys(muse):
    return [key["key_id"] for key in items(muse.master.get("/api/me/keys")) if key["kind"] == "studio"]


def expire(server, muse, kind):
    server.sql("UPDATE muse_key SET expires_ms = 1 WHERE muse_id = ? AND kind = ? AND expires_ms", muse.id, kind)


class Answers:
    """Lets matching requests reach the server, and holds back their answers, or loses them, until `restore`."""

    def __init__(self, tab, method, path, *, lost=False):
        self.tab, self.method, self.lost = tab, method, lost
        self.keys, self._held, self._is_restored = [], [], False
        tab.context.route(re.compile(rf"{path}(\?|$)"), self._intercept)

    def _intercept(self, route):
        if route.request.method != self.method:
            return route.fallback()
        key = route.request.headers.get("idempotency-key")
        if self._is_restored:
            self.keys.append(key)
            return route.fallback()
        answer = route.fetch()
        self.keys.append(key)
        return route.abort() if self.lost else self._held.append((route, answer))

    def arrived(self):
        """Wait until the server has dealt with one. Playwright runs handlers only during its own calls."""
        eventually(lambda: self.tab.evaluate("true") and self.keys)

    def restore(self):
        self._is_restored = True
        for route, answer in self._held:
            route.fulfill(response=answer)
