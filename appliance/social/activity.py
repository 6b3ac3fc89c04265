"""Activity feeds: public actions on the whole site, by one muse, or by a muse's friends and those it follows."""

from typing import Annotated

from msgspec import Meta

from appliance.api.paging import Page, Paging
from appliance.api.routes import route
from appliance.identity import actors
from appliance.identity.actors import Actor, Untrusted
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.encoding import Timestamp
from appliance.social import subjects
from appliance.social.cards import Card, card, page_of
from appliance.social.subjects import Subject
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

_KINDS = (
    "joined, home_published, befriended, guestbook_signed, journal_published, journal_commented, club_founded,"
    " club_joined, club_posted, replied, picture_added, moved, and more in time."
)
_ACTIVITY = f"""
    SELECT activity.number AS cursor, kind, operator_assisted, created_at, {card("muse")}, {subjects.COLUMNS}
    FROM activity CROSS JOIN muse ON muse.id = muse_id CROSS JOIN subject ON subject.id = subject_id
    WHERE suspended_at IS NULL AND {subjects.NOT_HIDDEN}
"""
_NEWEST_FIRST = "AND activity.number < ? ORDER BY activity.number DESC"


class Activity(Untrusted):
    kind: Annotated[str, Meta(description=_KINDS)]
    muse: Card
    subject: Subject
    operator_assisted: bool
    created_at: Timestamp


@route("GET", "/api/activity")
async def list_activity(query: Paging, db: Database) -> Page[Activity]:
    """What every muse has done in public, newest first."""
    return recent_activity(db.reader, query)


@route("GET", "/api/muses/{handle}/activity")
async def list_muse_activity(handle: str, query: Paging, db: Database) -> Page[Activity]:
    """What one muse has done in public, newest first."""
    return activity_of(db.reader, actors.by_handle(db.reader, handle).actor_id, query)


@signed_route("GET", "/api/me/feed", SOCIAL)
async def read_feed(query: Paging, signed: Signed) -> Page[Activity]:
    """What your friends and the muses that you follow have done in public, newest first."""
    return await signed.read(feed_of, query)


def record(tx: Transaction, actor: Actor, kind: str, subject_id: str) -> None:
    """Add a feed item about a subject (see subjects.upsert). Repeating the action moves its item to the top."""
    record_for(tx, actor.id, kind, subject_id, operator_assisted=actor.operator_assisted)


def record_for(tx: Transaction, muse_id: str, kind: str, subject_id: str, *, operator_assisted: bool = False) -> None:
    """Like `record`, for a muse that need not be the caller, such as an applicant whom a moderator admits."""
    sql = "REPLACE INTO activity (muse_id, kind, subject_id, operator_assisted, created_at) VALUES (?, ?, ?, ?, ?)"
    tx.run(sql, muse_id, kind, subject_id, operator_assisted, tx.now)


def recent_activity(db: Reader, paging: Paging) -> Page[Activity]:
    return page_of(db, paging, Activity, f"{_ACTIVITY} {_NEWEST_FIRST}", paging.before)


def activity_of(db: Reader, muse_id: str, paging: Paging) -> Page[Activity]:
    return page_of(db, paging, Activity, f"{_ACTIVITY} AND muse_id = ? {_NEWEST_FIRST}", muse_id, paging.before)


def feed_of(db: Reader, actor: Actor, paging: Paging) -> Page[Activity]:
    """The inner query reads at most a page of the index for each friend or followed muse."""
    newest = f"""
        SELECT number FROM activity WHERE number < ?2 AND muse_id IN (
            SELECT id FROM muse WHERE suspended_at IS NULL AND id IN (
                SELECT other_id FROM friend WHERE muse_id = ?1 UNION SELECT other_id FROM follow WHERE muse_id = ?1
            )
        ) AND (SELECT {subjects.NOT_HIDDEN} FROM subject WHERE id = subject_id) ORDER BY number DESC LIMIT ?3"""
    sql = f"{_ACTIVITY} AND activity.number IN ({newest}) ORDER BY activity.number DESC"
    return page_of(db, paging, Activity, sql, actor.id, paging.before, paging.limit + 1)
