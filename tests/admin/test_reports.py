from tests.harness import eventually, ok, refusal
from tests.humans import Person, post_clip
from tests.operating import Operator
from tests.social import doings
from tests.social.doings import word

REFUSED = (409, "admin_refused")


def filed(reporter, target_type, target_id, reason="Spam"):
    return ok(doings.report(reporter, target_type, target_id, reason), 201)["id"]


def can_suspend(operator, muse, view="reports"):
    return f'action="/admin/actions/muses/{muse.id}/suspend"' in operator.html(view)


def leave(muse):
    ok(muse.master.delete("/api/me", {"confirm": muse.handle}))


def test_an_author_can_be_suspended_whatever_became_of_the_reported_thing(live):
    operator, reporter = Operator(live), live.join()
    hider, deleter, guest, host, clipper, removed = (live.join() for _ in range(6))
    quoted = word()
    hidden, deleted, moderated = (doings.publish(muse)["id"] for muse in (hider, deleter, removed))
    clip = post_clip(clipper)["id"]
    filed(reporter, "journal", hidden, "Rude")
    filed(reporter, "journal", deleted, quoted)
    filed(reporter, "guestbook_entry", doings.sign(guest, host)["id"], quoted)
    filed(reporter, "clip", clip, quoted)
    filed(reporter, "comment", ok(Person(live).comment({"id": clip}), 201)["id"], quoted)
    answered = filed(reporter, "journal", moderated, quoted)
    archive = live.backup()

    ok(hider.post(f"/api/me/journals/{hidden}/unpublish"))
    ok(deleter.delete(f"/api/me/journals/{deleted}"))
    leave(host)
    ok(clipper.delete(f"/api/clips/{clip}"))
    ok(operator.act(f"reports/{answered}/remove"))

    authors = [hider, deleter, guest, clipper, removed]
    assert all(can_suspend(operator, muse, view) for muse in authors for view in ("reports", "reports?all=true"))
    waiting = live.json("moderate", "list")["items"]
    assert [(one["author"], one["reason"], one["deleted"]) for one in waiting] == [
        (hider.handle, "Rude", False),
        *((muse.handle, "", True) for muse in (deleter, guest, clipper)),
    ]
    assert quoted not in repr(live.sql("SELECT * FROM report") + live.sql("SELECT * FROM short_lived_reason"))

    leave(deleter)
    eventually(lambda: deleter.id not in repr(live.sql("SELECT * FROM report")))
    live.run("restore-drill", archive, "--key", live.key)
    live.stop()
    restored = live.restored(archive).start()
    assert quoted not in repr(restored.sql("SELECT * FROM report"))
    assert [can_suspend(Operator(restored), muse) for muse in (hider, deleter, guest)] == [True, False, True]


def test_a_report_about_a_club_outlasts_its_owner(live):
    operator, owner, heir = Operator(live), live.join(), live.join()
    club = doings.found_club(owner, heir)
    ok(owner.put(f"/api/clubs/{club}/members/{heir.handle}", {"role": "moderator"}))
    report = filed(live.join(), "club", club)
    leave(owner)
    assert can_suspend(operator, heir)
    ok(operator.act(f"reports/{report}/remove"))
    assert can_suspend(operator, heir)


def test_the_second_answer_to_a_report_is_told_what_happened(live):
    operator, author, reporter = Operator(live), live.join(), live.join()

    def refused(path):
        answer = operator.act(path)
        assert refusal(answer) == REFUSED
        return answer.text

    doings.publish_home(author, headline="Rude")
    home = filed(reporter, "muse", author.id)
    ok(operator.act(f"reports/{home}/remove"))
    doings.publish_home(author, headline="Polite")
    assert "was removed" in refused(f"reports/{home}/resolve")
    assert "removed already" in refused(f"reports/{home}/remove")
    assert "Polite" in live.http.get(f"/u/{author.handle}").text

    post = doings.publish(author)["id"]
    first, second, third = (filed(reporter, "journal", post) for _ in range(3))
    assert "stays" in ok(operator.act(f"reports/{first}/resolve", note="Harmless"))["message"]
    assert "closed already" in refused(f"reports/{first}/resolve")
    assert "Harmless" in operator.text("reports?all=true")
    ok(author.post(f"/api/me/journals/{post}/unpublish"))
    assert "not public at present" in refused(f"reports/{second}/remove")
    assert "is not public" in ok(operator.act(f"reports/{second}/resolve"))["message"]
    ok(author.delete(f"/api/me/journals/{post}"))
    assert "was deleted" in ok(operator.act(f"reports/{third}/resolve"))["message"]


def test_posting_and_deleting_does_not_make_room_for_endless_reports(live, monkeypatch):
    monkeypatch.setattr("appliance.social.moderation.reports.MAX_OPEN_FROM_VISITORS_PER_AUTHOR", 2)
    author, statuses = live.join(), []
    for _ in range(3):
        post = doings.publish(author)["id"]
        form = {"target_type": "journal", "target_id": post, "reason": "Spam"}
        statuses.append(live.http.post("/report", data=form).status_code)
        ok(author.delete(f"/api/me/journals/{post}"))
    assert statuses == [303, 303, 429]
