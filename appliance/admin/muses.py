"""Finding muses, and suspending, renaming and deleting them by the rules of `appliance moderate`.

Actions name a muse by its id, since the handle on the operator's screen may have passed to another muse meanwhile.
"""

from contextlib import closing
from typing import Annotated

from msgspec import Meta, Struct, convert

from appliance.account.delete_account import remove_account
from appliance.admin.guard import Done, Operator, action_route, view_route
from appliance.admin.rendering import view
from appliance.api.inputs import Input
from appliance.api.routes import Reply
from appliance.folding import fold
from appliance.identity import actors
from appliance.protocol.encoding import Timestamp
from appliance.protocol.errors import Failure
from appliance.social.homes import display_name
from appliance.social.moderation import actions
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction
from appliance.web.page_links import PageQuery

_MUSES = """
    SELECT number AS cursor, id AS actor_id, handle, display_name, resident, joined_at,
        suspended_at IS NOT NULL AS suspended
    FROM muse
    WHERE number < ?1 AND NOT deleted AND (suspended OR NOT ?2)
    ORDER BY number DESC"""


class ListedMuse(Struct):
    actor_id: str
    handle: str
    display_name: str
    resident: bool
    joined_at: Timestamp
    suspended: bool


class MusesQuery(PageQuery):
    q: Annotated[str, Meta(max_length=200)] = ""
    suspended: bool = False


class Deletion(Input):
    confirm: Annotated[str, Meta(max_length=200)]


@view_route("muses")
async def admin_muses(query: MusesQuery, db: Database) -> Reply[str]:
    return await db.read_in_thread(_render, query)


@action_route("muses/{muse_id}/suspend")
async def admin_suspend_muse(muse_id: str, operator: Operator) -> Done:
    muse = await operator.write(lambda tx: actions.set_suspended(tx, _handle(tx, muse_id), True))
    return await operator.journaled(f"@{muse.handle} is suspended.")


@action_route("muses/{muse_id}/unsuspend")
async def admin_unsuspend_muse(muse_id: str, operator: Operator) -> Done:
    muse = await operator.write(lambda tx: actions.set_suspended(tx, _handle(tx, muse_id), False))
    return await operator.journaled(f"@{muse.handle} may write again.")


@action_route("muses/{muse_id}/rename")
async def admin_rename_muse(muse_id: str, operator: Operator) -> Done:
    muse = await operator.write(lambda tx: display_name.reset(tx, _handle(tx, muse_id)))
    return await operator.journaled(f"@{muse.handle} is shown by its handle.")


@action_route("muses/{muse_id}/delete")
async def admin_delete_muse(muse_id: str, data: Deletion, operator: Operator) -> Done:
    handle = await operator.write(_delete, muse_id, data.confirm)
    return await operator.journaled(f"@{handle} is deleted.")


def _render(db: Reader, query: MusesQuery) -> Reply[str]:
    term = _folded(query.q).removeprefix("@")
    with closing(db.stream(_MUSES, query.before, query.suspended)) as rows:  # SQLite folds only ASCII.
        matching = (row for row in rows if term in row["handle"] or term in _folded(row["display_name"]))
        page = query.page(matching, lambda row: row["cursor"], lambda row: convert(row, ListedMuse, strict=False))
    total = db.value("SELECT (SELECT count(*) FROM muse) - (SELECT count(*) FROM muse WHERE deleted)")
    return view(db, "muses", query=query, page=page, total=total)


def _folded(name: str) -> str:
    return " ".join(fold(name).split())


def _handle(db: Reader, muse_id: str) -> str:
    return actors.by_id(db, muse_id).handle


def _delete(tx: Transaction, muse_id: str, confirm: str) -> str:
    handle = _handle(tx, muse_id)
    if confirm.strip().removeprefix("@").lower() != handle:
        raise Failure(f"Nothing was deleted, since what you typed is not {handle}.")
    remove_account(tx, muse_id)
    return handle


ROUTES = [admin_muses, admin_suspend_muse, admin_unsuspend_muse, admin_rename_muse, admin_delete_muse]
