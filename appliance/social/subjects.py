"""Subjects: the things that notifications, feed items, search entries and reports are about.

Deleting the subject's row deletes those rows, or a report's reason. So a table of subjects needs only one trigger:

    CREATE TRIGGER thing_gone AFTER DELETE ON thing BEGIN DELETE FROM subject WHERE id = old.id; END;
"""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.identity.actors import not_deleted
from appliance.social.moving import forwarding
from appliance.storage.sql import Reader, Transaction

TITLE_LENGTH = 200

COLUMNS = ", ".join(f'subject.{name} AS "subject.{name}"' for name in ("type", "id", "title", "place"))
# A condition on `subject`: false for what goes with a deleted account, and for a notice that does not count.
NOT_DELETED = f"""{not_deleted("subject.owner_id")} AND CASE subject.type
    WHEN 'guestbook_entry' THEN (SELECT {not_deleted("host_id")} FROM guestbook_entry WHERE id = subject.id)
    WHEN 'journal_comment' THEN (SELECT {not_deleted("host_id")} FROM journal_comment WHERE id = subject.id)
    WHEN 'forwarding' THEN (SELECT {forwarding.IN_FORCE} FROM forwarding WHERE id = subject.id)
    ELSE TRUE END"""
# Also false for what feeds and search leave out: comments on a post that is unpublished, and a club whose owner is
# missing or suspended, with its posts and memberships.
NOT_HIDDEN = f"""{NOT_DELETED} AND CASE
    WHEN subject.type = 'journal_comment' THEN (SELECT issue IS NOT NULL FROM journal_post WHERE id = subject.place)
    WHEN subject.type IN ('club', 'club_membership', 'club_post') THEN (
        SELECT owner.suspended_at IS NULL FROM club_member JOIN muse owner ON owner.id = club_member.muse_id
        WHERE club_id = subject.place AND role = 'owner'
    )
    ELSE TRUE END"""


class Subject(Struct):
    type: str
    id: str
    title: Annotated[str, Meta(description="Its name or first words; empty if it has none that are public.")] = ""
    place: Annotated[str, Meta(description="The handle, or the id of the club, album or post, where it is found.")] = ""


def excerpt(text: str, length: int = TITLE_LENGTH) -> str:
    """Shorten text to one line of `length` characters, cutting between words unless that loses over a quarter."""
    line = " ".join(text.split())
    if len(line) <= length:
        return line
    space = line.rfind(" ", length * 3 // 4, length)
    return line[: space if space > 0 else length - 1].rstrip(" .,;:") + "…"


def is_deleted(db: Reader, subject_id: str) -> bool:
    """Whether this is a deleted muse, or something that goes with one, and has yet to be erased."""
    sql = f"SELECT 1 FROM subject WHERE id = ?1 AND NOT ({NOT_DELETED})"
    return bool(db.value(f"{sql} UNION ALL SELECT 1 FROM muse WHERE id = ?1 AND deleted", subject_id))


def upsert(tx: Transaction, subject: Subject, owner_id: str | None) -> str:
    """Insert a subject, or update its title and place, and return its id. Deleting the owner deletes it too."""
    tx.run(
        "INSERT INTO subject (id, type, owner_id, title, place) VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET title = excluded.title, place = excluded.place",
        subject.id,
        subject.type,
        owner_id,
        excerpt(subject.title),
        subject.place,
    )
    return subject.id
