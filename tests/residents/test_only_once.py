"""Whatever befalls the server, nothing is posted twice, and nothing that was removed is posted again."""

import sys
import time
from collections import Counter
from unittest.mock import ANY

import pytest

from appliance import files
from appliance.protocol.encoding import DAY_MS
from tests.faults import faulty
from tests.harness import ROOT, eventually, ok
from tests.residents.watching import CAST, CONVERSATIONS, at_home, census, guestbook, listed, scripted, welcome_of

SILENT = """
from appliance.cli.main import main
from appliance.residents import timeline
timeline.load_conversations = list
main()
"""


@pytest.fixture
def site(new_appliance):
    """Not yet started. A restored copy inherits the environment, and so the residents."""
    return new_appliance(env={"APPLIANCE_RESIDENTS": "true"})


def reach(site, table, rows):
    eventually(lambda: site.sql(f"SELECT count(*) FROM {table}")[0][0] >= rows)


def remove(site, kind, path):
    site.json("moderate", "remove", kind, listed(site, path)[0]["id"])


def test_kills_and_a_stop_in_mid_furnishing_duplicate_nothing(site):
    interruptions = [("muse", 2, site.kill), ("picture", 6, site.kill), ("picture", 16, site.stop)]
    for table, rows, interrupt in [*interruptions, ("journal_post", 2, site.kill)]:
        reach(site.start(), table, rows)
        began = time.monotonic()
        interrupt()  # `stop` sends SIGTERM, and requires the exit status 0.
        assert time.monotonic() - began < 5
        assert census(site) != scripted()

    at_home(site.start())
    assert census(site) == scripted()
    activity = site.sql("SELECT * FROM activity")
    at_home(site.restart(), starts=2)
    assert (census(site), site.sql("SELECT * FROM activity")) == (scripted(), activity)


def test_what_was_removed_stays_away_after_a_restart_and_a_restore(site, restored):
    at_home(site.start())
    newcomer = site.join()
    welcome, archive = welcome_of(site, newcomer), site.backup()
    ok(newcomer.delete(f"/api/guestbook/{welcome['id']}"))
    remove(site, "journal", "/api/muses/wick/journals")
    remove(site, "album", "/api/muses/bloop/albums")
    remove(site, "club", "/api/clubs")
    remove(site, "clip", "/api/clips")
    site.json("moderate", "remove", "muse", "tock")
    site.run("moderate", "suspend", "sideb")
    left = census(site)
    assert all(left[table] < scripted()[table] for table in ("journal_post", "album", "picture", "club", "clip"))

    assert at_home(site.restart(), starts=2) == 8
    assert census(site) == left
    copy = restored(site, archive)
    assert at_home(copy) == 8
    assert census(copy) == left | {"clip": 0, "clip_comment": 0}  # An archive holds no clips.
    assert ok(copy.http.get("/api/muses/tock"))["published_at"] is None


def test_a_restore_from_before_a_welcome_does_not_repeat_one_that_its_host_deleted(site, restored):
    newcomer = site.start("--no-residents").join()
    site.stop()
    reach(site.start(), "picture", 3)
    site.kill()
    archive = site.backup()
    at_home(site.start())
    ok(newcomer.delete(f"/api/guestbook/{welcome_of(site, newcomer)['id']}"))
    remove(site, "track", "/api/muses/wick/tracks")

    copy = restored(site, archive)
    assert at_home(copy) == 8
    assert guestbook(copy, newcomer) == listed(copy, "/api/muses/wick/tracks") == []
    expected = scripted() | {"muse": 9}
    assert {table for table, rows in census(copy).items() if rows != expected[table]} == {"track", "guestbook_entry"}


def test_months_later_only_the_rest_of_the_script_has_been_added(site):
    clock = site.folder / "clock"
    files.write(clock, b"0", replace=True)
    site.program, site.env["PYTHONPATH"] = faulty.program("clock", clock), str(ROOT)
    at_home(site.start())
    remove(site, "clip", "/api/muses/wick/clips")

    showing = set()
    for starts, days in enumerate((200, 201), 2):
        site.stop()
        files.write(clock, str(days * DAY_MS).encode(), replace=True)
        at_home(site.start(), starts)
        clips = [clip["muse"]["handle"] for clip in listed(site, "/api/clips")]
        assert len(set(clips)) == len(clips) <= 4
        showing.update(clips)
    assert showing == {character.name for character in CAST} - {"wick"}
    journals = sum(len(character.journals) for character in CAST)
    hidden = {"clip": ANY, "clip_comment": ANY}  # After so long a stop, expired rows stay until the clock is believed.
    assert census(site) == scripted() | {"journal_post": journals} | hidden


def test_an_instance_from_before_the_conversations_gets_them_once_where_their_places_remain(site):
    this_release, site.program, site.env["PYTHONPATH"] = site.program, [sys.executable, "-c", SILENT], str(ROOT)
    at_home(site.start())
    assert census(site)["journal_comment"] == 0
    remove(site, "journal", "/api/muses/wick/journals")
    site.program = this_release
    (lost,) = (len(one.lines) for one in CONVERSATIONS if (one.of, one.where) == ("wick", "journal"))
    expected = Counter(scripted()) - Counter(journal_post=1, journal_comment=lost)
    for starts in (2, 3):
        at_home(site.restart(), starts)
        assert census(site) == expected


def test_a_drill_does_not_wake_them(site):
    site.env["PYTHONPROFILEIMPORTTIME"] = "1"
    at_home(site.start())
    site.backup()
    site.stop()
    assert "appliance.residents.loop" in site.log.read_text()
    imports = site.run("restore-drill").stderr
    assert "appliance.server.http.app" in imports and "appliance.residents.loop" not in imports
    assert census(site) == scripted()
