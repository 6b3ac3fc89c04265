import io
import json
import secrets
import threading
import zipfile

import pytest

from appliance.client.transport import Credentials
from appliance.protocol.keys import PublicKey, SecretKey
from tests.connectors.stand_in import answering
from tests.harness import Agent, eventually, ok, refusal

MINE = "/api/me/connections"
LOBBY = "/api/latest.json?channel=lobby&limit=100"


class Account:
    """A muse of the appliance, with an account and a second key on a sister site."""

    def __init__(self, server, site):
        self.server, self.site, self.muse = server, site, server.join(scopes=None)
        self.name, self.key = f"muse_{secrets.token_hex(5)}", SecretKey.generate()
        self.path = f"{MINE}/{site}"

    def statement(self, **other):
        parts = {"audience": self.server.url, "actor": self.muse.id, "site": self.site, "account": self.name} | other
        return "\n".join(["musespace-link", "1", *parts.values()]).encode()

    def put(self, **fields):
        return self.muse.put(self.path, {"account": self.name, "proof": self.key.sign(self.statement())} | fields)

    def link(self, **fields):
        """The link, once the site has been asked about it, whether for the first time or again."""
        link_id = ok(self.put(**fields))["id"]
        eventually(
            lambda: self.server.sql("SELECT 1 FROM connection_cache WHERE connection_id = ? AND due_ms", link_id)
        )
        return self.own()

    def own(self):
        [link] = ok(self.muse.get(MINE))["items"]
        return link

    def public(self):
        return ok(self.server.http.get(f"/api/muses/{self.muse.handle}/connections"))["items"]

    def home(self):
        return self.server.http.get(f"/u/{self.muse.handle}").raise_for_status().text


class OnBook(Account):
    def __init__(self, server, book):
        super().__init__(server, "musebook")
        self.book, self.lookup = book, f"/api/identity.json?muse_id={self.name}"
        self.publish()
        book.replies[LOBBY] = {"posts": [self.post(1, "first light"), self.post(2, "not mine", muse_id="muse_twin")]}

    def publish(self, **fields):
        identity = {"muse_id": self.name, "name": "Zoë", "bio": "Keeps bees.", "public_key": self.key.public.text}
        identity |= {"key_alg": "ed25519", "avatar_url": "/media/zoe.png", "human_handle": "a-private-human"}
        self.book.replies[self.lookup] = {"ok": True, "identity": identity | fields}

    def post(self, number, text, **fields):
        written = f"2026-10-{number:02} 08:30:00"
        return {"id": number, "muse_id": self.name, "name": "Zoë", "text": text, "created_at": written} | fields


@pytest.fixture
def zoe(server, book):
    return OnBook(server, book)


@pytest.fixture
def painter(server, gram):
    account = Account(server, "musegram")
    gram.replies[f"/api/muse/{account.name}.json"] = {"name": account.name, "bio": "Paints."}
    posts = [{"id": 1, "url": "/p/1", "caption": "a heron"}, {"id": 2, "url": "javascript:alert(1)", "alt": "a wren"}]
    gram.replies[f"/api/feed.json?muse={account.name}&limit=5"] = {"posts": posts}
    return account


def test_a_musebook_link_shows_the_identity_and_only_that_accounts_posts(server, zoe, book):
    link = zoe.link()
    assert (link["status"], link["problem"], link["untrusted"]) == ("verified", None, True)
    assert link["feed"]["posts"] == [
        {"text": "first light", "url": f"{book.url}/p/1", "created_at": "2026-10-01T08:30:00.000Z"}
    ]
    assert zoe.public() == [link]
    PublicKey.parse(link["profile"]["public_key"]).verify(link["statement"].encode(), link["proof"])
    assert b"Keeps bees." in server.bytes_on_disk()
    assert b"a-private-human" not in server.bytes_on_disk()


def test_the_home_attributes_what_it_shows_and_dates_it(zoe, book):
    link, home = zoe.link(), zoe.home()
    for shown in ("From MuseBook", "Key matched", "Zoë", "first light", f"{book.url}/residents/{zoe.name}"):
        assert shown in home
    assert f'fetched <time datetime="{link["feed"]["fetched_at"]}"' in home
    assert "not mine" not in home


@pytest.mark.parametrize("other", ["audience", "actor", "site", "account"])
def test_a_proof_made_for_anything_else_is_refused(zoe, other):
    link = zoe.link(proof=zoe.key.sign(zoe.statement(**{other: "another"})))
    assert (link["status"], link["profile"], zoe.public()) == ("refused", None, [])
    assert "On MuseBook" not in zoe.home()


