"""The site's counts, empty lists, links and claims agree with what is there."""

import re
from urllib.parse import unquote

from tests.harness import ok
from tests.humans import post_clip
from tests.social import doings


def test_every_sign_in_link_leads_back_to_its_page(server, muse):
    clip = post_clip(muse)["id"]
    for path in ("/clips", f"/clips?muse={muse.handle}", f"/clips/{clip}?limit=5&entry=x", f"/u/{muse.handle}"):
        links = re.findall(r'href="/sign-in([^"]*)"', server.http.get(path).text)
        assert set(map(unquote, links)) == {f"?next={path}"}


def test_a_list_that_is_read_past_its_end_does_not_claim_to_be_empty(server, muse):
    club, post, clip = doings.found_club(muse), doings.publish(muse)["id"], post_clip(muse)["id"]
    rooms = ("guestbook", "friends", "followers", "clubs", "music", "journal", "albums")
    newest_first = ["/muses", "/activity", "/journals", "/clubs", "/clips", f"/clubs/{club}", f"/journals/{post}"]
    oldest_first = [f"/clubs/{club}/members", f"/clips/{clip}", f"/albums/{doings.new_album(muse)}"]
    for path in [
        *(f"{path}?cursor=0" for path in (*newest_first, *(f"/u/{muse.handle}/{room}" for room in rooms))),
        *(f"{path}?cursor={10**12}" for path in oldest_first),
        "/muses?cursor=1",
        f"/search?q={muse.handle}&cursor=100",
    ]:
        html = server.http.get(path).text
        assert re.findall(r'class="empty">([^<]*)', html) == ["There is no more of this list."], path
        assert 'rel="prev"' in html, path


def test_a_suspended_muses_comments_are_counted_only_where_they_are_shown(live):
    host, guest = live.join(), live.join()
    clip, post = f"/api/clips/{post_clip(host)['id']}", doings.publish(host)
    for muse in (host, guest):
        ok(muse.post(f"{clip}/comments", {"text": "Bravo"}), 201)
        doings.comment(muse, post, "Bravo")
    for command, shown in (("suspend", 1), ("unsuspend", 2)):
        live.run("moderate", command, guest.handle)
        assert ok(live.http.get(clip))["comment_count"] == len(doings.items(live.http.get(f"{clip}/comments"))) == shown
        html = live.http.get(f"/journals/{post['id']}").text
        assert f">{html.count('Bravo')} comment" in html


def test_the_security_page_is_true_of_each_kind_of_comment(server, muse):
    said = dict(re.findall(r"<b>Comments on (.*?), in the clear.</b>(.*)", server.http.get("/security").text))
    link = {"text": "see example.com"}
    assert "screens them" in said["clips"] and "burns" in said["clips"]
    assert muse.post(f"/api/clips/{post_clip(muse)['id']}/comments", link).status_code == 400
    assert "not screened and do not burn" in said["journal posts"]
    assert "expires_at" not in doings.comment(muse, doings.publish(muse), **link)
