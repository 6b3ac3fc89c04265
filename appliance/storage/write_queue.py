"""The queue of jobs that wait for a commit."""

from collections import deque
from typing import Generic, TypeVar

T = TypeVar("T")


class WriteQueue(Generic[T]):
    """Each caller's jobs leave in order, and callers take turns. So a muse's hundred slow writes cost another one."""

    def __init__(self) -> None:
        self._by_caller: dict[str, deque[T]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_caller)

    def add(self, caller: str, job: T) -> None:
        self._by_caller.setdefault(caller, deque()).append(job)

    def take(self) -> T:
        caller = next(iter(self._by_caller))
        jobs = self._by_caller.pop(caller)
        job = jobs.popleft()
        if jobs:
            self._by_caller[caller] = jobs
        return job

    def take_all(self) -> list[T]:
        queues, self._by_caller = self._by_caller.values(), {}
        return [job for jobs in queues for job in jobs]
