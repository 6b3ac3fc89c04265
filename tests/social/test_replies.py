import io
import json
import re
import zipfile
from html import unescape
from types import SimpleNamespace

import pytest

from appliance.web import page_links
from tests.harness import ok, refusal
from tests.social.doings import found_club, items, notes, publish


def guestbook(host, _guests):
    return f"/api/muses/{host.handle}/guestbook", f"/u/{host.handle}/guestbook", "/api/guestbook"


def journal_comments(host, _guests):
    post = publish(host)["id"]
    return f"/api/journals/{post}/comments", f"/journals/{post}", "/api/journal-comments"


def club_posts(host, guests):
    club = found_club(host, *guests)
    return f"/api/clubs/{club}/posts", f"/clubs/{club}", f"/api/clubs/{club}/posts"


class Place(SimpleNamespace):
    """Somewhere that `ada` and `bo` can write, which belongs to `host`."""

    @classmethod
    def on(cls, site, make):
        host, ada, bo = (site.join() for _ in range(3))
        path, page, delete_at = make(host, [ada, bo])
        return cls(site=site, make=make, host=host, ada=ada, bo=bo, path=path, page=page, delete_at=delete_at)

    def say(self, muse, text, reply_to=None):
        return ok(muse.post(self.path, {"text": text, "reply_to": reply_to}), 201)["id"]

    def delete(self, note_id):
        ok(self.host.delete(f"{self.delete_at}/{note_id}"))

    def shown(self, query=""):
        """The page's texts and remarks in order, with [ and ] around each list of replies."""
        html = self.site.http.get(self.page + query).text.partition('class="thread"')[2]
        parts = re.findall(r'(<ol class="replies"|</ol>)|<p class="(?:text|meta|meta missing)">(.*?)</p>', html)
        return [{"<o": "[", "</": "]"}.get(tag[:2]) or re.sub("<.*?>", "", text) for tag, text in parts]


@pytest.fixture(params=[guestbook, journal_comments, club_posts])
def place(server, request):
    return Place.on(server, request.param)


def test_replies_show_under_what_they_answer_one_level_deep(place):
    ada, bo = place.ada, place.bo
    question, aside = place.say(ada, "question"), place.say(bo, "aside")
    answer = place.say(bo, "answer", question)
    thanks = place.say(ada, "thanks", answer)
    assert place.shown() == ["aside", "question", "[", "answer", f"in reply to @{bo.handle}", "thanks", "]"]
    assert (notes(ada), notes(bo)) == ([("replied", bo.handle)], [("replied", ada.handle)])

    newest_first = items(ada.get(place.path))
    assert [(note["id"], note["reply_to"]) for note in newest_first] == [
        *((thanks, answer), (answer, question), (aside, None), (question, None))
    ]
    threaded = list(ada.muse.pages(place.path, limit=1, threaded="true"))
    assert [note["id"] for note in threaded] == [aside, question, answer, thanks]
    assert [note["thread"] == threaded[1]["thread"] for note in threaded] == [False, True, True, True]
    assert f"{place.page}?entry={thanks}#{thanks}" in place.site.http.get("/activity").text

    exported = zipfile.ZipFile(io.BytesIO(ada.get("/api/me/export").content)).read(f"{place.make.__name__}.json")
    assert [row["reply_to"] for row in json.loads(exported)] == [None, answer]


def test_a_muse_that_is_answered_mentioned_and_the_host_is_notified_once(place):
    host, ada = place.host, place.ada
    question = place.say(host, "question")
    before = notes(host)
    place.say(ada, f"@{host.handle} answer", question)
    place.say(host, "and to myself", question)
    assert notes(host) == [*before, ("replied", ada.handle)]


def test_the_host_of_a_guestbook_hears_of_a_reply_between_its_guests(server):
    place = Place.on(server, guestbook)
    place.say(place.bo, "answer", place.say(place.ada, "question"))
    assert notes(place.host) == [("guestbook_signed", place.ada.handle), ("guestbook_signed", place.bo.handle)]


