from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass

from appliance.storage.datadir import DataDir
from appliance.storage.objects import ObjectStore
from appliance.storage.services import Services
from appliance.storage.settings import Settings


@dataclass(frozen=True)
class Runtime:
    """The real application, handed down by server/ so that a restore and a drill use no stand-in for it."""

    opened: Callable[[DataDir, Settings, ObjectStore | None], AbstractAsyncContextManager[Services]]
    serving: Callable[[DataDir, Settings], AbstractContextManager[str]]
