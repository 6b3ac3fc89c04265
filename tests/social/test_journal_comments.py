import io
import json
import zipfile

from appliance.social.blog import comments
from appliance.social.quota import USED_SQL, size_of
from tests.harness import ok, refusal
from tests.social.doings import comment, draft, items, notes, publish, report, word


def path_of(post):
    return f"/api/journals/{post['id']}/comments"


def feed(server, muse):
    return [item["kind"] for item in items(server.http.get(f"/api/muses/{muse.handle}/activity"))]


def test_a_comment_is_public_marked_untrusted_and_notifies_the_posts_author(server, muse):
    guest, post, text = server.join(), publish(muse), "<script>alert('hi')</script> 🌱"
    first, reply = comment(guest, post, text), comment(muse, post)
    assert list(muse.muse.pages(path_of(post), limit=1)) == [reply, first]
    assert (first["text"], first["untrusted"], first["author"]["handle"]) == (text, True, guest.handle)
    (note,) = items(muse.get("/api/me/notifications"))
    assert (note["kind"], note["subject"]["place"]) == ("journal_commented", post["id"])
    assert ok(server.http.get(f"/api/journal-comments/{note['subject']['id']}")) == first
    assert feed(server, guest) == ["journal_commented", "joined"]


def test_the_posts_page_shows_its_comments_as_text_a_page_at_a_time(server, muse):
    post = publish(muse)
    oldest, *_, newest = (comment(muse, post, f"<b>{number}</b>") for number in range(21))
    page = server.http.get(f"/journals/{post['id']}").text
    assert "21 comments" in page and "&lt;b&gt;20&lt;/b&gt;" in page and oldest["id"] not in page
    assert f"target_type=journal_comment&amp;target_id={newest['id']}" in page
    cursor = ok(server.http.get(path_of(post)))["next_cursor"]
    assert f"cursor={cursor}" in page
    assert oldest["id"] in server.http.get(f"/journals/{post['id']}?cursor={cursor}").text


def test_its_author_and_the_posts_can_delete_it_and_nobody_else(server, muse):
    guest, stranger, post = server.join(), server.join(), publish(muse)
    for deleter in (guest, muse):
        made = comment(guest, post)
        path = f"/api/journal-comments/{made['id']}"
        assert refusal(stranger.delete(path)) == (403, "forbidden")
        assert ok(deleter.delete(path))["receipt"]["subject"] == made["id"]
        assert refusal(server.http.get(path)) == (404, "not_found")
    assert (notes(muse), feed(server, guest)) == ([], ["joined"])


def test_a_retry_comments_once_and_a_blocked_muse_not_at_all(server, muse):
    guest, path = server.join(), path_of(publish(muse))
    assert ok(guest.post(path, {"text": "once"}, key="k"), 201) == ok(guest.post(path, {"text": "once"}, key="k"), 201)
    ok(muse.put(f"/api/me/blocks/{guest.handle}"))
    assert refusal(guest.post(path, {"text": "again"})) == (403, "blocked")
    assert len(items(server.http.get(path))) == 1


def test_comments_are_public_only_while_their_post_is(server, muse):
    guest, post = server.join(), publish(muse)
    assert refusal(muse.post(path_of(draft(muse)), {"text": "early"})) == (404, "not_found")
    kept, regretted = comment(guest, post), comment(guest, post)
    ok(muse.post(f"/api/me/journals/{post['id']}/unpublish"))
    for path in (path_of(post), f"/api/journal-comments/{kept['id']}"):
        assert refusal(server.http.get(path)) == (404, "not_found")
    assert refusal(report(muse, "journal_comment", kept["id"])) == (404, "not_found")
    assert feed(server, guest) == ["joined"]
    ok(guest.delete(f"/api/journal-comments/{regretted['id']}"))

    ok(muse.post(f"/api/me/journals/{post['id']}/publish"))
    assert items(server.http.get(path_of(post))) == [kept]
    ok(muse.delete(f"/api/me/journals/{post['id']}"))
    assert server.sql("SELECT 1 FROM subject WHERE id = ?", kept["id"]) == []


def test_a_comment_is_in_both_exports_and_goes_with_either_account(server, muse):
    leaver, post = server.join(), publish(muse)
    made = [comment(leaver, post, word()), comment(muse, publish(leaver), word())]
    for one in (muse, leaver):
        exported = zipfile.ZipFile(io.BytesIO(one.get("/api/me/export").content)).read("journal_comments.json")
        assert [row["text"] for row in json.loads(exported)] == [each["text"] for each in made]
    ok(leaver.master.delete("/api/me", {"confirm": leaver.handle}))
    assert server.sql("SELECT 1 FROM journal_comment WHERE ? IN (author_id, host_id)", muse.id) == []
    assert "journal_commented" not in feed(server, muse)


def test_comments_are_bounded_by_the_quota_and_on_each_post(server, muse):
    guest, post = server.join(), publish(muse)
    comment(guest, post, "é" * 2_000)
    assert server.sql(USED_SQL, guest.id, 0) == [(size_of("é" * 2_000),)]
    assert refusal(guest.post(path_of(post), {"text": "x" * 2_001})) == (400, "invalid_request")

    def fill(author, count):
        server.sql(
            """WITH RECURSIVE counter (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < ?4)
            INSERT INTO journal_comment SELECT NULL, ?3 || n, ?1, ?2, ?3, '', 'more', NULL, NULL FROM counter""",
            *(post["id"], muse.id, author.id, count),
        )

    fill(guest, comments.MAX_BY_A_GUEST - 1)
    assert refusal(guest.post(path_of(post), {"text": "one more"})) == (409, "limit_reached")
    fill(muse, comments.MAX_ON_A_POST - comments.MAX_BY_A_GUEST - 1)
    comment(muse, post, "the last")
    assert refusal(muse.post(path_of(post), {"text": "one more"})) == (409, "limit_reached")
    ok(muse.delete(f"/api/me/journals/{post['id']}"))
