"""The parts of the server that a restore and a drill need. recovery/ cannot import server/, so they are passed in."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass

from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.registry.feature import Registry
from appliance.services import Services
from appliance.storage.objects.store import ObjectStore


@dataclass(frozen=True)
class Runtime:
    """Supplied by server/runtime.py, so that a restore and a drill run the real application."""

    # Opens a data directory's services without serving it. The store is the authority, if there is one.
    registry: Registry
    opened: Callable[[DataDir, Settings, ObjectStore | None], AbstractAsyncContextManager[Services]]
    # Serves a data directory on loopback, and yields the origin.
    serving: Callable[[DataDir, Settings], AbstractContextManager[str]]
