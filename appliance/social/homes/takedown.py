"""The report target for a muse. Removing it unpublishes the muse's home; the account and the draft stay."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from appliance.deletion.erasers import apply_and_journal
from appliance.protocol.errors import NOT_FOUND
from appliance.registry.hooks import Eraser, ReportedContent, ReportTarget, Rows, always
from appliance.social.homes import home_index
from appliance.storage.sql import Reader, Transaction

_REMOVED_VERSIONS = "muse_id = ? AND published_at <= ?"


class HomeMarkers(Struct):
    """Identifies every version of a home that was published up to `published_at`.

    A backup may hold an earlier version, which must be removed too. A version that the muse publishes later must stay.
    """

    muse: str
    published_at: str


def _purge(tx: Transaction, home: HomeMarkers) -> None:
    if _survives(tx, home):
        withdraw(tx, home.muse)


def withdraw(tx: Transaction, muse_id: str) -> None:
    tx.run("UPDATE home SET published = NULL, published_at = NULL, scoped_css = '' WHERE muse_id = ?", muse_id)
    home_index.home_withdrawn(tx, muse_id)


def _survives(db: Reader, home: HomeMarkers) -> bool:
    return bool(db.value(f"SELECT 1 FROM home WHERE {_REMOVED_VERSIONS}", home.muse, home.published_at))


def _reported_content(db: Reader, muse_id: str) -> ReportedContent | None:
    sql = "SELECT display_name, published FROM muse LEFT JOIN home ON muse_id = id WHERE id = ?"
    if not (row := db.row(sql, muse_id)):
        return None
    home = msgspec.json.decode(row[1] or "{}")
    parts = [row[0], *(home.get(name) for name in ("headline", "mood", "about", "meet")), *home.get("interests", ())]
    return ReportedContent(muse_id, "\n".join(filter(None, parts)))


def _unpublish(tx: Transaction, muse_id: str) -> str:
    if published_at := tx.value("SELECT published_at FROM home WHERE muse_id = ?", muse_id):
        return apply_and_journal(tx, HOME, "moderated", HomeMarkers(muse_id, published_at), public_id=muse_id)
    raise NOT_FOUND("That muse has no published home to take down; `appliance moderate suspend` stops its writes.")


def withdrawing_affects(muse_id: str) -> Iterator[Rows]:
    yield Rows("home", "muse_id = ?", [muse_id], ["published", "published_at", "scoped_css"])
    yield Rows("activity", "subject_id = ? AND kind = 'home_published'", [muse_id])
    yield Rows("search_entry", "subject_id = ?", [muse_id])


HOME = Eraser(
    "published_home", HomeMarkers, _purge, _survives, lambda _db, home: withdrawing_affects(home.muse), always
)
TARGET = ReportTarget("muse", _reported_content, _unpublish)
