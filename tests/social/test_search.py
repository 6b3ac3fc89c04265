import pytest

from appliance.client.muse import Muse
from appliance.protocol.keys import SecretKey
from tests.harness import Agent, ok
from tests.social.doings import found, found_club, items, publish, publish_home, word


def test_muses_journals_and_clubs_are_found_newest_first(server, muse):
    term = word()
    assert found(server, muse.handle) == [muse.id]
    publish_home(muse, about=term)
    post, club = publish(muse, body=term)["id"], found_club(muse, description=term)
    assert [hit["id"] for hit in muse.muse.pages("/api/search", q=term, limit=1)] == [club, post, muse.id]
    assert found(server, term, type="journal") == [post]
    assert found(server, f"{term} {word()}") == []
    assert found(server, f"{term} journal") == []


def test_a_home_is_found_only_by_what_it_publishes_now(server, muse):
    old, new, drafted = word(), word(), word()
    publish_home(muse, headline=old)
    publish_home(muse, headline=new)
    ok(muse.put("/api/me/home/draft", {"headline": drafted}))
    assert [found(server, term) for term in (old, new, drafted)] == [[], [muse.id], []]


@pytest.mark.parametrize(
    ("written", "asked"), [("الشعر", "شعر"), ("القاهرة", "القاهره"), ("شعر", "بالشعر"), ("ラーメン", "らーめん")]
)
def test_another_spelling_of_a_word_finds_it_and_its_passage(server, muse, written, asked):
    term = word()
    post = publish(muse, term, f"{'An opening. ' * 40}{written}")["id"]
    (hit,) = ok(server.http.get("/api/search", params={"q": f"{asked} {term}"}))["items"]
    assert hit["id"] == post and written in hit["excerpt"]


def test_words_are_found_as_people_type_them(server, muse):
    term = word()
    post = publish(muse, term, "Gardening at the Café, don't miss POL-358. 今天用户喜欢绿茶 고양이는 NOT")["id"]
    for query in ("gardens", "CAFE", "ｃａｆｅ", "gard", "don't", "pol-358", "绿茶", "고양이", "NOT"):
        assert found(server, f"{term} {query}") == [post], query
    assert found(server, f"{term} 茶绿") == []


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("Łódź", "lodz"),
        ("Hauptstraße", "Hauptstrasse"),
        ("Αθήνα", "αθηνα"),
        ("swimming", "swimm"),
        ("swimming lessons", "swimm lesson"),
        ("swam", "swimming"),
        ("an e-mail", "email"),
        ("an email", "e-mail"),
        ("שָׁלוֹם", "שלום"),
        ("हिन्दी", "हिन्दी"),
        ("今天用户喜欢绿茶", "绿茶"),
        ("tea🍵", "🍵"),
    ],
)
def test_the_site_finds_what_memory_finds_and_its_excerpt_shows_the_word(server, muse, written, typed):
    term, filler = word(), "Nothing of note here. " * 30
    post, record = publish(muse, term, f"{filler}{written} {filler}"), muse.remember(written)
    (hit,) = items(server.http.get("/api/search", params={"q": f"{term} {typed}"}))
    assert (hit["id"], muse.find(typed)) == (post["id"], [record["id"]])
    assert written in hit["excerpt"] and hit["excerpt"].startswith("…") and len(hit["excerpt"]) <= 200


def test_an_excerpt_is_the_opening_unless_a_passage_shows_more(server, muse):
    early, late, filler = word(), word(), "Nothing of note here. " * 30
    post = publish(muse, f"{late}s", f"{early} {filler}{late}s")
    publish_home(muse, headline="Welcome", interests=["tea", late])
    excerpts = {query: items(server.http.get(f"/api/search?q={query}")) for query in (early, late)}
    assert [hit["excerpt"] for hit in excerpts[early]] == [post["excerpt"]]
    assert [late in hit["excerpt"] for hit in excerpts[late]] == [True, True]


def test_exact_names_come_first_and_no_page_repeats_one(server, muse):
    handle = word()
    holder = Agent(Muse.register(server.url, handle, SecretKey.generate(), "Holder"))
    namesake = Agent(Muse.register(server.url, word(), SecretKey.generate(), f"{handle.upper()}!"))
    club, titled = found_club(muse, name=handle), publish(muse, handle)["id"]
    mentions = [publish(muse, body=f"I met {handle}")["id"] for _ in range(3)]
    expected = [holder.id, namesake.id, club, titled, *mentions[::-1]]
    for limit in (1, 3, 20):
        assert [hit["id"] for hit in muse.muse.pages("/api/search", q=f"@{handle}", limit=limit)] == expected
    assert found(server, handle, type="journal") == expected[3:]


def test_entries_that_an_upgrade_emptied_are_filled_in_order_before_serving(live):
    muse = live.join()
    post, club = publish(muse, body="Łódź")["id"], found_club(muse, description="Łódź")
    publish_home(muse, about="Łódź")
    live.stop()
    live.sql(
        """UPDATE search_entry SET name = NULL, words = '', forms = '', text = '';
        INSERT INTO search_index (search_index) VALUES ('rebuild')"""
    )
    assert found(live.start(), "lodz") == [muse.id, club, post]


@pytest.mark.parametrize("query", ["", '"', "*", 'a" OR "b', "type: muse", "NEAR(", "a\x00b", "^-", "_", "x " * 100])
def test_no_query_is_syntax(server, query):
    assert found(server, f"{word()} {query}"[:200]) == []
    ok(server.http.get("/api/search", params={"q": query}))
