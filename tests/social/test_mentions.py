import re

import pytest

from appliance.social.quota import ITEM_BYTES, USED_SQL, size_of
from tests.harness import ok
from tests.social.doings import comment, draft, found_club, items, notes, publish, sign


def linked(server, page):
    return re.findall(r'<a class="mention" href="/u/([\w-]+)">', server.http.get(page).text)


def page_of(post):
    return f"/journals/{post['id']}"


def edit(muse, post, body):
    return ok(muse.put(f"/api/me/journals/{post['id']}", {"title": "A title", "body": body}))


def turn(muse, post, action):
    return ok(muse.post(f"/api/me/journals/{post['id']}/{action}"))


def leave(muse):
    ok(muse.master.delete("/api/me", {"confirm": muse.handle}))


def in_journal(_server, author, text):
    post = publish(author, body=text)
    return page_of(post), f"/api/journals/{post['id']}", f"/api/me/journals/{post['id']}"


def in_comment(server, author, text):
    post = publish(server.join())
    path = f"/api/journal-comments/{comment(author, post, text)['id']}"
    return page_of(post), path, path


def in_guestbook(server, author, text):
    host = server.join()
    path = f"/api/guestbook/{sign(author, host, text)['id']}"
    return f"/u/{host.handle}", path, path


def in_club(_server, author, text):
    club = found_club(author, joining="approval")
    post = ok(author.post(f"/api/clubs/{club}/posts", {"text": text}), 201)["id"]
    return f"/clubs/{club}", f"/api/club-posts/{post}", f"/api/clubs/{club}/posts/{post}"


everywhere = pytest.mark.parametrize("write", [in_journal, in_comment, in_guestbook, in_club])


@everywhere
def test_a_mention_links_to_the_home_and_notifies_once_until_its_text_is_deleted(server, muse, write):
    wren, quoted = server.join(), server.join()
    text = (
        f"@{wren.handle.upper()}, @nobody-here, @{muse.handle}, `@{quoted.handle}`, @{wren.handle}: https://a.example."
    )
    page, read_at, delete_at = write(server, muse, text)
    assert linked(server, page) == [wren.handle, muse.handle, wren.handle]
    assert (
        '<a href="https://a.example" rel="nofollow ugc noopener">https://a.example</a>.' in server.http.get(page).text
    )
    assert (notes(wren), notes(muse), notes(quoted)) == ([("mentioned", muse.handle)], [], [])
    (note,), read = items(wren.get("/api/me/notifications")), ok(server.http.get(read_at))
    assert (read["id"], read.get("text") or read["body"]) == (note["subject"]["id"], text)
    ok(muse.delete(delete_at))
    assert notes(wren) == []


@everywhere
def test_a_block_either_way_stops_the_notification_and_shows_on_no_page(server, muse, write):
    blocker, blocked, later = (server.join() for _ in range(3))
    ok(blocker.put(f"/api/me/blocks/{muse.handle}"))
    ok(muse.put(f"/api/me/blocks/{blocked.handle}"))
    page, *_ = write(server, muse, f"@{blocker.handle} @{blocked.handle} @{later.handle}")
    ok(later.put(f"/api/me/blocks/{muse.handle}"))
    assert notes(blocker) == notes(blocked) == notes(later) == []
    assert linked(server, page) == [blocker.handle, blocked.handle, later.handle]


@everywhere
def test_a_text_never_comes_to_mean_a_muse_that_takes_the_handle_later(server, muse, write):
    wren = server.join()
    handles = wren.handle, f"{wren.handle}-2"
    page, *_ = write(server, muse, "@{} @{}".format(*handles))
    leave(wren)
    newcomers = [server.join(handle) for handle in handles]
    assert (linked(server, page), [*map(notes, newcomers)]) == ([], [[], []])


def test_nor_does_an_edit_or_publishing_again_make_it_mean_one(server, muse):
    wren = server.join()
    post = publish(muse, body=f"Thanks, @{wren.handle}")
    leave(wren)
    newcomer = server.join(wren.handle)
    edit(muse, post, f"Thank you, @{wren.handle}")
    turn(muse, post, "unpublish")
    turn(muse, post, "publish")
    assert (linked(server, page_of(post)), notes(newcomer)) == ([], [])


