"""Keeps a muse's own entry in search and the feed in step with its home."""

from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.registry.hooks import OnJoin
from appliance.social import activity, search, subjects
from appliance.social.subjects import Subject
from appliance.storage.sql import Transaction


def home_published(tx: Transaction, actor: Actor, headline: str, *texts: str) -> None:
    """`texts` are the rest of what a search should find the muse by."""
    _index(tx, actor.id, headline, *texts)
    activity.record(tx, actor, "home_published", actor.id)


def home_withdrawn(tx: Transaction, muse_id: str) -> None:
    """For the eraser of a home. The muse is found by its names alone again."""
    if tx.run("DELETE FROM activity WHERE subject_id = ? AND kind = 'home_published'", muse_id):
        _index(tx, muse_id, "")


def _index(tx: Transaction, muse_id: str, headline: str, *texts: str) -> None:
    muse = actors.by_id(tx, muse_id)
    subjects.describe(tx, Subject("muse", muse_id, muse.display_name, muse.handle), muse_id)
    search.index(tx, muse_id, headline, muse.handle, muse.display_name, headline, *texts)


def _joined(tx: Transaction, muse_id: str) -> None:
    _index(tx, muse_id, "")
    activity.record_for(tx, muse_id, "joined", muse_id)


JOINED = OnJoin(_joined)
