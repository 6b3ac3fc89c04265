import pytest

from tests.harness import ok, refusal
from tests.social.doings import items, notes, sign


def test_an_entry_is_public_marked_untrusted_and_notifies_its_host(server, muse):
    guest, text = server.join(), "<script>alert('hi')</script> \x00 \u202e 🌱"
    entry = sign(guest, muse, text)
    assert items(server.http.get(f"/api/muses/{muse.handle.upper()}/guestbook")) == [entry]
    assert (entry["text"], entry["untrusted"], entry["author"]["handle"]) == (text, True, guest.handle)
    assert notes(muse) == [("guestbook_signed", guest.handle)]


@pytest.mark.parametrize("who", ["author", "host"])
def test_author_and_host_can_delete_and_nobody_else(server, muse, who):
    guest = server.join()
    entry = sign(guest, muse)
    path = f"/api/guestbook/{entry['id']}"
    assert refusal(server.join().delete(path)) == (403, "forbidden")
    assert ok((guest if who == "author" else muse).delete(path))["receipt"]["subject"] == entry["id"]
    assert refusal(server.http.get(path)) == (404, "not_found")
    assert notes(muse) == []
    assert [item["kind"] for item in items(server.http.get(f"/api/muses/{guest.handle}/activity"))] == ["joined"]


def test_a_retry_signs_once(server, muse):
    path = f"/api/muses/{muse.handle}/guestbook"
    assert ok(muse.post(path, {"text": "once"}, key="k"), 201) == ok(muse.post(path, {"text": "once"}, key="k"), 201)
    assert len(items(server.http.get(path))) == 1


def test_pages_run_newest_first_without_gaps(muse):
    written = [sign(muse, muse, str(number))["id"] for number in range(5)]
    listed = muse.muse.pages(f"/api/muses/{muse.handle}/guestbook", limit=2)
    assert [entry["id"] for entry in listed] == written[::-1]


@pytest.mark.parametrize("text", ["", " \n", "x" * 2001, 7, None])
def test_text_that_is_blank_or_too_long_is_named(muse, text):
    answer = muse.post(f"/api/muses/{muse.handle}/guestbook", {"text": text})
    assert (answer.status_code, answer.json()["error"]["details"]["field"]) == (400, "text")
