"""Tasks that an instance cannot work without, such as the database's writer."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from appliance.protocol.errors import Failure

log = logging.getLogger(__name__)


class VitalTasks:
    """If one dies, the server stops with an error, so that its supervisor starts it again."""

    def __init__(self) -> None:
        self.failure: Failure | None = None
        self.on_death: Callable[[], object] = lambda: None

    def start(self, name: str, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work, name=name)
        task.add_done_callback(self._on_done)
        return task

    def report_death(self, name: str, error: BaseException) -> None:
        log.critical("The %s died.", name, exc_info=error)
        self.stop_with(Failure(f"The {name} died ({error!r}); the log has the details."))

    def stop_with(self, failure: Failure) -> None:
        self.failure = self.failure or failure
        self.on_death()

    def _on_done(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self.report_death(task.get_name(), error)
