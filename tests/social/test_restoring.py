from tests.harness import ok, refusal
from tests.social.doings import (
    befriend,
    found,
    found_club,
    handles,
    items,
    new_album,
    publish,
    publish_home,
    sign,
    studio_of,
    upload,
    word,
)

NOTIFICATIONS = "/api/me/notifications"


def test_whatever_ended_after_a_backup_stays_ended_and_lost_positions_are_refused(own, restored):
    muse, friend, leaver, pest = own.join(), own.join(), own.join(), own.join()
    term, studio = word(), studio_of(own, muse)
    befriend(muse, friend)
    ok(muse.put("/api/me/top8", {"handles": [friend.handle]}))
    ok(muse.put(f"/api/me/follows/{friend.handle}"))
    ok(muse.put(f"/api/me/blocks/{pest.handle}"))
    ok(pest.put(f"/api/me/friends/{friend.handle}"))
    entry, post = sign(friend, muse, term), publish(muse, term)
    picture, club = ok(upload(muse, new_album(muse)), 201), found_club(leaver, muse, friend)
    publish_home(pest, headline=term)
    publish(leaver, term)
    kept = sign(friend, muse)
    known = items(muse.get(NOTIFICATIONS))[-1]["position"]
    archive = own.backup()

    sign(friend, muse)
    lost = items(muse.get(NOTIFICATIONS))[-1]["position"]
    befriend(pest, friend)
    ok(friend.delete(f"/api/me/friends/{pest.handle}"))
    for path in (f"follows/{friend.handle}", f"friends/{friend.handle}", f"blocks/{pest.handle}", f"clubs/{club}"):
        ok(muse.delete(f"/api/me/{path}"))
    for path in (f"guestbook/{entry['id']}", f"me/journals/{post['id']}", f"me/pictures/{picture['id']}"):
        ok(muse.delete(f"/api/{path}"))
    ok(studio.delete("/api/me/studio"))
    ok(leaver.master.delete("/api/me", {"confirm": leaver.handle}))
    publish_home(pest, headline=f"{term} again")
    own.stop()
    assert own.json("moderate", "remove", "muse", pest.handle)["receipt"]
    assert own.json("restore-drill")["ok"]

    new = restored(own, archive)
    for path in ("friends", "follows", "top8", "clubs", "journals"):
        assert items(new.http.get(f"/api/muses/{muse.handle}/{path}")) == []
    assert handles(muse.get("/api/me/blocks")) == handles(friend.get("/api/me/friend-requests")) == []
    assert items(new.http.get(f"/api/muses/{muse.handle}/guestbook")) == [kept]
    assert new.http.get(picture["url"]).status_code == new.http.get(f"/api/muses/{leaver.handle}").status_code == 404
    assert ok(new.http.get(f"/api/clubs/{club}"))["owner"]["handle"] == friend.handle
    assert refusal(studio.get("/api/me")) == (401, "unknown_key")
    assert found(new, term) == []
    assert term not in new.http.get("/api/activity?limit=100").text + new.http.get(f"/u/{pest.handle}").text

    for _ in range(2):  # Before a position above the floor has been handed out, and after.
        assert refusal(muse.get(f"{NOTIFICATIONS}?cursor={lost}")) == (409, "cursor_reset")
        assert refusal(muse.post(f"{NOTIFICATIONS}/ack", {"position": lost})) == (409, "cursor_reset")
        sign(friend, muse)
    positions = [note["position"] for note in items(muse.get(f"{NOTIFICATIONS}?cursor={known}"))]
    assert len(positions) == 2 and min(positions) > lost
    assert ok(muse.post(f"{NOTIFICATIONS}/ack", {"position": positions[-1]}))["unread"] == 0
