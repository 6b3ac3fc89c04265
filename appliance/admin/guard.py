"""The guard of every view and action of the operator's page, and what an action answers."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar, TypeVarTuple

from litestar import Request
from msgspec import Struct

from appliance.admin.sessions import Session, Sessions
from appliance.api.routes import Call, Handler, Route, route
from appliance.deletion.journal import DeletionJournal
from appliance.identity.shipping import until_shipped
from appliance.protocol.errors import ApiError, Failure, Problem
from appliance.storage.database import Database
from appliance.storage.sql import Transaction

T = TypeVar("T")
Args = TypeVarTuple("Args")

SIGNED_OUT = Problem(401, "admin_signed_out", "This needs the operator's session. `appliance admin` prints a link.")
CROSS_SITE = Problem(403, "admin_cross_site", "This must come from the operator's page itself.")
REFUSED = Problem(409, "admin_refused", "That cannot be done now.")

KEY_HEADER = b"musespace-admin-key"
SHIP_SECONDS = 2


class Done(Struct):
    message: str
    warning: str | None = None
    to_copy: str | None = None  # Shown only now.


class Operator:
    def __init__(self, call: Call, session: Session) -> None:
        self.session = session
        self._db, self._journal = call.services[Database], call.services[DeletionJournal]

    async def write(self, rule: Callable[[Transaction, *Args], T], *args: *Args) -> T:
        self._journal.require_writer()
        return await self._db.write(rule, *args)

    async def journaled(self, message: str) -> Done:
        """The answer to a change that queued a deletion-journal entry, once the authority holds that or is late."""
        if await until_shipped(self._db.reader, SHIP_SECONDS):
            return Done(message)
        return Done(message, "A restore could undo this until the deletion authority can be reached.")


def require_same_origin(call: Call) -> None:
    """Browsers say where a request comes from, but only to HTTPS and loopback addresses."""
    if call.header(b"sec-fetch-site") not in ("", "same-origin"):
        raise CROSS_SITE()


class RequiresOperator:
    yields = Operator

    async def __call__(self, call: Call, proceed: Callable[[Call, Any], Awaitable[T]]) -> T:
        require_same_origin(call)
        session = call.services[Sessions].find(call.header(KEY_HEADER), Request[Any, Any, Any](call.scope).cookies)
        if session is None:
            raise SIGNED_OUT()
        if call.route.method != "GET" and call.header(b"origin") != session.origin:
            raise CROSS_SITE()
        call.caller = "operator"  # A rate limit of its own, which visitors at the same address cannot use up.
        try:
            return await proceed(call, Operator(call, session))
        except ApiError:
            raise
        except Failure as failure:  # The rules are shared with the commands, and refuse in the operator's terms.
            raise REFUSED(str(failure)) from None

    def problems(self, route: Route) -> Sequence[Problem]:
        return [SIGNED_OUT, CROSS_SITE, REFUSED]

    def describe(self, route: Route, operation: dict[str, Any]) -> None:
        """The page's routes are no API, and are left out of the OpenAPI document."""


OPERATOR = RequiresOperator()


def view_route(name: str) -> Callable[[Handler], Route]:
    """The HTML that the page's script puts into the frame."""
    return route("GET", f"/admin/views/{name}", guard=OPERATOR, media_type="text/html", for_humans=True)


def action_route(path: str) -> Callable[[Handler], Route]:
    """Like a command, it works on a nearly full disk."""
    return route("POST", f"/admin/actions/{path}", guard=OPERATOR, for_humans=True, uses_reserve=True)
