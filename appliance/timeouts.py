"""Waiting: with a time limit that cannot lose a cancellation, and between attempts."""

import asyncio
from collections.abc import Awaitable, Sequence
from typing import TypeVar

T = TypeVar("T")


async def wait_for(work: Awaitable[T], seconds: float | None) -> T:
    """Like asyncio's, which on Python 3.11 ignores a cancellation that comes just as the work ends.

    A worker would then outlive a shutdown. `asyncio.timeout` is no substitute in clean-up code: before Python 3.11.3 it
    raises the wrong error in a task that is being cancelled.
    """
    task = asyncio.ensure_future(work)
    try:
        done, _ = await asyncio.wait([task], timeout=seconds)
    finally:
        task.cancel()
    if not done:
        await asyncio.wait([task])
        if task.cancelled():
            raise TimeoutError
    return task.result()


def pause_after(failures: int, schedule: Sequence[float]) -> float:
    """The seconds to wait after so many failures in a row. The schedule's last pause repeats."""
    return schedule[min(failures, len(schedule)) - 1]
