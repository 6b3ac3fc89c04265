import asyncio
import sys
import threading

from appliance.api import limiter as limits
from appliance.api.limiter import DECODING, QUERY, RENDERING, TRANSFER, Limiter
from appliance.protocol.errors import ApiError
from appliance.timeouts import wait_for


async def job(limiter, caller, kind, order, until=None):
    async with limiter.turn(caller, kind):
        order.append(caller)
        await (until.wait() if until else asyncio.sleep(0))


def test_a_callers_seventeenth_job_is_refused_until_the_line_moves_and_another_waits_for_only_one():
    async def burst():
        limiter, order = Limiter(None), []
        callers = ["heavy"] * 17 + ["quiet"]
        outcomes = await asyncio.gather(*(job(limiter, c, DECODING, order) for c in callers), return_exceptions=True)
        await job(limiter, "heavy", DECODING, order)
        return outcomes, order

    (*done, refused, quiet), order = asyncio.run(burst())
    assert [*done, quiet] == [None] * 17
    assert isinstance(refused, ApiError)
    assert (refused.status, refused.code) == (429, "queue_full")
    assert order == ["heavy", "quiet"] + ["heavy"] * 16


def test_a_query_runs_while_every_slow_kind_is_busy_and_a_cancelled_job_leaves_the_line():
    async def crowd():
        limiter, order, release = Limiter(None), [], asyncio.Event()
        slow = [
            asyncio.create_task(job(limiter, f"{kind.name}{number}", kind, order, release))
            for kind in (DECODING, RENDERING, TRANSFER)
            for number in (0, 1, 1, 2)
        ]
        await asyncio.sleep(0.01)
        assert len(order) == 4
        assert await limiter.run("quiet", QUERY, threading.current_thread) is not threading.current_thread()
        for task in slow[::2]:
            task.cancel()
        release.set()
        await wait_for(asyncio.gather(*slow[1::2]), 5)
        assert set(order) >= {f"{kind.name}{number}" for kind in (DECODING, RENDERING, TRANSFER) for number in (1, 2)}

    asyncio.run(crowd())


def test_background_work_gives_way_to_callers_but_is_not_starved(monkeypatch):
    async def run():
        limiter, order, release = Limiter(None), [], asyncio.Event()
        busy = asyncio.create_task(job(limiter, "muse", QUERY, order, release))
        background = asyncio.create_task(limiter.run_in_background(order.append, "background"))
        await asyncio.sleep(0.05)
        assert order == ["muse"]
        release.set()
        await asyncio.gather(busy, background)

        monkeypatch.setattr(limits, "MAX_BACKGROUND_WAIT_SECONDS", 0.01)
        async with limiter.turn("muse", QUERY):
            await limiter.run_in_background(order.append, "meanwhile")
        assert order == ["muse", "background", "meanwhile"]

    asyncio.run(run())


def test_the_loop_gets_the_gil_back_soon_while_any_job_runs_even_one_in_the_background():
    async def intervals():
        limiter = Limiter(None)
        async with limiter.background_turn():
            alone = sys.getswitchinterval()
            await job(limiter, "quiet", QUERY, [])
            return alone, sys.getswitchinterval()

    assert max(asyncio.run(intervals())) < limits.IDLE_SWITCH_SECONDS / 10
    assert sys.getswitchinterval() == limits.IDLE_SWITCH_SECONDS
