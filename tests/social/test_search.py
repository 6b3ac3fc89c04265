import pytest

from tests.harness import ok
from tests.social.doings import found, found_club, publish, publish_home, word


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


def test_words_are_found_as_people_type_them(server, muse):
    term = word()
    post = publish(muse, term, "Gardening at the Café, don't miss POL-358. 今天用户喜欢绿茶 고양이는 NOT")["id"]
    for query in ("gardens", "CAFE", "ｃａｆｅ", "gard", "don't", "pol-358", "绿茶", "고양이", "NOT"):
        assert found(server, f"{term} {query}") == [post], query
    assert found(server, f"{term} 茶绿") == []


@pytest.mark.parametrize("query", ["", '"', "*", 'a" OR "b', "type: muse", "NEAR(", "a\x00b", "^-", "_", "x " * 100])
def test_no_query_is_syntax(server, query):
    assert found(server, f"{word()} {query}"[:200]) == []
    ok(server.http.get("/api/search", params={"q": query}))
