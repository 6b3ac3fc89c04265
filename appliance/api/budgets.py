"""Caps on what is held for clients that send or read slowly."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from appliance.protocol.errors import Problem


class Budget:
    """An amount that callers hold for a while, up to a limit for each and one for all together."""

    def __init__(self, problem: Problem, *, per_caller: int, total: int) -> None:
        self._problem, self._per_caller, self._total = problem, per_caller, total
        self._held: Counter[str] = Counter()

    @contextmanager
    def reserve(self, amount: int, caller: str) -> Iterator[None]:
        amount = min(amount, self._per_caller)  # So that any one thing can be had alone.
        for held, limit in ((self._held[caller], self._per_caller), (self._held.total(), self._total)):
            if held + amount > limit:
                raise self._problem(retry_after=2, limit=limit)
        self._held[caller] += amount
        try:
            yield
        finally:
            self._held -= Counter({caller: amount})
