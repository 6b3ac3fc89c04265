import pytest

from appliance.deletion.erasers import RowMarkers, apply_and_journal
from appliance.social.clubs import members
from tests.harness import ok
from tests.recovery.instances import sentence
from tests.social import doings
from tests.social.doings import items, word
from tests.social.test_clubs import give, roles
from tests.taking_away import offline


def given_to_a_muse_that_the_archive_lacks(live, owner, club):
    heir = live.join()
    ok(heir.put(f"/api/me/clubs/{club}"))
    ok(give(owner, club, heir, "owner"))
    ok(owner.delete(f"/api/me/clubs/{club}"))


def left_with_an_entry_that_names_no_heir(live, owner, _club):
    """As 0.1.0 journaled it."""
    [(membership,)] = live.sql("SELECT id FROM club_member WHERE muse_id = ?", owner.id)
    live.stop()
    offline.write(live.data, apply_and_journal, members.MEMBERSHIP, "left", RowMarkers(membership))
    live.start()


@pytest.mark.parametrize("how", [given_to_a_muse_that_the_archive_lacks, left_with_an_entry_that_names_no_heir])
def test_a_club_without_its_heir_is_kept_and_hidden_until_the_operator_assigns_it(live, how):
    owner, member, fan, term = live.join(), live.join(), live.join(), word()
    club = doings.found_club(owner, member, name=term)
    post = ok(member.post(f"/api/clubs/{club}/posts", {"text": term}), 201)
    ok(fan.put(f"/api/me/follows/{member.handle}"))
    archive = live.backup()
    how(live, owner, club)
    live.stop()
    assert live.json("restore-drill", archive)["ok"]
    new = live.restored(archive).start()

    paths = ["/", "/clubs", f"/clubs/{club}", "/api/activity", f"/api/clubs/{club}/posts", f"/u/{member.handle}"]
    assert not any(term in new.http.get(path).text for path in paths)
    assert doings.found(new, term) == []
    assert [item["kind"] for item in items(fan.get("/api/me/feed?limit=1"))] == ["joined"]
    assert new.json("moderate", "ownerless-clubs")["items"] == [
        {"id": club, "name": term, "moderators": [], "members": [member.handle]}
    ]

    new.json("moderate", "assign-club", club, fan.handle)
    again = new.run("moderate", "assign-club", club, member.handle, "--data", new.data, exits=1)
    assert "ownerless-clubs" in sentence(again)
    new.stop()
    last = live.restored(archive, name="again").start()
    assert roles(last, club) == {member.handle: "member", fan.handle: "owner"}
    assert (items(last.http.get(f"/api/clubs/{club}/posts")), doings.found(last, term)) == ([post], [club])
