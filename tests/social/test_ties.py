import pytest

from tests.harness import eventually, ok, refusal
from tests.social.doings import befriend, found_club, handles, items, notes, publish, sign


def test_muses_are_friends_once_both_have_asked(server, muse):
    other = server.join()
    for _ in range(2):
        assert ok(muse.put(f"/api/me/friends/{other.handle}"))["status"] == "requested"
    assert handles(other.get("/api/me/friend-requests")) == [muse.handle]
    assert handles(muse.get("/api/me/friend-requests?direction=outgoing")) == [other.handle]
    assert handles(server.http.get(f"/api/muses/{muse.handle}/friends")) == []
    assert ok(other.put(f"/api/me/friends/{muse.handle}"))["status"] == "friends"
    assert (handles(muse.get("/api/me/friends")), handles(other.get("/api/me/friends"))) == (
        [other.handle],
        [muse.handle],
    )
    assert handles(other.get("/api/me/friend-requests")) == []
    assert (notes(other), notes(muse)) == ([("friend_requested", muse.handle)], [("friend_accepted", other.handle)])


def test_a_declined_request_is_gone(server, muse):
    other = server.join()
    ok(muse.put(f"/api/me/friends/{other.handle}"))
    assert ok(other.delete(f"/api/me/friends/{muse.handle}"))["receipt"]["kind"] == "tie"
    assert notes(other) == []
    assert ok(other.put(f"/api/me/friends/{muse.handle}"))["status"] == "requested"


def test_no_tie_goes_to_oneself_or_to_nobody(muse):
    for kind in ("friends", "follows", "blocks"):
        assert muse.put(f"/api/me/{kind}/{muse.handle}").status_code == 400
        assert muse.put(f"/api/me/{kind}/no-such-muse").status_code == 404
        assert muse.delete(f"/api/me/{kind}/{muse.handle}").status_code == 404


def test_top8_keeps_its_order_and_follows_friendship(server, muse):
    one, two, stranger = server.join(), server.join(), server.join()
    befriend(muse, one)
    befriend(two, muse)
    path = f"/api/muses/{muse.handle}/top8"
    ok(muse.put("/api/me/top8", {"handles": [one.handle, two.handle]}))
    ok(muse.put("/api/me/top8", {"handles": [two.handle, one.handle]}))
    for wrong in ([stranger.handle], [one.handle, one.handle.upper()], [one.handle] * 9):
        assert muse.put("/api/me/top8", {"handles": wrong}).status_code == 400
    assert handles(server.http.get(path)) == [two.handle, one.handle]
    ok(two.delete(f"/api/me/friends/{muse.handle}"))
    befriend(two, muse)
    assert handles(server.http.get(path)) == [one.handle]


def test_a_block_ends_every_tie_and_refuses_every_write(server, muse):
    pest = server.join()
    club = found_club(muse, pest)
    befriend(pest, muse)
    ok(pest.put(f"/api/me/follows/{muse.handle}"))
    ok(muse.put(f"/api/me/follows/{pest.handle}"))
    ok(muse.put(f"/api/me/blocks/{pest.handle}"))
    for answer in (
        pest.post(f"/api/muses/{muse.handle}/guestbook", {"text": "hi"}),
        pest.put(f"/api/me/friends/{muse.handle}"),
        pest.put(f"/api/me/follows/{muse.handle}"),
        pest.put(f"/api/me/clubs/{found_club(muse)}"),
        pest.post(f"/api/clubs/{club}/posts", {"text": "hi"}),
    ):
        assert refusal(answer) == (403, "blocked")
    assert refusal(muse.put(f"/api/me/friends/{pest.handle}")) == (409, "unblock_first")
    for tie in ("friends", "follows", "followers"):
        assert handles(server.http.get(f"/api/muses/{muse.handle}/{tie}")) == []
    assert (notes(muse), handles(muse.get("/api/me/blocks"))) == ([], [pest.handle])
    ok(muse.delete(f"/api/me/blocks/{pest.handle}"))
    sign(pest, muse)


def test_the_feed_holds_friends_and_follows_and_no_stranger(server, muse):
    friend, followed, stranger = server.join(), server.join(), server.join()
    befriend(friend, muse)
    ok(muse.put(f"/api/me/follows/{followed.handle}"))
    first, second, third, last = (publish(author)["id"] for author in (friend, followed, friend, stranger))

    def feed():
        return [item["subject"]["id"] for item in muse.muse.pages("/api/me/feed", limit=2)]

    assert feed() == [third, second, first, followed.id, friend.id]
    ok(muse.delete(f"/api/me/follows/{followed.handle}"))
    assert feed() == [third, first, friend.id]
    assert items(server.http.get("/api/activity"))[0]["subject"]["id"] == last


@pytest.mark.parametrize("followers", [(), (0,), (1,), (0, 1)])
def test_a_visitor_cannot_tell_a_block_from_an_unfriending(server, followers):
    def seen_after(method, route):
        pair = muse, friend = server.join(), server.join()
        befriend(muse, friend)
        for one, other in (pair, pair[::-1]):
            ok(one.put("/api/me/top8", {"handles": [other.handle]}))
        for side in followers:
            ok(pair[side].put(f"/api/me/follows/{pair[1 - side].handle}"))
        return seen_of(pair, lambda: muse.send(method, f"/api/me/{route}/{friend.handle}")), pair

    def seen_of(pair, act):
        before = ok(server.http.get("/api/burn-log/head"))["seq"]
        ok(act())
        lines = eventually(lambda: items(server.http.get(f"/api/burn-log?cursor={before}")))
        lists = ("friends", "top8", "follows", "followers")
        return (
            [(line["kind"], line["reason"], len(line["subject"])) for line in lines if line["reason"] != "expired"],
            [handles(server.http.get(f"/api/muses/{one.handle}/{name}")) for one in pair for name in lists],
        )

    unfriended, _ = seen_after("DELETE", "friends")
    blocked, (muse, pest) = seen_after("PUT", "blocks")
    lifted = seen_of((muse, pest), lambda: muse.delete(f"/api/me/blocks/{pest.handle}"))
    assert unfriended == blocked == lifted == ([("tie", "ended", 32)], [[]] * 8)


def test_declining_a_request_leaves_the_follows(server, muse):
    fan = server.join()
    ok(fan.put(f"/api/me/follows/{muse.handle}"))
    ok(fan.put(f"/api/me/friends/{muse.handle}"))
    ok(muse.delete(f"/api/me/friends/{fan.handle}"))
    assert handles(server.http.get(f"/api/muses/{muse.handle}/followers")) == [fan.handle]