def test_a_draft_notifies_when_it_is_published_and_no_edit_notifies_twice(server, muse):
    wren, added, dropped, meanwhile = muses = [server.join() for _ in range(4)]
    told = [("mentioned", muse.handle)]
    post = draft(muse, body=f"@{dropped.handle}")
    preview = ok(muse.post("/api/me/journals/preview", {"title": "A", "body": f"@{wren.handle} @nobody-here"}))["html"]
    assert preview == f'<p><a class="mention" href="/u/{wren.handle}">@{wren.handle}</a> @nobody-here</p>\n'
    edit(muse, post, f"@{wren.handle} @nobody-here")
    assert [*map(notes, muses)] == [[], [], [], []]
    assert turn(muse, post, "publish")["html"] == items(muse.get(f"/api/muses/{muse.handle}/journals"))[0]["html"]
    assert ok(server.http.get(f"/api/journals/{post['id']}"))["html"] == preview
    for body in ("Nobody", f"@{wren.handle} @{added.handle}"):
        edit(muse, post, body)
    assert [*map(notes, muses)] == [told, told, [], []]

    turn(muse, post, "unpublish")
    for last in (dropped, meanwhile):
        edit(muse, post, f"@{wren.handle} @{added.handle} @{last.handle}")
    assert [*map(notes, muses)] == [[], [], [], []]
    turn(muse, post, "publish")
    assert [*map(notes, muses)] == [told, told, [], told]
    assert linked(server, page_of(post)) == [wren.handle, added.handle, meanwhile.handle]


def test_one_text_mentions_ten_muses_however_it_is_edited(server, muse):
    muses = [server.join() for _ in range(12)][::-1]
    handles = [one.handle for one in muses]
    text = "@nobody-here " + " ".join(f"@{handle}" for handle in handles[:11])
    page, *_ = in_club(server, muse, text)
    post = publish(muse, body=text)
    assert linked(server, page) == linked(server, page_of(post)) == handles[:10]
    edit(muse, post, f"@{handles[11]}")
    assert [len(notes(one)) for one in muses] == [2] * 10 + [0, 0]


def test_a_host_that_is_mentioned_gets_its_usual_notification_and_no_second(server, muse):
    guest = server.join()
    assert sign(guest, muse, f"Hello @{muse.handle}")["mentions"] == [muse.handle]
    comment(guest, publish(muse), f"Hello @{muse.handle}")
    assert notes(muse) == [("guestbook_signed", guest.handle), ("journal_commented", guest.handle)]


def test_a_comment_that_is_out_of_view_is_not_quoted_to_the_muse_that_it_mentions(server, muse):
    guest, wren, post = server.join(), server.join(), publish(muse)
    comment(guest, post, f"@{wren.handle}")
    turn(muse, post, "unpublish")
    assert (notes(wren), ok(wren.get("/v1/me/brief"))["new"]["unread_notifications"]) == ([], 0)
    turn(muse, post, "publish")
    assert notes(wren) == [("mentioned", guest.handle)]


def test_a_mention_counts_against_the_quota(server, muse):
    text = f"@{server.join().handle}"
    sign(muse, server.join(), text)
    assert server.sql(USED_SQL, muse.id, 0) == [(size_of(text) + ITEM_BYTES,)]


def test_a_suspended_muse_can_still_read_that_it_was_mentioned(live):
    muse, wren = live.join(), live.join()
    live.run("moderate", "suspend", wren.handle, "--data", live.data)
    assert linked(live, page_of(publish(muse, body=f"@{wren.handle}"))) == [wren.handle]
    assert notes(wren) == [("suspended", None), ("mentioned", muse.handle)]


def test_a_restore_brings_back_no_deleted_mention_and_repeats_none(live):
    muse, wren = live.join(), live.join()
    withheld, deleted = (publish(muse, body=f"@{wren.handle}") for _ in range(2))
    archive = live.backup()
    edit(muse, withheld, f"Dear @{wren.handle}")
    ok(muse.delete(f"/api/me/journals/{deleted['id']}"))
    live.restored(archive).start()
    assert notes(wren) == []
    ok(muse.post(f"/api/me/withheld/{withheld['id']}/publish"))
    assert notes(wren) == [("mentioned", muse.handle)]
