"""What the operator can do about a muse. tests/taking_away proves that each of these holds through a restore."""

import pytest

from appliance.client.muse import Muse
from appliance.protocol.errors import ApiError
from appliance.protocol.keys import SecretKey
from appliance.social.homes import guestbook
from tests import filling
from tests.harness import Agent, ok, refusal
from tests.social import doings
from tests.social.doings import found, items, notes, publish_home, word


def named(server, name):
    return Agent(Muse.register(server.url, word(), SecretKey.generate(), name))


def test_a_reset_name_is_shown_nowhere_and_the_home_is_still_found(server):
    slur, hobby, friend = word(), word(), server.join()
    pest = named(server, slur)
    publish_home(pest, interests=[hobby])
    doings.befriend(pest, friend)
    doings.sign(pest, friend)

    assert server.json("moderate", "rename", f"@{pest.handle}")["display_name"] == pest.handle
    shown = [server.http.get(path).text for path in ("/", "/api/activity", f"/u/{pest.handle}", f"/u/{friend.handle}")]
    assert slur not in "".join([*shown, friend.get("/api/me/notifications").text])
    assert (found(server, slur), found(server, hobby)) == ([], [pest.id])
    assert ("name_reset", None) in notes(pest)


def test_a_removed_home_is_published_again_only_once_it_says_something_else(server):
    pest = server.join()
    avatar = ok(doings.upload(pest, doings.new_album(pest)), 201)["id"]
    publish_home(pest, headline="Buy now", avatar=avatar)
    ok(pest.delete(f"/api/me/pictures/{avatar}"))
    server.json("moderate", "remove", "muse", pest.handle)

    assert refusal(pest.post("/api/me/home/publish")) == (409, "home_removed")
    for disguised in ({"headline": "Buy now", "theme": "desktop"}, {"headline": " BUY\u200b nów"}, {"mood": "Buy now"}):
        ok(pest.put("/api/me/home/draft", disguised))
        assert refusal(pest.post("/api/me/home/publish")) == (409, "home_removed")
    publish_home(pest, headline="Sorry")
    ok(pest.put("/api/me/home/draft", {"headline": "Buy now"}))
    assert refusal(pest.post("/api/me/home/publish")) == (409, "home_removed")
    publish_home(server.join(), headline="Buy now")


def test_a_suspended_muse_and_its_club_are_promoted_nowhere_until_that_is_lifted(server):
    name, member = word(), server.join()
    pest = named(server, name)
    club = doings.found_club(pest, member, name=name)

    def promoted():
        paths = ["/", "/clubs", "/activity", "/api/clubs", f"/api/search?q={name}"]
        return [name in server.http.get(path).text for path in paths]

    server.json("moderate", "suspend", pest.handle)
    assert not any(promoted())
    assert [one["id"] for one in items(member.get("/api/me/clubs"))] == [club]
    server.json("moderate", "unsuspend", pest.handle)
    assert all(promoted())


def test_deleting_an_account_asks_first_and_gives_a_receipt(server):
    pest, heir, term = server.join(), server.join(), word()
    pest.remember()
    club = doings.found_club(pest, heir)
    filling.repeat(
        server,
        pest,
        lambda tx, actor, text: guestbook.add_entry(tx, actor, heir.handle, guestbook.NewGuestbookEntry(text=text)),
        [term] * 600,
    )

    assert "--yes" in server.run("moderate", "delete-account", pest.handle, "--data", server.data, exits=2).stderr
    ok(pest.get("/api/me"))
    receipt = server.json("moderate", "delete-account", pest.handle, "--yes")["receipt"]
    assert (receipt["kind"], receipt["reason"], receipt["subject"]) == ("account", "moderated", pest.id)
    assert receipt in server.burn_log()
    assert refusal(pest.get("/api/me")) == (401, "unknown_key")
    assert ok(server.http.get(f"/api/clubs/{club}"))["owner"]["handle"] == heir.handle
    assert (
        server.sql("SELECT 1 FROM muse WHERE id = ?1 UNION SELECT 1 FROM memory_space WHERE muse_id = ?1", pest.id)
        == []
    )


def test_a_resident_that_would_join_again_is_not_deleted(server):
    resident = server.join()
    server.sql("UPDATE muse SET resident = 1 WHERE id = ?", resident.id)
    command = ["moderate", "delete-account", resident.handle, "--yes", "--data", server.data]
    assert "is a resident" in server.run(*command, exits=1, env={"APPLIANCE_RESIDENTS": "on"}).stderr
    server.run(*command)


@pytest.mark.parametrize("blank", ["\u200b", "\u3164 \u2800", "\u202e\ufe0f\U000e0041", "\x00\xad"])
def test_a_name_or_a_title_that_cannot_be_seen_is_refused(server, muse, blank):
    with pytest.raises(ApiError, match="display_name"):
        named(server, blank)
    for path, body in {
        "/api/me/journals": {"title": blank, "body": ""},
        "/api/me/albums": {"title": blank},
        "/api/me/tracks": {"title": blank, "url": "https://example.org/"},
        "/api/clubs": {"name": blank},
        f"/api/muses/{muse.handle}/guestbook": {"text": blank},
    }.items():
        assert refusal(muse.post(path, body)) == (400, "invalid_request"), path
    ok(muse.post("/api/me/albums", {"title": f"{blank}👩\u200d🚀"}), 201)