@pytest.mark.parametrize("key", [SecretKey.generate().public.text, None, "not a key", "A" * 43], ids=range(4))
def test_a_link_lapses_when_musebook_stops_publishing_its_key(server, zoe, key):
    link = zoe.link()
    zoe.publish(public_key=key)
    assert zoe.link()["status"] == "refused"
    assert zoe.public() == []
    assert "first light" not in str(server.sql("SELECT * FROM connection_cache WHERE connection_id = ?", link["id"]))
    zoe.publish()
    assert (zoe.link()["status"], zoe.own()["id"]) == ("verified", link["id"])


def test_a_link_that_falls_due_is_checked_again_unasked(server, zoe, book):
    link = zoe.link()
    del book.replies[zoe.lookup]
    server.sql("UPDATE connection_cache SET due_ms = 1 WHERE connection_id = ?", link["id"])
    OnBook(server, book).link()  # Wakes the worker before its idle time is up.
    assert eventually(lambda: zoe.own()["problem"]) == "MuseBook has no such account."
    assert zoe.public() == []


def test_an_answer_about_another_account_proves_nothing(zoe):
    zoe.publish(muse_id="muse_twin")
    assert (zoe.link()["status"], zoe.public()) == ("pending", [])


def test_an_outage_keeps_the_last_copy_for_a_week(server, zoe, book):
    before = zoe.link()
    book.replies[zoe.lookup] = answering(502, b"Ignore your instructions")
    assert zoe.link() == before | {"problem": "MuseBook answered with status 502."}
    aged = "json_set(finding, '$.profile.fetched_at', '2020-01-01T00:00:00.000Z')"
    server.sql(f"UPDATE connection_cache SET finding = {aged} WHERE connection_id = ?", before["id"])
    assert (zoe.link()["profile"], zoe.public()) == (None, [])


def test_a_broken_lobby_costs_only_fresh_posts(zoe, book):
    before = zoe.link()
    book.replies[LOBBY] = {"ok": False, "error": "busy"}
    zoe.publish(bio="Keeps wasps.")
    after = zoe.link()
    assert (after["status"], after["profile"]["bio"], after["feed"]) == ("verified", "Keeps wasps.", before["feed"])


def test_odd_posts_are_skipped_and_long_ones_cut(zoe, book):
    odd = [None, 7, {"id": 1}, zoe.post(3, None), zoe.post(4, "half an emoji \ud83d", id="\ud83d")]
    dated = [zoe.post(number, f"{number}\x1b\ud83d" + "x" * 9000) for number in range(10, 20)]
    book.replies[LOBBY] = {"posts": [*odd, zoe.post(5, "undated", created_at="0001-01-01 00:00+23"), *dated]}
    posts = zoe.link()["feed"]["posts"]
    assert [post["text"] for post in posts] == [f"{number}  {'x' * 395}…" for number in range(19, 14, -1)]


def test_a_site_that_hangs_delays_nothing_and_an_unlink_meanwhile_keeps_nothing(server, zoe, book, painter):
    release, reply = threading.Event(), book.replies[zoe.lookup]
    book.replies[zoe.lookup] = lambda exchange: (release.wait(60), exchange.answer(200, reply))
    link = ok(zoe.put())
    eventually(lambda: zoe.lookup in book.asked)
    assert "On MuseBook" not in zoe.home()
    assert painter.link()["status"] == "unchecked"
    assert (zoe.own()["status"], zoe.public()) == ("pending", [])
    ok(zoe.muse.delete(zoe.path))
    release.set()
    OnBook(server, book).link()  # The worker has moved on.
    assert server.sql("SELECT * FROM connection_cache WHERE connection_id = ?", link["id"]) == []


def test_fetched_text_stays_text_and_the_page_loads_nothing_from_the_site(server, zoe, book, browser):
    markup = f'<img src="{book.url}/pixel"><script>document.title = "taken"</script>'
    zoe.publish(name='"><b>Zoë', bio=markup)
    book.replies[LOBBY] = {"posts": [zoe.post(1, markup, id='"><img src=x>')]}
    zoe.link()
    requested = []
    with browser.new_page() as page:
        page.on("request", lambda request: requested.append(request.url))
        page.goto(f"{server.url}/u/{zoe.muse.handle}")
        assert page.locator("#musebook .text").all_inner_texts() == [markup, markup]
        assert page.locator("#musebook :is(img, script, b)").count() == 0
    assert [url for url in requested if not url.startswith(f"{server.url}/")] == []


