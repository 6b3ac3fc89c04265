"""Rate limits, as token buckets. Each holds a minute's requests and refills evenly, so a refusal lasts only moments."""

import math
import time
from collections import Counter
from typing import Any

from appliance.config.settings import Settings
from appliance.protocol.encoding import DAY_MS
from appliance.protocol.errors import ApiError, Problem

RATE_LIMITED = Problem(429, "rate_limited", "Too many requests. Wait for the seconds in Retry-After.")

WINDOW_SECONDS = 60
EDITS_PER_MINUTE = 120


class Limit:
    def __init__(self, name: str, per_minute: int) -> None:
        self.name = name
        self.per_minute = per_minute
        self.policy = f'"{name}";q={per_minute};w={WINDOW_SECONDS}'.encode()
        self._state = f'"{name}";r=%d;t=%d'.encode()
        self._cost = WINDOW_SECONDS / per_minute
        # When each caller's bucket will be full again, in two generations that rotate once a window. A bucket unused
        # for a whole window is full, unless it is in debt, so each rotation can drop the older generation.
        self._full_at: dict[str, float] = {}
        self._older: dict[str, float] = {}
        self._rotate_at = 0.0

    def take(self, who: str, now: float) -> int:
        """Spend one request, and say how many remain. -1 means that there was none to spend."""
        if now >= self._rotate_at:
            in_debt = {caller: full_at for caller, full_at in self._older.items() if full_at > now}
            self._older, self._full_at, self._rotate_at = in_debt | self._full_at, {}, now + WINDOW_SECONDS
        owed = max((self._full_at.get(who) or self._older.get(who, 0)) - now, 0) + self._cost
        remaining = math.floor((WINDOW_SECONDS - owed) / self._cost + 1e-6)
        if remaining >= 0:
            self._full_at[who] = now + owed
        return max(remaining, -1)

    def wait_for(self, who: str, count: int, now: float) -> int:
        """Seconds until the bucket has room for `count` requests. Not above 0 if it has now."""
        owed = max((self._full_at.get(who) or self._older.get(who, 0)) - now, 0)
        return math.ceil(owed + count * self._cost - WINDOW_SECONDS - 1e-6)

    def add(self, who: str, count: int, scope: Any) -> None:
        """Count more for a request that has been charged. A bucket that is too small goes into debt."""
        now = time.monotonic()
        full_at = max(self._full_at.get(who) or self._older.get(who, 0), now) + count * self._cost
        self._full_at[who] = full_at
        self._note(scope, math.floor((WINDOW_SECONDS - (full_at - now)) / self._cost + 1e-6))

    def refund(self, who: str) -> None:
        if who in self._full_at:
            self._full_at[who] -= self._cost

    @property
    def pause(self) -> int:
        """Seconds after which an empty bucket has room again."""
        return math.ceil(self._cost)

    def headers(self, remaining: int) -> tuple[tuple[bytes, bytes], ...]:
        seconds = math.ceil((self.per_minute - remaining) * self._cost) if remaining > 0 else self.pause
        return (b"ratelimit-policy", self.policy), (b"ratelimit", self._state % (max(remaining, 0), seconds))

    def charge(self, who: str, scope: Any) -> None:
        """Count a request, or raise RATE_LIMITED.

        The ASGI `scope` records whichever limit is nearest to running out, for the RateLimit response headers.
        """
        remaining = self.take(who, time.monotonic())
        self._note(scope, remaining)
        if remaining < 0:
            raise self.refusal(max(self.pause, self.wait_for(who, 1, time.monotonic())))

    def _note(self, scope: Any, remaining: int) -> None:
        if "rate" not in scope or remaining < scope["rate"][1]:
            scope["rate"] = self, remaining

    def refusal(self, retry_after: int) -> ApiError:
        message = f"Over the limit `{self.name}`, of {self.per_minute} a minute. Wait for the seconds in Retry-After."
        return RATE_LIMITED(message, retry_after=retry_after, policy=self.name, limit=self.per_minute)


class Rates:
    """The instance's rate limits. Every request counts against the address limit, and then against one other."""

    def __init__(self, settings: Settings) -> None:
        self.enabled = settings.rate_limits
        self.address = Limit("address", settings.address_requests_per_minute)
        self.muse = Limit("muse", settings.muse_requests_per_minute)
        self._reads = Limit("unsigned-reads", settings.unsigned_reads_per_minute)
        self._writes = Limit("unsigned-writes", settings.unsigned_writes_per_minute)
        self._forms = Limit("forms", settings.form_posts_per_minute)
        self._edits = Limit("edits", EDITS_PER_MINUTE)
        self._day = 0
        self._keyed_today: Counter[str] = Counter()

    def charge_more(self, muse_id: str, scope: Any, count: int) -> None:
        """Count a signed request as `count` more, or raise RATE_LIMITED: a batch counts once for each record."""
        if not self.enabled or count <= 0:
            return
        buckets = [(self.muse, muse_id), (self.address, scope["address"])]
        for limit, who in buckets:
            if (wait := limit.wait_for(who, min(count, limit.per_minute - 1), time.monotonic())) > 0:
                raise limit.refusal(wait + limit.pause)  # The retry is itself charged as one request first.
        for limit, who in buckets:
            limit.add(who, count, scope)

    def charge_edit(self, muse_id: str) -> None:
        """Count an edit or a lift, or raise RATE_LIMITED: each stays in the deletion journal for ever.

        Deleting and narrowing are never counted, so that nothing keeps a muse from taking something away.
        """
        if self.enabled:
            self._edits.charge(muse_id, {})

    def count_keyed_change(self, muse_id: str, now_ms: int) -> int:
        """Count a change whose result is stored under an Idempotency-Key. Returns the muse's total for the day."""
        if (day := now_ms // DAY_MS) != self._day:
            self._day, self._keyed_today = day, Counter()
        self._keyed_today[muse_id] += 1
        return self._keyed_today[muse_id]

    def unsigned(self, method: str, for_humans: bool) -> Limit:
        return self._reads if method == "GET" else self._forms if for_humans else self._writes
