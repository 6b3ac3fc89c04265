"""A thread that runs blocking calls for the event loop, one at a time.

`run_in_executor` would work, but under load its two futures and their locks cost the loop as much as a request does.
"""

import asyncio
import threading
from collections.abc import Callable
from queue import SimpleQueue

from appliance.threads import deliverable


class DiskThread:
    def __init__(self, name: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._work: SimpleQueue[tuple[Callable[[], object], asyncio.Future[None]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    def run(self, work: Callable[[], object]) -> asyncio.Future[None]:
        """Queue `work`. The returned future must not be cancelled."""
        done: asyncio.Future[None] = self._loop.create_future()
        self._work.put((work, done))
        return done

    def _serve(self) -> None:
        for work, done in iter(self._work.get, None):
            try:
                work()
            except BaseException as error:
                self._loop.call_soon_threadsafe(done.set_exception, deliverable(error))
            else:
                self._loop.call_soon_threadsafe(done.set_result, None)

    def close(self) -> None:
        self._work.put(None)
        self._thread.join()
