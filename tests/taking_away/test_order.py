"""Entries that meet a database in another order than the one in which they were made."""

import shutil

import msgspec
import pytest

from appliance.deletion import entries
from appliance.deletion.erasers import Erasers
from tests.harness import ok
from tests.social import doings
from tests.social.doings import handles
from tests.social.test_clubs import give, roles
from tests.taking_away import offline


@pytest.mark.parametrize("change_log", [False, True], ids=["as they are", "caught up"])
def test_a_suspension_made_on_old_files_while_the_authority_is_down_outlasts_an_earlier_lift(
    new_instance, tmp_path, change_log
):
    site = new_instance(change_log=change_log, backups=tmp_path / "backups").start()
    pest = site.join()
    with site.rolled_back():
        site.json("moderate", "suspend", pest.handle)
        site.json("moderate", "unsuspend", pest.handle)
    with site.authority_away():
        site.json("moderate", "suspend", pest.handle)
    assert len(site.start().burn_log()[1:]) == 3
    assert ok(site.http.get(f"/api/muses/{pest.handle}"))["suspended"]


def test_narrowings_that_come_late_from_a_replaced_server_widen_nothing(live):
    owner, heir, applicant, pest = live.join(), live.join(), live.join(), live.join()
    club = doings.found_club(owner, heir, applicant, joining="approval")
    live.stop()
    replaced = live.beside("replaced")
    replaced.authority = shutil.copytree(live.authority, live.folder / "replaced.authority")
    shutil.copytree(live.data, replaced.data)
    replaced.run("config", "set", "authority", replaced.authority, "--data", replaced.data)
    replaced.start()
    for muse in (heir, applicant):
        ok(give(owner, club, muse, "moderator"))
        ok(give(owner, club, muse, "member"))
    ok(owner.put(f"/api/me/blocks/{pest.handle}"))
    for mode in ("open", "invite"):
        replaced.run("config", "set", "registration", mode, "--data", replaced.data)
    replaced.stop()
    live.start()
    ok(give(owner, club, heir, "owner"))
    doings.befriend(owner, pest)
    live.stop()
    live.run("config", "set", "registration", "closed", "--data", live.data)

    def take_late(tx, journal):
        erasers = tx.services[Erasers]
        late = [entry for _, entry in journal if erasers.only_narrows(entry)]
        for entry in late:
            erasers.apply(tx, entry)
        return [entry.reason for entry in late]

    journal = offline.write(replaced.data, entries.shipped)
    assert offline.write(live.data, take_late, journal) == ["demoted", "demoted", "ended", "narrowed"]
    assert live.sql("SELECT value FROM access_setting WHERE name = 'registration'") == [("closed",)]
    live.start()
    assert roles(live, club) == {owner.handle: "moderator", heir.handle: "owner"}
    assert (handles(owner.get("/api/me/friends")), handles(owner.get("/api/me/blocks"))) == ([], [pest.handle])
    assert live.json("restore-drill", live.backup())["ok"]


def test_an_unblock_of_the_first_release_still_applies(live):
    muse, other = live.join(), live.join()
    ok(muse.put(f"/api/me/blocks/{other.handle}"))
    live.stop()
    [(block_id,)] = live.sql("SELECT id FROM block")
    entry = entries.Entry("del_1", 0, "block", "ended", "subject", msgspec.Raw(msgspec.json.encode({"id": block_id})))
    offline.write(live.data, lambda tx: tx.services[Erasers].apply(tx, entry))
    assert live.sql("SELECT id FROM block") == []


def test_the_unfollows_unfriendings_and_blocks_of_earlier_releases_still_apply(live):
    muse, friend, pest = live.join(), live.join(), live.join()
    doings.befriend(muse, friend)
    ok(muse.put(f"/api/me/follows/{friend.handle}"))
    live.stop()
    stored = {kind: {"id": live.sql(f"SELECT id FROM {kind}")[0][0]} for kind in ("follow", "friendship")}
    stored["blocking"] = {"id": "block_1", "muse": muse.id, "other": pest.id, "since": "2026-01-01T00:00:00.000Z"}
    for kind, markers in stored.items():
        entry = entries.Entry(f"del_{kind}", 0, kind, "ended", "subject", msgspec.Raw(msgspec.json.encode(markers)))
        offline.write(live.data, lambda tx, entry: tx.services[Erasers].apply(tx, entry), entry)
    assert live.sql("SELECT id FROM follow UNION SELECT id FROM friendship UNION SELECT id FROM block") == [
        ("block_1",)
    ]
