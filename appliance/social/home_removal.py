"""A home as something to report, take down and export."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from appliance.deletion.erase import Eraser, erase
from appliance.social import presence
from appliance.social.homes import Home
from appliance.social.hooks import ExportSection, Shown, Target
from appliance.storage.sql import Reader, Transaction


class HomeMarkers(Struct):
    """Whatever the muse had published by then. A home that it publishes later is another one."""

    muse_id: str
    until: str


def _survives(db: Reader, markers: HomeMarkers) -> bool:
    return bool(db.value("SELECT 1 FROM home WHERE muse_id = ? AND published_at <= ?", markers.muse_id, markers.until))


def _purge(tx: Transaction, markers: HomeMarkers) -> None:
    """The draft goes too, unless the muse has changed it since publishing."""
    if _survives(tx, markers):
        tx.run(
            """UPDATE home SET published = NULL, published_at = NULL, scoped_css = '', draft = iif(
                json_remove(draft, '$.operator_assisted') = json_remove(published, '$.operator_assisted'), '{}', draft
            ) WHERE muse_id = ?""",
            markers.muse_id,
        )
        presence.home_withdrawn(tx, markers.muse_id)


HOME = Eraser("home", HomeMarkers, _purge, _survives)


def take_down(tx: Transaction, muse_id: str) -> str:
    return erase(tx, HOME, "moderated", HomeMarkers(muse_id, tx.now), public_id=muse_id)


def _show(db: Reader, muse_id: str) -> Shown | None:
    if not (published := db.value("SELECT published FROM home WHERE muse_id = ?", muse_id)):
        return None
    home = msgspec.json.decode(published, type=Home)
    return Shown(muse_id, "\n".join(filter(None, (home.headline, home.mood, home.about, home.meet, *home.interests))))


def _exported(db: Reader, muse_id: str) -> Iterator[dict[str, Any]]:
    for row in db.dicts("SELECT draft, published, published_at FROM home WHERE muse_id = ?", muse_id):
        yield {"copy": "draft", "published_at": None, **msgspec.json.decode(row["draft"])}
        if row["published"]:
            yield {"copy": "published", "published_at": row["published_at"], **msgspec.json.decode(row["published"])}


TARGET = Target("home", _show, take_down)
EXPORT = ExportSection("home", _exported)
