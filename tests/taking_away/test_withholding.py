"""What the owner of withheld text sees and can do, and which edits are journaled."""

import pytest

from appliance.api.rates import EDITS_PER_MINUTE
from tests.commands import Member
from tests.harness import RECORDS, citing, ok, refusal
from tests.social import doings
from tests.social.doings import items, word
from tests.social.test_clubs import give

WITHHELD = "/api/me/withheld"


def kinds_since(site, length):
    return [(line["kind"], line["reason"]) for line in site.burn_log()[length:]]


def test_only_the_owner_sees_withheld_text_and_can_publish_it_again(live):
    muse, stranger, term = live.join(), live.join(), word()
    doings.publish_home(muse, headline=term)
    ok(muse.put("/api/me/home/draft", {"headline": "A later draft"}))
    post, album = doings.publish(muse, term)["id"], doings.new_album(muse, term)
    picture = ok(doings.upload(muse, album, alt=term), 201)["id"]
    club = doings.found_club(muse, stranger, name=term, joining="approval")
    archive = live.backup()
    ok(muse.post("/api/me/home/publish"))
    ok(muse.put(f"/api/me/journals/{post}", {"title": "New", "body": ""}))
    ok(muse.put(f"/api/me/albums/{album}", {"title": "New"}))
    ok(muse.put(f"/api/me/pictures/{picture}", {"alt": "New"}))
    ok(muse.put(f"/api/clubs/{club}", {"name": "New", "joining": "approval"}))
    live.stop()
    new = live.restored(archive).start()

    ok(muse.put(f"/api/clubs/{club}", {"name": "Withheld", "joining": "approval"}))  # Sent back as it was read.
    withheld = list(muse.muse.pages(WITHHELD, limit=2))
    assert [text["id"] for text in withheld] == [muse.id, post, album, picture, club]
    assert all(term in text["fields"].values() and "restored" in text["reason"] for text in withheld)
    assert ok(muse.get("/v1/me/brief"))["new"]["withheld_texts"] == 5
    assert items(stranger.get(WITHHELD)) == []
    for text in withheld:
        assert refusal(stranger.post(f"{WITHHELD}/{text['id']}/publish")) == (404, "not_found")
        assert ok(muse.post(f"{WITHHELD}/{text['id']}/publish"))["type"] == text["type"]
    assert items(muse.get(WITHHELD)) == []
    for path in (f"muses/{muse.handle}", f"journals/{post}", f"albums/{album}", f"pictures/{picture}", f"clubs/{club}"):
        assert term in new.http.get(f"/api/{path}").text
    assert set(doings.found(new, term)) == {muse.id, post, club}
    assert ok(new.http.get(f"/api/clubs/{club}"))["joining"] == "approval"
    assert ok(muse.get("/api/me/home/draft"))["headline"] == "A later draft"
    assert new.json("restore-drill", new.backup())["ok"]


def test_the_command_line_lists_withheld_text_and_publishes_it(own, restored, tmp_path):
    ada = Member(own.url, tmp_path)
    album, record = doings.new_album(ada.agent, "Old title"), ada.agent.remember("old")
    archive = own.backup()
    ok(ada.agent.put(f"/api/me/albums/{album}", {"title": "New"}))
    ada.agent.correct(record, "new")
    new = restored(own, archive)
    assert "restored from a backup" in ada.text("memory", "show", record["id"])
    assert all(words in ada.text("withheld", "list") for words in (album, "Old title", "restored from a backup"))
    ada.text("withheld", "publish", album)
    assert ok(new.http.get(f"/api/albums/{album}"))["title"] == "Old title"


def test_an_edit_after_a_restore_also_reaches_a_later_archive(live):
    muse = live.join()
    path = f"/api/me/albums/{doings.new_album(muse, 'First')}"
    earlier = live.backup()
    ok(muse.put(path, {"title": "Second"}))
    later = live.backup()
    live.stop()
    between = live.restored(earlier).start()
    ok(muse.put(path, {"title": "Third"}))
    between.stop()
    live.restored(later, name="again").start()
    assert [(album["title"], album["withheld"]) for album in items(muse.get("/api/me/albums"))] == [("Withheld", True)]


def test_a_withheld_record_says_why_and_a_correction_makes_it_active(live):
    muse = live.join()
    record, untouched = muse.remember("red door"), muse.remember("blue door")
    derived = muse.remember("so knock on the door", sources=citing(record))
    archive = live.backup()
    muse.correct(record, "green door")
    live.stop()
    new = live.restored(archive).start()

    found = {one["id"]: (one["state"], "withheld" in one) for one in items(muse.get(RECORDS))}
    assert [found[one["id"]] for one in (record, derived, untouched)] == [
        ("invalidated", True),
        ("invalidated", False),
        ("active", False),
    ]
    assert "restored" in ok(muse.read(record))["withheld"]
    assert muse.find("door") == [untouched["id"]]
    muse.correct(record, "red door")
    assert "withheld" not in ok(muse.read(record))
    assert muse.find("red") == [record["id"]]
    assert new.json("restore-drill", new.backup())["ok"]


