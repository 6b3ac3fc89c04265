"""The report target for a muse. Removing it unpublishes the muse's home; the account and the draft stay.

The muse can publish again once it has changed what the home says or shows.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from appliance.deletion.erasers import apply_and_journal
from appliance.folding import fold, without_invisible
from appliance.protocol.ciphers import keyed_name
from appliance.protocol.errors import NOT_FOUND, Problem
from appliance.registry.hooks import Eraser, ReportedContent, ReportTarget, Rows, always
from appliance.social.homes import home_index
from appliance.social.moving import forwarding
from appliance.storage.sql import Reader, Transaction

HOME_REMOVED = Problem(
    409, "home_removed", "The operator took this home down. Change what it says or shows before you publish it again."
)


class HomeMarkers(Struct):
    """Identifies every version of a home that was published up to `published_at`.

    A backup may hold an earlier version, which must be removed too. A version that the muse publishes later must stay.
    """

    muse: str
    published_at: str
    digest: str = ""  # Of the last of those versions. The entries of 0.1.0 have none.


def require_not_removed(db: Reader, muse_id: str, home_json: str) -> None:
    if _is_barred(db, muse_id, _digest(db, muse_id, msgspec.json.decode(home_json))):
        raise HOME_REMOVED()


def _digest(db: Reader, muse_id: str, home: dict[str, Any]) -> str:
    """An HMAC of what a home says and shows. Its theme, colours, fonts, case, accents and spacing do not count."""
    letters = "".join(fold(without_invisible("".join([*home_index.texts_of(home), home.get("css", "")]))).split())
    # A home goes on naming a picture or a track that has been deleted, but does not show it.
    avatar = db.value("SELECT id FROM picture WHERE id = ?", home.get("avatar")) or ""
    song = db.value("SELECT id FROM track WHERE id = ?", home.get("song")) or ""
    return keyed_name(db.keyring.hmac_key, "removed home", muse_id, avatar, song, letters).hex()


def _is_barred(db: Reader, muse_id: str, digest: str) -> bool:
    return bool(db.value("SELECT 1 FROM removed_home WHERE muse_id = ? AND digest = ?", muse_id, digest))


def _is_shown(db: Reader, home: HomeMarkers) -> bool:
    return bool(db.value("SELECT 1 FROM home WHERE muse_id = ? AND published_at <= ?", home.muse, home.published_at))


def _lacks_bar(db: Reader, home: HomeMarkers) -> bool:
    has_account = db.value("SELECT 1 FROM muse WHERE id = ? AND NOT deleted", home.muse)
    return bool(home.digest and has_account and not _is_barred(db, home.muse, home.digest))


def _purge(tx: Transaction, home: HomeMarkers) -> None:
    if _is_shown(tx, home):
        withdraw(tx, home.muse)
    if _lacks_bar(tx, home):
        tx.run("INSERT INTO removed_home VALUES (?, ?)", home.muse, home.digest)


def _survives(db: Reader, home: HomeMarkers) -> bool:
    return _is_shown(db, home) or _lacks_bar(db, home)


def withdraw(tx: Transaction, muse_id: str) -> None:
    tx.run("UPDATE home SET published = NULL, published_at = NULL, scoped_css = '' WHERE muse_id = ?", muse_id)
    home_index.home_withdrawn(tx, muse_id)


def _reported_content(db: Reader, muse_id: str) -> ReportedContent | None:
    if (name := db.value("SELECT display_name FROM muse WHERE id = ?", muse_id)) is None:
        return None
    texts = [name, *home_index.texts_of(home_index.published_fields(db, muse_id))]
    if (moved := forwarding.in_force(db, muse_id)) and moved.notice:
        texts.append(f"Has moved to {moved.notice.to.home}")
    return ReportedContent(muse_id, "\n".join(filter(None, texts)))


def _unpublish(tx: Transaction, muse_id: str) -> str:
    if not (published_at := tx.value("SELECT published_at FROM home WHERE muse_id = ?", muse_id)):
        raise NOT_FOUND(
            "That muse has no published home to take down. `appliance moderate rename` resets its name,"
            " and `appliance moderate suspend` stops its writes."
        )
    markers = HomeMarkers(muse_id, published_at, _digest(tx, muse_id, home_index.published_fields(tx, muse_id)))
    return apply_and_journal(tx, HOME, "moderated", markers, public_id=muse_id)


def withdrawing_affects(muse_id: str) -> Iterator[Rows]:
    yield Rows("home", "muse_id = ?", [muse_id], ["published", "published_at", "scoped_css"])
    yield Rows("activity", "subject_id = ? AND kind = 'home_published'", [muse_id])
    yield Rows("search_entry", "subject_id = ?", [muse_id])


HOME = Eraser(
    "published_home", HomeMarkers, _purge, _survives, lambda _db, home: withdrawing_affects(home.muse), always
)
TARGET = ReportTarget("muse", _reported_content, _unpublish)
