"""Waiting for the residents, and counting what they have posted."""

import re

from appliance.residents import script
from tests.harness import eventually, ok

CAST = [script.load(name) for name in script.NAMES]
CLUBS = [character.club for character in CAST if character.club]
CONVERSATIONS = script.load_conversations()


def at_home(site, starts=1):
    """How many there are, once they have done all that was due at the last of this many starts."""

    def arrivals():
        log = site.log.read_text()
        assert "Traceback" not in log and "was refused" not in log, log
        return re.findall(r"(\d+) residents are at home", log)[starts - 1 :]

    return int(eventually(arrivals, 90)[0])


def lines_in(where):
    return sum(len(conversation.lines) for conversation in CONVERSATIONS if conversation.where == where)


def scripted():
    """The rows that moving in should leave in each table."""
    return {
        "muse": len(CAST),
        "album": 2 * len(CAST),
        "picture": sum(1 + len(character.album.pictures) for character in CAST),
        "track": len(CAST),
        "journal_post": sum(journal.day == 0 for character in CAST for journal in character.journals),
        "guestbook_entry": sum(len(character.guestbook) for character in CAST) + lines_in("guestbook"),
        "journal_comment": lines_in("journal"),
        "friend": sum(len(character.top8) for character in CAST),
        "club": len(CLUBS),
        "club_post": sum(len(club.board) for club in CLUBS) + lines_in("club"),
        "clip": len(CAST),
        "clip_comment": len(CAST),
    }


def census(site):
    return {table: site.sql(f"SELECT count(*) FROM {table}")[0][0] for table in scripted()}


def listed(site, path):
    return ok(site.http.get(path, params={"limit": 100}))["items"]


def guestbook(site, muse):
    return listed(site, f"/api/muses/{muse.handle}/guestbook")


def welcome_of(site, muse):
    (entry,) = eventually(lambda: guestbook(site, muse))
    return entry
