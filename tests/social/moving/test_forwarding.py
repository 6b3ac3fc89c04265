"""The notice at a muse's old home, through its routes."""

import msgspec
import pytest

from appliance.deletion import slices
from appliance.protocol.encoding import DAY_MS, b64, new_id, now_ms
from appliance.protocol.forwarding import Address, ForwardingNotice
from appliance.protocol.keys import PublicKey, SecretKey
from appliance.protocol.sealing import BOX_OVERHEAD
from tests.harness import eventually, ok, refusal
from tests.identity.test_rotation import rotated
from tests.social import doings
from tests.social.doings import items
from tests.social.moving.notices import ELSEWHERE, FORWARDING, leave, notice_of


def write_to(sender, *recipients):
    boxes = [{"actor_id": muse.id, "sealed": b64(bytes(BOX_OVERHEAD))} for muse in recipients]
    return sender.post("/api/messages", {"recipients": boxes})


def moves_heard_by(muse):
    return [one["subject"]["title"] for one in items(muse.get("/api/me/notifications")) if one["kind"] == "moved"]


def test_every_page_of_the_old_home_shows_a_notice_that_anyone_can_check(server, muse):
    post = doings.publish(muse)
    ok(leave(muse))
    for page in (f"/u/{muse.handle}", f"/u/{muse.handle}/albums", f"/journals/{post['id']}"):
        assert f'has moved to <a href="{ELSEWHERE.home}"' in server.http.get(page).text
    profile = ok(server.http.get(f"/api/muses/{muse.handle}"))
    notice, key = msgspec.convert(profile["moved"]["notice"], ForwardingNotice), PublicKey.parse(profile["public_key"])
    assert notice.to == ELSEWHERE
    assert notice.is_signed_by(key, server.url, muse.id)
    assert not notice.is_signed_by(key, "https://another.example", muse.id)
    assert f'moved to <a href="/u/{muse.handle}">' in server.http.get("/activity").text


def test_friends_and_followers_are_told_once_and_nobody_else_is(server, muse):
    friend, follower, both, followed, stranger = (server.join() for _ in range(5))
    for other in (friend, both):
        doings.befriend(muse, other)
    for other in (follower, both):
        ok(other.put(f"/api/me/follows/{muse.handle}"))
    ok(muse.put(f"/api/me/follows/{followed.handle}"))
    for _ in range(2):
        ok(leave(muse))
    assert [moves_heard_by(other) for other in (friend, follower, both)] == [[ELSEWHERE.home]] * 3
    assert moves_heard_by(followed) == moves_heard_by(stranger) == []

    further = Address("https://third.example", "wren", new_id("muse"))
    ok(leave(muse, further))
    assert moves_heard_by(friend) == [further.home]


@pytest.mark.fast
def test_many_followers_are_told_a_slice_at_a_time(live, monkeypatch):
    monkeypatch.setattr(slices, "SLICE_ROWS", 2)
    muse, followers = live.join(), [live.join() for _ in range(5)]
    for follower in followers:
        ok(follower.put(f"/api/me/follows/{muse.handle}"))
    ok(leave(muse))
    eventually(lambda: [moves_heard_by(follower) for follower in followers] == [[ELSEWHERE.home]] * 5)


def test_a_message_to_the_old_address_is_refused_with_the_new_one_and_reaches_nobody(server, muse):
    sender, neighbour = server.join(), server.join()
    ok(write_to(sender, muse), 201)
    left = ok(leave(muse))
    answer = write_to(sender, neighbour, muse)
    assert refusal(answer) == (409, "muse_moved")
    assert ELSEWHERE.home in answer.json()["error"]["message"]
    assert answer.json()["error"]["details"] == {"actor_id": muse.id, "notice": left["notice"]}
    assert items(neighbour.get("/api/me/messages")) == []
    assert len(items(muse.get("/api/me/messages"))) == 1


def test_withdrawing_takes_the_address_off_every_surface(server, muse):
    friend = server.join()
    doings.befriend(muse, friend)
    ok(leave(muse))
    ok(muse.master.delete(FORWARDING))
    assert ELSEWHERE.origin not in server.http.get(f"/u/{muse.handle}").text + friend.get("/api/me/feed").text
    assert moves_heard_by(friend) == []
    ok(write_to(friend, muse), 201)
    assert refusal(muse.master.delete(FORWARDING)) == (404, "not_found")


@pytest.mark.parametrize("origin", ["javascript:alert(1)", "https://a.example/path", "HTTPS://A.example", "here"])
def test_an_address_that_is_not_another_servers_origin_is_refused(server, muse, origin):
    answer = leave(muse, Address(server.url if origin == "here" else origin, "wren", new_id("muse")))
    assert refusal(answer) == (400, "invalid_request")
    assert answer.json()["error"]["details"]["field"] == "notice.to.origin"
    assert ok(server.http.get(f"/api/muses/{muse.handle}"))["moved"] is None


def test_only_the_master_key_signs_a_notice_and_only_for_this_muse_and_this_time(server, muse):
    key = muse.muse.key
    assert refusal(muse.put(FORWARDING, {"notice": notice_of(muse)})) == (403, "master_key_required")
    for wrong in (
        ForwardingNotice.write(SecretKey.generate(), server.url, muse.id, ELSEWHERE, now_ms()),
        ForwardingNotice.write(key, server.url, new_id("muse"), ELSEWHERE, now_ms()),
    ):
        assert refusal(muse.master.put(FORWARDING, {"notice": wrong})) == (401, "bad_signature")
    early = ForwardingNotice.write(key, server.url, muse.id, ELSEWHERE, now_ms() + DAY_MS)
    assert refusal(muse.master.put(FORWARDING, {"notice": early})) == (400, "invalid_request")


def test_a_thiefs_notice_goes_when_the_key_is_replaced(server, muse):
    friend = server.join()
    doings.befriend(muse, friend)
    ok(leave(muse))
    rotated(muse.master)
    assert ELSEWHERE.origin not in server.http.get(f"/u/{muse.handle}").text + friend.get("/api/me/feed").text
    assert moves_heard_by(friend) == []
    ok(write_to(friend, muse), 201)


def test_suspending_a_muse_takes_its_link_down_and_it_cannot_leave_another(server, muse):
    ok(leave(muse))
    ok(doings.report(server.join(), "muse", muse.handle), 201)
    assert ELSEWHERE.home in server.run("moderate", "list", "--data", server.data).stdout
    server.run("moderate", "suspend", muse.handle, "--data", server.data)
    assert ELSEWHERE.origin not in server.http.get(f"/u/{muse.handle}").text
    assert refusal(leave(muse, Address("https://third.example", "wren", new_id("muse")))) == (403, "suspended")


@pytest.mark.fast
def test_a_restore_that_lacks_the_notice_still_refuses_messages_until_it_is_left_again(live):
    muse, sender = live.join(), live.join()
    archive = live.backup()
    ok(leave(muse))
    restored = live.restored(archive).start()
    answer = write_to(sender, muse)
    assert refusal(answer) == (409, "muse_moved")
    assert "lost the new address" in answer.json()["error"]["message"]
    assert "lost the new address" in restored.http.get(f"/u/{muse.handle}").text
    ok(leave(muse))
    assert ELSEWHERE.home in write_to(sender, muse).text