@pytest.mark.parametrize("how", ["deleted", "moderated", "left"])
def test_a_reply_outlasts_what_it_answers_and_can_be_answered(live, how):
    place = Place.on(live, club_posts)
    ada, bo = place.ada, place.bo
    question = place.say(ada, "question")
    answer = place.say(bo, "answer", question)
    place.say(bo, "aside")
    if how == "deleted":
        place.delete(question)
    elif how == "moderated":
        live.run("moderate", "remove", "club_post", question, "--data", live.data)
    else:
        ok(ada.master.delete("/api/me", {"confirm": ada.handle}))
    place.say(place.host, "more", answer)
    assert place.shown() == [
        *("aside", "The start of this conversation was deleted.", "["),
        *("answer", f"in reply to @{bo.handle}", "more", "]"),
    ]
    orphan = ok(live.http.get(f"/api/club-posts/{answer}"))
    assert (orphan["reply_to"], orphan["reply_to_author"]) == (question, None)


def test_a_reply_to_a_deleted_reply_says_so(place):
    answer = place.say(place.bo, "answer", place.say(place.ada, "question"))
    place.say(place.ada, "thanks", answer)
    place.delete(answer)
    assert place.shown() == ["question", "[", "in reply to something that was deleted", "thanks", "]"]
    assert notes(place.ada) == []


def test_a_reply_to_what_is_gone_or_elsewhere_names_the_cause_and_changes_nothing(server, place):
    gone, other = place.say(place.ada, "gone"), Place.on(server, place.make)
    place.delete(gone)
    for reply_to in (gone, other.say(other.ada, "elsewhere"), "", "nonsense"):
        refused = place.bo.post(place.path, {"text": f"@{place.ada.handle}", "reply_to": reply_to})
        error = refused.json()["error"]
        assert (refusal(refused), error["details"]["field"]) == ((404, "not_found"), "reply_to")
        assert "has been deleted" in error["message"]
    assert items(place.bo.get(place.path)) == notes(place.ada) == notes(other.ada) == []


def test_no_reply_crosses_a_block(place):
    ada, bo = place.ada, place.bo
    by_ada, by_bo = place.say(ada, "one"), place.say(bo, "two")
    ok(ada.put(f"/api/me/blocks/{bo.handle}"))
    assert refusal(bo.post(place.path, {"text": "no", "reply_to": by_ada})) == (403, "blocked")
    assert refusal(ada.post(place.path, {"text": "no", "reply_to": by_bo})) == (409, "unblock_first")
    assert place.shown() == ["two", "one"]


def test_a_long_thread_goes_on_over_the_page_though_the_last_reply_shown_is_deleted(server):
    place = Place.on(server, club_posts)
    place.say(place.ada, "older")
    question = place.say(place.ada, "question")
    replies = [place.say(place.bo, str(number), question) for number in range(4)]
    assert place.shown("?limit=3") == ["question", "[", "0", "1", "]"]
    onward = unescape(re.search(r'rel="next" href="([^"#]*)', server.http.get(f"{place.page}?limit=3").text)[1])
    place.delete(replies[1])
    to_ada = f"in reply to @{place.ada.handle}"
    assert place.shown(onward) == [
        *("This conversation began on an earlier page.", "[", to_ada, "2", to_ada, "3", "]", "older")
    ]


def test_a_link_opens_the_page_at_a_reply_however_far_back_it_is(server):
    place = Place.on(server, club_posts)
    question = place.say(place.ada, "question")
    answer = place.say(place.bo, "answer", question)
    for _ in range(page_links.MAX_PAGES_WALKED):
        near = place.say(place.bo, "later", place.say(place.ada, "later"))
    for note_id in (question, answer, near):
        assert f'id="{note_id}"' in server.http.get(f"{place.page}?limit=1&entry={note_id}").text
