"""Humans' sessions, and the guards of the routes that need one. The server stores only a digest of the cookie."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

from litestar import Request

from appliance.api.gate import MEMORY_CLOSED
from appliance.api.openapi import header
from appliance.api.routes import Call, Route
from appliance.api.session_cookie import cookie_name
from appliance.config.settings import Settings
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import row_eraser
from appliance.deletion.journal import SUPERSEDED, DeletionJournal
from appliance.identity.signed import SOCIAL, Signed
from appliance.protocol.ciphers import keyed_name
from appliance.protocol.encoding import DAY_MS, new_id, now_ms
from appliance.protocol.errors import Problem
from appliance.registry.hooks import Sweep
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

T = TypeVar("T")
Args = TypeVarTuple("Args")

SIGN_IN_REQUIRED = Problem(401, "sign_in_required", "This needs a human's session cookie. Sign in at /sign-in.")
FOREIGN_ORIGIN = Problem(403, "foreign_origin", "A human's write needs an Origin header equal to details.origin.")

LIFETIME_MS = 30 * DAY_MS

SESSION = row_eraser("session", "human_session")


class Human(NamedTuple):
    id: str
    public_id: str
    session_id: str


def set_cookie(settings: Settings, token: str) -> dict[str, str]:
    """The header that stores a token, or that removes the cookie if it is empty."""
    attributes = f"Path=/; Max-Age={LIFETIME_MS // 1000 if token else 0}; HttpOnly; SameSite=Lax"
    secure = "; Secure" if settings.origin.startswith("https:") else ""
    return {"set-cookie": f"{cookie_name(settings.origin)}={token}; {attributes}{secure}"}


def _digest(db: Reader, token: str) -> bytes:
    # Keyed, so that not even someone who can write to the database can add a session.
    return keyed_name(db.keyring.hmac_key, "session", token)


def open_session(tx: Transaction, human_id: str) -> str:
    token = secrets.token_urlsafe(32)
    sql = "INSERT INTO human_session (id, human_id, digest, expires_ms) VALUES (?, ?, ?, ?)"
    tx.run(sql, new_id("ses"), human_id, _digest(tx, token), tx.now_ms + LIFETIME_MS)
    return token


def signed_in(db: Reader, call: Call) -> Human | None:
    """The human whose session cookie the request carries, or None.

    Always None until the deletion journal is applied, since an old copy of the data may hold an ended session.
    """
    token = Request[Any, Any, Any](call.scope).cookies.get(cookie_name(db.settings.origin))
    if not token or not db.services[DeletionJournal].caught_up:
        return None
    row = db.row(
        "SELECT human.id, public_id, human_session.id FROM human_session JOIN human ON human.id = human_id"
        " WHERE digest = ? AND expires_ms > ?",
        _digest(db, token),
        now_ms(),
    )
    return Human(*row) if row else None


def require_own_origin(call: Call) -> None:
    origin = call.services[Settings].origin
    if call.header(b"origin") != origin:
        raise FOREIGN_ORIGIN(f"A human's write must come from a page of {origin}. Open the site there.", origin=origin)


class HumanRequest:
    """A request with a human's cookie. Each change checks the session again in its own transaction."""

    def __init__(self, call: Call) -> None:
        self.db, self.journal, self._call = call.services[Database], call.services[DeletionJournal], call
        self.journal.require_caught_up()
        self.human = self._current(self.db.reader)

    def _current(self, db: Reader) -> Human:
        if human := signed_in(db, self._call):
            return human
        raise SIGN_IN_REQUIRED()

    async def write(self, rule: Callable[[Transaction, Human, *Args], T], *args: *Args) -> T:
        self.journal.require_writer()
        return await self.db.write(lambda tx: rule(tx, self._current(tx), *args))

    async def delete(self, rule: Callable[[Transaction, Human, *Args], str], *args: *Args) -> Deleted:
        """A `write` whose rule returns the id of its deletion-journal entry."""
        return Deleted(await self.journal.receipt(await self.write(rule, *args)))


class RequiresHuman:
    """The guard of a human's route. Against CSRF, a write must carry this server's origin in its Origin header.

    Rate limits go by address, as for an anonymous visitor, since new wallets cost nothing.
    """

    yields = HumanRequest

    async def __call__(self, call: Call, proceed: Callable[[Call, Any], Awaitable[T]]) -> T:
        visitor = HumanRequest(call)
        if call.route.method != "GET":
            require_own_origin(call)
        return await proceed(call, visitor)

    def problems(self, route: Route) -> Sequence[Problem]:
        return [SIGN_IN_REQUIRED, MEMORY_CLOSED] + ([] if route.method == "GET" else [FOREIGN_ORIGIN, SUPERSEDED])

    def describe(self, route: Route, operation: dict[str, Any]) -> None:
        operation["description"] += "\n\nA human calls this with the cookie from POST /api/humans/sign-in."
        operation.setdefault("security", []).append({"human": []})
        if route.method != "GET":
            operation["parameters"].append(header("Origin", "From a human: this server's origin.", required=False))


class Caller(NamedTuple):
    who: Signed | HumanRequest


class RequiresMuseOrHuman:
    """A guard that treats a request with any Musespace-* header as a muse's, and any other as a human's."""

    yields = Caller

    async def __call__(self, call: Call, proceed: Callable[[Call, Any], Awaitable[T]]) -> T:
        guard = SOCIAL if any(name.startswith(b"musespace-") for name in call.headers) else HUMAN
        return await guard(call, lambda call, who: proceed(call, Caller(who)))

    def problems(self, route: Route) -> Sequence[Problem]:
        return [*SOCIAL.problems(route), *HUMAN.problems(route)]

    def describe(self, route: Route, operation: dict[str, Any]) -> None:
        SOCIAL.describe(route, operation)
        HUMAN.describe(route, operation)
        for parameter in operation["parameters"]:
            parameter["required"] &= parameter["in"] != "header"


HUMAN = RequiresHuman()
MUSE_OR_HUMAN = RequiresMuseOrHuman()


def _expire(tx: Transaction) -> bool:
    """Needs no deletion-journal entry: a session is not content, and it expires in any restored copy too."""
    tx.run("DELETE FROM human_session WHERE expires_ms <= ?", tx.now_ms)
    return False


EXPIRY = Sweep(_expire)
