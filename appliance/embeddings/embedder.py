"""The server's model: loading it, noticing when it fails, and running it in turn with other heavy work."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from appliance.api.limiter import QUERY, Limiter
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.embeddings import calibration, health
from appliance.embeddings.calibration import Chance
from appliance.embeddings.health import Health
from appliance.embeddings.model import Model, ModelError, tag_of
from appliance.threads import DaemonThreads, in_daemon_thread
from appliance.timeouts import pause_after

log = logging.getLogger(__name__)

MAX_QUERY_CHARACTERS = 2_000  # Only the start of a longer query is embedded.
QUERY_SECONDS = 2  # After this, a search goes on by words.
BATCH_SECONDS = 90
RETRY_SECONDS = (1, 2, 4, 8, 16, 30)
DOWNLOAD_RETRY_SECONDS = (*RETRY_SECONDS, 60, 120, 300, 900)
BACKGROUND_NICENESS = 10
PROBE = "Is the model working?"


class QueryVector(NamedTuple):
    tag: bytes
    vector: bytes
    chance: Chance


class Embedder:
    def __init__(self, settings: Settings, data: DataDir, limiter: Limiter) -> None:
        self._settings, self._data, self._limiter = settings, data, limiter
        self._low_priority = DaemonThreads("embedding")  # Their own, since a thread cannot raise its priority again.
        self._model: Model | None = None
        self._dimensions: int | None = None
        self._chance: Chance | None = None
        self._health: Health | None = None
        self.enabled = settings.hosted_memory and settings.embeddings != "off"
        self.working = False

    @property
    def tag(self) -> bytes | None:
        if self._model and (prefix := self._settings.embeddings_record_prefix):
            return tag_of(self._model.tag.hex(), prefix)
        return self._model.tag if self._model else None

    async def embed_query(self, caller: str, text: str) -> QueryVector | None:
        """None while the model is off, missing, slow or failing."""
        if self.working and text.strip():
            async with self._limiter.turn(caller, QUERY):
                if self.working and self.tag and self._chance:  # It may have failed during the wait.
                    with suppress(ModelError):
                        (vector,) = await self._embed_queries(QUERY_SECONDS, [text[:MAX_QUERY_CHARACTERS]])
                        return QueryVector(self.tag, vector, self._chance)
        return None

    async def embed_in_background(self, read_texts: Callable[[], list[str]]) -> list[bytes]:
        """Raises ModelError. The texts are read only when their turn has come, so none is stale."""
        # Waiting for a service takes no CPU, and must not hold up other background jobs.
        async with nullcontext() if self._settings.embeddings_origin else self._limiter.background_turn():
            call = self._low_priority.submit(self._embed_at_low_priority, read_texts())
            return await self._within(BATCH_SECONDS, asyncio.wrap_future(call))

    async def until_working(self, stored_dimensions: Callable[[bytes], int | None]) -> None:
        """Load and test the model, as often as it takes. `stored_dimensions` gives the size of a tag's vectors.

        Any failed call leads here. If the model then passes, the fault lay in that call's text, and is not reported.
        """
        failures, schedule = 0, DOWNLOAD_RETRY_SECONDS if self._settings.embeddings == "local" else RETRY_SECONDS
        while not self.working:
            try:
                self._model = self._model or await self._load()
                assert self.tag
                self._dimensions = stored_dimensions(self.tag)
                for deadline in (BATCH_SECONDS, QUERY_SECONDS):  # A service may load its model on the first call.
                    (vector,) = await self._embed_queries(deadline, [PROBE])
                self._dimensions = len(vector)
                self._chance = self._chance or await self._measure_chance()
            except ModelError as error:
                await self._report(Health(self._source, "failing", str(error), self.tag))
                failures += 1
                await asyncio.sleep(pause_after(failures, schedule))
            else:
                self.working = True
                await self._report(Health(self._source, "working", tag=self.tag))

    async def _measure_chance(self) -> Chance:
        questions = await self._embed_queries(BATCH_SECONDS, list(calibration.QUESTIONS))
        notes = in_daemon_thread(self._embed, list(calibration.NOTES), self._settings.embeddings_record_prefix)
        return calibration.chance_of(questions, await self._within(BATCH_SECONDS, notes))

    async def _embed_queries(self, seconds: float, texts: list[str]) -> list[bytes]:
        return await self._within(seconds, in_daemon_thread(self._embed, texts, self._settings.embeddings_query_prefix))

    @property
    def _source(self) -> str:
        return self._settings.embeddings_origin or self._settings.embeddings

    async def _load(self) -> Model:
        if not self._health:
            await self._report(Health(self._source, "loading"))
        try:
            return await in_daemon_thread(_open_model, self._settings, self._data)
        except (ImportError, OSError) as error:
            raise ModelError(f"The model cannot be loaded: {error}.") from None

    async def _report(self, now: Health) -> None:
        if now != self._health:
            self._health = now
            if now.problem:
                log.warning("Search goes by words alone. %s", now.problem)
            else:
                log.info("The embedding model is %s.", now.state)
            await in_daemon_thread(health.save, self._data, now)

    async def _within(self, seconds: float, call: Awaitable[list[bytes]]) -> list[bytes]:
        try:
            # Python 3.11's wait_for loses a cancellation that comes as the call ends, and a stop would then hang.
            async with asyncio.timeout(seconds):
                return await call
        except TimeoutError:
            self.working = False
            raise ModelError(f"The model is too slow: it took over {seconds:g} s to answer.") from None
        except ModelError:
            self.working = False
            raise

    def _embed_at_low_priority(self, texts: list[str]) -> list[bytes]:
        if sys.platform == "linux":  # Elsewhere, a priority is the whole process's.
            with suppress(PermissionError):
                os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), BACKGROUND_NICENESS)
        return self._embed(texts, self._settings.embeddings_record_prefix)

    def _embed(self, texts: list[str], prefix: str) -> list[bytes]:
        assert self._model
        vectors = self._model.embed(texts, prefix)
        for vector in vectors:
            if self._dimensions not in (None, len(vector)):
                raise ModelError(
                    f"The model gave the wrong shape: {len(vector)} numbers, where it gave {self._dimensions} before."
                    " If it is another model now, name that in embeddings_model."
                )
        return vectors


def _open_model(settings: Settings, data: DataDir) -> Model:
    if settings.embeddings_origin:
        from appliance.embeddings.remote_model import RemoteModel

        return RemoteModel(settings)

    from appliance.embeddings import download

    folder = Path(settings.embeddings)
    if settings.embeddings == "local":
        if settings.embeddings_model not in ("", download.NAME):
            raise ModelError(f"`local` is always {download.NAME}. For {settings.embeddings_model}, name its folder.")
        folder = download.fetch(data.models)

    from appliance.embeddings.onnx_model import OnnxModel

    return OnnxModel(folder)