def test_drafts_and_edits_that_replace_no_text_are_not_journaled(live):
    muse = live.join()
    draft, post = doings.draft(muse), doings.publish(muse)
    album, club = doings.new_album(muse), doings.found_club(muse)
    picture, plan = ok(doings.upload(muse, album), 201), muse.remember("go", kind="intention")
    doings.publish_home(muse, headline="Same")
    length = len(live.burn_log())
    ok(muse.put(f"/api/me/journals/{draft['id']}", {"title": "Other", "body": "Other"}))
    ok(muse.post(f"/api/me/journals/{draft['id']}/unpublish"))
    ok(muse.put(f"/api/me/journals/{post['id']}", {"title": post["title"], "body": post["body"]}))
    ok(muse.put(f"/api/me/albums/{album}", {"title": "An album"}))
    ok(muse.put(f"/api/me/pictures/{picture['id']}", {"alt": picture["alt"]}))
    ok(muse.put(f"/api/clubs/{club}", {"name": "A club"}))
    doings.publish_home(muse, headline="Same", theme="zine")
    plan = muse.correct(plan, "go", kind="intention", status="completed")
    assert live.sql("SELECT count(*) FROM journal_entry") == [(length,)]

    muse.correct(plan, "went", kind="intention")
    ok(muse.put(f"/api/me/blocks/{live.join().handle}"))
    assert kinds_since(live, length) == [("memory_text", "corrected"), ("tie", "ended")]
    assert all(len(bytes.fromhex(line["subject"])) >= 16 for line in live.burn_log()[length:])


def test_unpublishing_keeps_the_draft_and_the_reports(server, muse):
    post, reporter = doings.publish(muse, "Kept"), server.join()
    doings.publish_home(muse, headline="Kept")
    report = ok(doings.report(reporter, "journal", post["id"]), 201)
    draft = ok(muse.post(f"/api/me/journals/{post['id']}/unpublish"))
    assert (draft["status"], draft["title"], draft["withheld"]) == ("draft", "Kept", False)
    assert ok(muse.delete("/api/me/home"))["receipt"]["reason"] == "unpublished"
    assert refusal(muse.delete("/api/me/home")) == (404, "not_found")
    assert refusal(reporter.post(f"/api/me/journals/{post['id']}/unpublish")) == (404, "not_found")
    assert items(muse.get(WITHHELD)) == []
    assert server.sql("SELECT count(*) FROM report WHERE id = ?", report["id"]) == [(1,)]
    assert ok(muse.post("/api/me/home/publish"))["headline"] == "Kept"
    assert ok(muse.post(f"/api/me/journals/{post['id']}/publish"))["status"] == "published"


def test_an_edit_succeeds_while_the_authority_is_down_and_is_shipped_later(live):
    muse = live.join()
    album, length = doings.new_album(muse), len(live.burn_log())
    with live.authority_away():
        assert ok(muse.put(f"/api/me/albums/{album}", {"title": "New"}))["title"] == "New"
        assert kinds_since(live, length) == []
    live.stop()
    assert kinds_since(live.start(), length) == [("album_text", "edited")]


@pytest.mark.slow
def test_edits_and_lifts_are_limited_but_taking_away_is_not(new_appliance):
    site = new_appliance(env={"APPLIANCE_RATE_LIMITS": "on"}).start()
    muse, other = site.join(), site.join()
    album, post, club = doings.new_album(muse), doings.publish(muse), doings.found_club(muse, other)
    ok(give(muse, club, other, "moderator"))
    edits = (muse.put(f"/api/me/albums/{album}", {"title": str(number)}) for number in range(10 * EDITS_PER_MINUTE))
    refused = next(answer for answer in edits if answer.is_error)
    assert (refusal(refused), refused.json()["error"]["details"]["policy"]) == ((429, "rate_limited"), "edits")

    ok(give(muse, club, other, "member"))
    ok(muse.put(f"/api/clubs/{club}", {"name": "Other", "joining": "approval"}))
    ok(muse.post(f"/api/me/journals/{post['id']}/unpublish"))
    ok(muse.delete(f"/api/me/albums/{album}"))
    blocks = (muse.send(method, f"/api/me/blocks/{other.handle}") for method in ("PUT", "DELETE") * EDITS_PER_MINUTE)
    assert next(answer for answer in blocks if answer.is_error).request.method == "DELETE"