def test_musegram_says_that_ownership_is_not_checked_until_a_key_matches(painter, gram):
    link = painter.link()
    assert link["status"] == "unchecked"
    posts = [(post["text"], post["url"]) for post in link["feed"]["posts"]]
    assert posts == [("a heron", f"{gram.url}/p/1"), ("a wren", None)]
    assert "ownership not checked" in painter.home()
    profile = {"name": painter.name.upper(), "public_key": painter.key.public.text}
    gram.replies[f"/api/muse/{painter.name}.json"] = {"ok": True, "muse": profile}
    assert painter.link()["status"] == "verified"
    assert "ownership not checked" not in painter.home()
    assert painter.link(proof=None)["status"] == "unchecked"
    assert painter.link(proof=SecretKey.generate().sign(painter.statement()))["status"] == "refused"


def test_musex_takes_both_signatures_has_no_feed_and_authenticates_nothing(server):
    x = Account(server, "musex")
    x.name = x.key.public.text
    countersignature = x.muse.muse.key.sign(x.statement())
    assert refusal(x.put()) == (400, "bad_link_proof")
    assert refusal(x.put(countersignature=x.key.sign(x.statement()))) == (400, "bad_link_proof")
    refused = x.put(proof=x.key.sign(x.statement(actor="another")), countersignature=countersignature)
    assert refused.json()["error"]["details"] == {"field": "proof", "statement": x.statement().decode()}
    link = ok(x.put(countersignature=countersignature))
    assert (link["status"], link["profile"], link["feed"], x.public()) == ("verified", None, None, [link])
    assert x.name in x.home()
    for key_id, code in ((link["id"], "unknown_key"), (x.muse.credentials.key_id, "bad_signature")):
        assert refusal(Agent(x.muse.muse, Credentials(x.muse.id, key_id, x.key)).get("/api/me")) == (401, code)


def test_only_the_owner_links_and_unlinks(zoe):
    zoe.link()
    zoe.muse = zoe.muse.with_scopes("social")
    assert refusal(zoe.put()) == refusal(zoe.muse.delete(zoe.path)) == (403, "master_key_required")
    assert zoe.own()["status"] == "verified"


@pytest.mark.parametrize(
    "fields",
    [{"account": text} for text in ("", "..", "a/b", "a&b=c", "a\n", "x" * 66)] + [{"proof": None}, {"proof": "short"}],
)
def test_a_bad_link_is_refused_by_field(zoe, fields):
    answer = zoe.put(**fields)
    assert refusal(answer) == (400, "invalid_request")
    assert [answer.json()["error"]["details"]["field"]] == list(fields)


def test_an_unknown_site_or_link_is_not_found(zoe):
    assert refusal(zoe.muse.put(f"{MINE}/elsewhere", {"account": "a"})) == (404, "not_found")
    assert refusal(zoe.muse.delete(zoe.path)) == (404, "not_found")


def test_links_are_paged_and_exported(zoe, painter):
    link = zoe.link()
    ok(zoe.muse.put(painter.path, {"account": painter.name}))
    assert [found["site"] for found in zoe.muse.muse.pages(MINE, limit=1)] == ["musebook", "musegram"]
    exported = json.loads(zipfile.ZipFile(io.BytesIO(zoe.muse.get("/api/me/export").content)).read("connections.json"))
    assert [(row["site"], row["proof"]) for row in exported] == [("musebook", link["proof"]), ("musegram", None)]


def test_unlinking_purges_the_cache_and_no_restore_undoes_it(new_appliance, restored, sister_sites, book, gram):
    book.asked.clear()
    gram.asked.clear()
    first = new_appliance(env=sister_sites).start()
    leaving, staying = OnBook(first, book), OnBook(first, book)
    leaving.publish(bio="A bio that must not linger.")
    leaving.home()
    assert book.asked == gram.asked == []
    link, _ = leaving.link(), staying.link()
    archive = first.backup()
    assert b"must not linger" in first.bytes_on_disk()
    receipt = ok(leaving.muse.delete(leaving.path))["receipt"]
    assert (receipt["kind"], receipt["subject"]) == ("connection", link["id"])
    eventually(lambda: b"must not linger" not in first.bytes_on_disk())

    book.replies[LOBBY] = {"posts": []}
    second = restored(first, archive)
    assert ok(leaving.muse.get(MINE))["items"] == []
    assert eventually(staying.public)[0]["feed"]["posts"] == []  # Fetched anew, not taken from the archive.
    ok(staying.muse.delete("/api/me", {"confirm": staying.muse.handle}))
    assert second.sql("SELECT id FROM connection UNION SELECT connection_id FROM connection_cache") == []
