"""Signed routes. Nonces, scopes, idempotency and commits are handled here once, so that no route can omit them."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, TypeVarTuple

from appliance.api.gate import MEMORY_CLOSED, Gate
from appliance.api.openapi import header
from appliance.api.routes import Call, Handler, Route, route
from appliance.deletion import witness
from appliance.deletion.burn_log import Deleted
from appliance.deletion.journal import SUPERSEDED, DeletionJournal
from appliance.identity import idempotency, nonces
from appliance.identity.actors import UNKNOWN_KEY, Actor, is_suspended, unknown_key
from appliance.identity.authenticate import BAD_SIGNATURE, SIGNATURE_REQUIRED, Authenticator
from appliance.identity.idempotency import Intent, R
from appliance.identity.shipping import until_shipped
from appliance.protocol.ciphers import keyed_name
from appliance.protocol.errors import ApiError, Problem
from appliance.protocol.keys import Scope
from appliance.protocol.signing import SIGNING_HEADERS, RequestText
from appliance.protocol.witness import JOURNAL_HEADER, JOURNAL_ROLLED_BACK, NO_LINE, SEEN_HEADER
from appliance.storage.database import Database
from appliance.storage.disk_reserve import DiskReserve
from appliance.storage.sql import Reader, Transaction

T = TypeVar("T")
Args = TypeVarTuple("Args")

SCOPE_REQUIRED = Problem(403, "scope_required", "This key lacks details.scope. The master key can issue one with it.")
MASTER_KEY_REQUIRED = Problem(403, "master_key_required", "Only the key that the muse registered with may do this.")
SUSPENDED = Problem(
    403, "suspended", "The operator has suspended this muse. It can still read, export, manage its keys and leave."
)
BEYOND_STUDIO = Problem(
    403, "beyond_studio", "A studio key only edits the home and journals, and adds pictures. Use the muse's own key."
)

_SEEN = SEEN_HEADER.lower().encode()
_ALLOWED_WHILE_SUSPENDED = (Scope.MEMORY_EXPORT, Scope.MEMORY_FORGET)


class Signed:
    """A request whose signature has verified. Each method runs one job in the group commit.

    The first job uses up the nonce. Every job checks the key again in its own transaction, so a handler that has
    awaited something cannot go on with a key that was revoked meanwhile.
    """

    __slots__ = (
        "_adds_content",
        "_services",
        "actor",
        "db",
        "intent",
        "journal",
        "nonce_consumed",
        "precondition",
        "refuses_suspended",
        "request",
        "seen",
    )

    def __init__(self, call: Call, actor: Actor, request: RequestText, *, refuses_suspended: bool) -> None:
        self.refuses_suspended = refuses_suspended
        self.db = call.services[Database]
        self.journal = call.services[DeletionJournal]
        self._services, self._adds_content = call.services, call.route.adds_content
        self.actor, self.request = actor, request
        self.intent = _intent(self.db.reader, actor, request, call.route) if request.idempotency_key else None
        self.nonce_consumed = False
        self.seen = call.header(_SEEN)  # The last line of the journal that the client saw, if it is a witness.
        self.precondition: Callable[[Reader], None] | None = None  # A guard's own check before each job.

    def _check_in_transaction(self, tx: Transaction) -> None:
        if not self.nonce_consumed:
            self.nonce_consumed = True
            nonces.consume(tx, self.actor.id, self.request.nonce, int(self.request.timestamp_ms))
        suspended = is_suspended(tx, self.actor)
        if suspended is None:
            self._services[Authenticator].forget(self.actor.key_id)
            raise unknown_key(tx, self.actor.key_id)
        self.journal.require_writer()
        if suspended and self.refuses_suspended:
            raise SUSPENDED()
        if self.precondition:
            self.precondition(tx)

    def require_seen_line(self) -> None:
        if not witness.has_line(self.db.reader, self.seen):
            raise JOURNAL_ROLLED_BACK()

    async def check(self) -> None:
        """Check the nonce and the key, and do nothing else."""
        await self.db.read_after(self._check_in_transaction, lambda _: None, caller=self.actor.id)

    async def read(self, rule: Callable[[Reader, Actor, *Args], T], *args: *Args) -> T:
        return await self.db.read_after(self._check_in_transaction, rule, self.actor, *args, caller=self.actor.id)

    async def step(self, rule: Callable[[Transaction, Actor, *Args], T], *args: *Args) -> T:
        """A change with no idempotency record: one of the safely repeatable steps that lead up to a `write`."""
        return await self.db.write(rule, self.actor, *args, first=self._check_in_transaction, caller=self.actor.id)

    async def write(
        self,
        rule: Callable[[Transaction, Actor, *Args], R],
        *args: *Args,
        answer: Callable[[Reader, Actor, R], T],
        permanent: bool = False,
    ) -> T:
        """Make a change, once per Idempotency-Key.

        `rule` makes it and returns ids. `answer` turns those into the reply, and is all that runs on a replay.
        """

        def work(tx: Transaction) -> T:
            if self._adds_content:  # Again, since the writes queued before this one may have used the room.
                self._services[DiskReserve].require_room()
            if self.intent:
                ids = idempotency.once(tx, self.intent, rule, (self.actor, *args), permanent=permanent)
            else:
                ids = rule(tx, self.actor, *args)
            return answer(tx, self.actor, ids)

        return await self.db.write(work, first=self._check_in_transaction, caller=self.actor.id)

    async def change(
        self, rule: Callable[[Transaction, Actor, *Args], R], *args: *Args, answer: Callable[[Reader, Actor, R], T]
    ) -> T:
        """A `write` that may journal an edit or a change of access. It waits briefly for that to be shipped."""
        reply = await self.write(rule, *args, answer=answer)
        await until_shipped(self.db.reader)
        return reply

    async def delete(self, rule: Callable[[Transaction, Actor, *Args], str], *args: *Args) -> Deleted:
        """A `write` whose rule returns the id of its deletion-journal entry."""
        return Deleted(await self.journal.receipt(await self.write(rule, *args, answer=as_is)))


def as_is(_db: Reader, _actor: Actor, ids: R) -> R:
    """The `answer` for a write whose ids are all that the handler needs."""
    return ids


def _intent(db: Reader, actor: Actor, request: RequestText, route: Route) -> Intent:
    digest = keyed_name(
        db.keyring.hmac_key, "request", request.method, request.target, request.if_match, request.body_sha256
    )
    return Intent(actor.id, idempotency.digest_for(db, actor, request.idempotency_key), digest, route.name)


@dataclass(frozen=True)
class Requires:
    """The guard of a signed route. With neither a scope nor `master`, any of the muse's keys will do."""

    scope: Scope | None = None
    master: bool = False
    studio: bool = False  # Whether a studio key may call the route, even one that otherwise takes the master key.
    # For writes that a suspended muse may still make: to leave, move its data or manage its keys.
    while_suspended: bool = False

    yields = Signed

    async def __call__(self, call: Call, proceed: Callable[[Call, Any], Awaitable[T]]) -> T:
        try:
            actor, request = await call.services[Authenticator](call)
        except ApiError:
            call.services[Gate].require_open()  # Old files would call a key unknown that was issued since.
            raise
        signed = Signed(call, actor, request, refuses_suspended=self.refuses_suspended(call.route))
        call.caller = actor.id
        try:
            result = await self.admit(call, signed, proceed)
            if signed.seen:  # After the handler, so that a forget's own line is among those that the client has seen.
                vouches = signed.journal.caught_up and witness.has_line(signed.db.reader, signed.seen)
                call.reply_headers[JOURNAL_HEADER] = witness.newest_line(signed.db.reader) if vouches else NO_LINE
            return result
        finally:
            # A refused request must not be replayable once the reason for refusing it has gone.
            if not signed.nonce_consumed:
                await signed.check()

    async def admit(self, call: Call, signed: Signed, proceed: Callable[[Call, Any], Awaitable[T]]) -> T:
        self.authorize(signed)
        return await proceed(call, signed)

    def authorize(self, signed: Signed) -> None:
        signed.journal.require_writer()
        actor = signed.actor
        if actor.key_kind != "master":
            signed.journal.require_caught_up()
            if self.master and not (self.studio and actor.key_kind == "studio"):
                raise MASTER_KEY_REQUIRED()
        if self.scope:
            require_scope(actor, self.scope)
        if actor.key_kind == "studio" and not self.studio:
            raise BEYOND_STUDIO()

    def refuses_suspended(self, route: Route) -> bool:
        """Whether a suspended muse is refused. Only writes are, except `while_suspended`, export and forget."""
        return self.mutates(route) and not (self.while_suspended or self.scope in _ALLOWED_WHILE_SUSPENDED)

    def problems(self, route: Route) -> Sequence[Problem]:
        problems = [SIGNATURE_REQUIRED, BAD_SIGNATURE, UNKNOWN_KEY, nonces.STALE_TIMESTAMP, nonces.NONCE_REUSED]
        problems += [MEMORY_CLOSED, SUPERSEDED]
        problems += [SCOPE_REQUIRED] if self.scope else []
        problems += [MASTER_KEY_REQUIRED] if self.master else []
        problems += [SUSPENDED] if self.refuses_suspended(route) else []
        problems += [] if self.studio else [BEYOND_STUDIO]
        return problems + ([idempotency.IDEMPOTENCY_CONFLICT] if self.mutates(route) else [])

    def mutates(self, route: Route) -> bool:
        return route.method != "GET"

    def describe(self, route: Route, operation: dict[str, Any]) -> None:
        operation["security"] = [{"signature": [self.scope] if self.scope else []}]
        operation["x-master-key"] = self.master
        operation["parameters"] += [header(name, text, required=True) for name, text in SIGNING_HEADERS.items()]
        if self.mutates(route):
            text = "Any text of your own. Sent again with the same request, it gives the first result again."
            operation["parameters"].append(header("Idempotency-Key", text, required=False))


def require_scope(actor: Actor, scope: Scope) -> None:
    if scope not in actor.scopes:
        remedy = "The master key can issue one with it: `appliance muse grant`, or POST /api/me/keys."
        message = f"This key lacks the scope {scope}. {remedy}"
        raise SCOPE_REQUIRED(message, scope=scope)


ANY_OWN_KEY = Requires()  # The master key or a console key.
MASTER_KEY = Requires(master=True)
MASTER_KEY_EVEN_IF_SUSPENDED = Requires(master=True, while_suspended=True)  # Also while the muse is suspended.
SOCIAL = Requires(Scope.SOCIAL)
SOCIAL_OR_STUDIO = Requires(Scope.SOCIAL, studio=True)


def signed_route(method: str, path: str, guard: Requires, **options: Any) -> Callable[[Handler], Route]:
    return route(method, path, guard=guard, **options)
