from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass

from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.services import Services
from appliance.storage.objects.store import ObjectStore


@dataclass(frozen=True)
class Runtime:
    """The real application, handed down by server/ so that a restore and a drill use no stand-in for it."""

    opened: Callable[[DataDir, Settings, ObjectStore | None], AbstractAsyncContextManager[Services]]
    serving: Callable[[DataDir, Settings], AbstractContextManager[str]]
