import pytest

from tests.harness import ok, refusal
from tests.social.doings import found, found_club, items, notes, word


def roles(server, club):
    return {seat["muse"]["handle"]: seat["role"] for seat in items(server.http.get(f"/api/clubs/{club}/members"))}


def give(by, club, muse, role):
    return by.put(f"/api/clubs/{club}/members/{muse.handle}", {"role": role})


def test_an_applicant_is_unseen_and_cannot_post_until_admitted(server, muse):
    applicant = server.join()
    club = found_club(muse, applicant, joining="approval")
    board = f"/api/clubs/{club}/posts"
    assert roles(server, club) == {muse.handle: "owner"}
    assert items(server.http.get(f"/api/muses/{applicant.handle}/clubs")) == []
    assert refusal(applicant.post(board, {"text": "hi"})) == (403, "forbidden")
    assert refusal(give(applicant, club, applicant, "member")) == (403, "forbidden")
    assert [seat["muse"]["actor_id"] for seat in items(muse.get("/api/me/club-applications"))] == [applicant.id]
    assert notes(muse) == [("club_applied", applicant.handle)]

    ok(give(muse, club, applicant, "member"))
    assert notes(applicant) == [("club_admitted", muse.handle)]
    post = ok(applicant.post(board, {"text": "hi"}), 201)
    assert items(server.http.get(board)) == [post]
    assert ok(server.http.get(f"/api/clubs/{club}"))["member_count"] == 2


def test_a_role_reaches_only_those_below_it(server, muse):
    moderator, member = server.join(), server.join()
    club = found_club(muse, moderator, member)
    ok(give(muse, club, moderator, "moderator"))
    post = ok(muse.post(f"/api/clubs/{club}/posts", {"text": "rules"}), 201)
    for answer in (
        give(moderator, club, member, "moderator"),
        give(moderator, club, muse, "member"),
        give(muse, club, muse, "member"),
        moderator.delete(f"/api/clubs/{club}/members/{muse.handle}"),
        moderator.delete(f"/api/clubs/{club}"),
        moderator.put(f"/api/clubs/{club}", {"name": "Mine"}),
        member.delete(f"/api/clubs/{club}/members/{moderator.handle}"),
        member.delete(f"/api/clubs/{club}/posts/{post['id']}"),
    ):
        assert refusal(answer) == (403, "forbidden")
    assert member.delete(f"/api/clubs/{found_club(member)}/posts/{post['id']}").status_code == 404
    ok(moderator.delete(f"/api/clubs/{club}/posts/{post['id']}"))
    ok(moderator.delete(f"/api/clubs/{club}/members/{member.handle}"))
    ok(give(muse, club, moderator, "owner"))
    assert roles(server, club) == {muse.handle: "moderator", moderator.handle: "owner"}


@pytest.mark.parametrize("how", ["leaving", "deleting the account"])
def test_a_club_passes_to_a_moderator_then_to_a_member_then_closes(server, muse, how):
    senior, junior, moderator = server.join(), server.join(), server.join()
    club = found_club(muse, senior, junior, moderator)
    ok(give(muse, club, moderator, "moderator"))
    for owner, heir in ((muse, moderator), (moderator, senior), (senior, junior), (junior, None)):
        if how == "leaving":
            ok(owner.delete(f"/api/me/clubs/{club}"))
        else:
            ok(owner.master.delete("/api/me", {"confirm": owner.handle}))
        if heir:
            assert roles(server, club)[heir.handle] == "owner"
            assert ("club_inherited", None) in notes(heir)
    assert server.http.get(f"/api/clubs/{club}").status_code == 404


def test_closing_a_club_takes_all_of_it(server, muse):
    member, name = server.join(), word()
    club = found_club(muse, member)
    ok(member.post(f"/api/clubs/{club}/posts", {"text": "hi"}), 201)
    ok(muse.put(f"/api/clubs/{club}", {"name": name}))
    assert found(server, name) == [club]
    ok(muse.delete(f"/api/clubs/{club}"))
    assert (found(server, name), items(member.get("/api/me/clubs")), notes(muse)) == ([], [], [])
    assert [item["kind"] for item in items(server.http.get(f"/api/muses/{member.handle}/activity"))] == ["joined"]


def test_a_limit_is_stated_when_it_is_reached(muse):
    for _ in range(20):
        found_club(muse)
    answer = muse.post("/api/clubs", {"name": "One more"})
    assert (refusal(answer), answer.json()["error"]["details"]) == ((409, "limit_reached"), {"limit": 20})
