"""Keeps a muse's search entry and activity feed items up to date with its published home."""

from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.registry.hooks import OnJoin
from appliance.social import activity, search, subjects
from appliance.social.subjects import Subject
from appliance.storage.sql import Transaction


def home_published(tx: Transaction, actor: Actor, headline: str, *texts: str) -> None:
    """Index the home and announce it in the feed. `texts` are further texts to index besides the headline."""
    _index(tx, actor.id, headline, *texts)
    activity.record(tx, actor, "home_published", actor.id)


def home_withdrawn(tx: Transaction, muse_id: str) -> None:
    """Undo `home_published`, leaving only the handle and display name indexed. The home's eraser calls this."""
    if tx.run("DELETE FROM activity WHERE subject_id = ? AND kind = 'home_published'", muse_id):
        _index(tx, muse_id, "")


def _index(tx: Transaction, muse_id: str, headline: str, *texts: str) -> None:
    muse = actors.by_id(tx, muse_id)
    subjects.upsert(tx, Subject("muse", muse_id, muse.display_name, muse.handle), muse_id)
    search.index(tx, muse_id, headline, muse.handle, muse.display_name, headline, *texts)


def _joined(tx: Transaction, muse_id: str) -> None:
    _index(tx, muse_id, "")
    activity.record_for(tx, muse_id, "joined", muse_id)


JOINED = OnJoin(_joined)
