"""The guard on every route under /v1/me/memory.

Beyond the signature and scope, it requires that memory is hosted, that the deletion journal has been applied, that the
memory is neither quarantined nor handed off, that the journal has the last line that the client saw, that a change has
an Idempotency-Key, and that admission control has room. It then trashes what has expired, and waits for any large
change to the memory to finish.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from appliance.api.routes import Call, Route
from appliance.identity.signed import Requires, Signed, require_scope
from appliance.memory.access.admission import CAPACITY_EXCEEDED, Admission
from appliance.memory.access.barrier import Barrier
from appliance.memory.collections.wall import UNLIMITED_KEY_REQUIRED
from appliance.memory.quarantine.state import QUARANTINED, require_not_quarantined
from appliance.memory.space import FENCED, space_of
from appliance.memory.transfer import fence
from appliance.memory.trash import deadlines
from appliance.protocol.errors import Problem
from appliance.protocol.keys import Scope
from appliance.protocol.witness import JOURNAL_ROLLED_BACK, NO_LINE

T = TypeVar("T")

NOT_HOSTED = Problem(404, "memory_not_hosted", "This operator does not host memory. Keep using your own.")
IDEMPOTENCY_KEY_REQUIRED = Problem(
    400, "idempotency_key_required", "Send an Idempotency-Key header, and reuse it if you retry this request."
)


@dataclass(frozen=True)
class RequiresMemory(Requires):
    # After the operator has stopped hosting memory, the route still works for a muse that stored some before.
    allowed_when_unhosted: bool = False
    only_reads: bool = False  # For a POST that changes nothing.
    may_be_dry_run: bool = False  # The handler then demands the Idempotency-Key, unless it is a dry run.
    weight: int = 1  # How much of admission control's capacity a request takes.
    also: Scope | None = None  # A second scope that the key needs.
    allowed_when_quarantined: bool = False  # Only for the owner's decision, which ends a quarantine.
    allowed_when_moved: bool = False  # For a route that gives nothing of any record.
    whole_memory: bool = False  # It refuses a key that is limited to some collections.

    async def admit(self, call: Call, signed: Signed, proceed: Callable[[Call, Any], Awaitable[T]]) -> T:
        db = signed.db.reader
        space = space_of(db, signed.actor.id)
        if not db.settings.hosted_memory and not (self.allowed_when_unhosted and space.number):
            raise NOT_HOSTED()
        signed.journal.require_caught_up()
        moved = fence.committed(db, space)
        # Once a memory has moved, only its owner may export the copy left here: to finish the move, or to rescue it.
        is_owners_export = moved and self.scope == Scope.MEMORY_EXPORT and signed.actor.key_kind == "master"
        if not is_owners_export:
            self.authorize(signed)
        if self.allowed_when_quarantined:  # Whoever decides has been told that the journal was lost, and accepts that.
            signed.seen = signed.seen and NO_LINE
        else:
            require_not_quarantined(space)  # Checking once is enough: no quarantine begins while a server runs.
            signed.require_seen_line()
        if moved and not (is_owners_export or self._outlasts_a_move(call.route)):
            raise fence.closed_by(moved)
        if self.mutates(call.route) and not self.may_be_dry_run and not signed.intent:
            raise IDEMPOTENCY_KEY_REQUIRED()
        admission = call.services[Admission]
        admission.acquire(signed.actor.id, self.weight)
        try:
            return await _on_whole_memory(call, signed, partial(proceed, call, signed))
        finally:
            admission.release(signed.actor.id, self.weight)

    def _outlasts_a_move(self, route: Route) -> bool:
        """The master key still steers the handoff, and an import is how the memory is handed back."""
        return self.allowed_when_moved or self.master or route.path.startswith("/v1/me/memory/imports")

    def authorize(self, signed: Signed) -> None:
        super().authorize(signed)
        if self.also:
            require_scope(signed.actor, self.also)
        if self.whole_memory and signed.actor.collections is not None:
            raise UNLIMITED_KEY_REQUIRED()

    def mutates(self, route: Route) -> bool:
        return route.method != "GET" and not self.only_reads

    def problems(self, route: Route) -> Sequence[Problem]:
        problems = [*super().problems(route), NOT_HOSTED, CAPACITY_EXCEEDED]
        problems += [] if self.allowed_when_quarantined else [QUARANTINED, JOURNAL_ROLLED_BACK]
        problems += [] if self._outlasts_a_move(route) else [FENCED]
        problems += [UNLIMITED_KEY_REQUIRED] if self.whole_memory else []
        return problems + ([IDEMPOTENCY_KEY_REQUIRED] if self.mutates(route) else [])

    def describe(self, route: Route, operation: dict[str, Any]) -> None:
        super().describe(route, operation)
        operation["security"][0]["signature"] += [self.also] if self.also else []
        for parameter in operation["parameters"]:
            parameter["required"] |= parameter["name"] == "Idempotency-Key" and not self.may_be_dry_run


async def _on_whole_memory(call: Call, signed: Signed, handle: Callable[[], Awaitable[T]]) -> T:
    async def handle_unless_expiring() -> T:
        if deadlines.has_expiries_due(signed.db.reader, signed.actor.id):
            await deadlines.apply_expiries(signed.db, signed.actor.id)
            await signed.check()  # If that has left slices to do, the barrier waits for them and starts over.
        return await handle()

    return await call.services[Barrier].run(signed, handle_unless_expiring)


class MayIncludeMemory(Requires):
    """The guard of a route for any of the muse's keys, which reads memory only if it has a query string."""

    async def admit(self, call: Call, signed: Signed, proceed: Callable[[Call, Any], Awaitable[T]]) -> T:
        handle = partial(super().admit, call, signed, proceed)
        return await (_on_whole_memory(call, signed, handle) if call.scope["query_string"] else handle())


MAY_INCLUDE_MEMORY = MayIncludeMemory()
READ = RequiresMemory(Scope.MEMORY_READ)
READ_BY_POST = RequiresMemory(Scope.MEMORY_READ, only_reads=True)  # A body keeps its words out of URLs and logs.
WRITE = RequiresMemory(Scope.MEMORY_WRITE)
IMPORT = RequiresMemory(Scope.MEMORY_WRITE, whole_memory=True)
FORGET = RequiresMemory(Scope.MEMORY_FORGET, allowed_when_unhosted=True)
FORGET_OR_DRY_RUN = RequiresMemory(Scope.MEMORY_FORGET, allowed_when_unhosted=True, may_be_dry_run=True)
