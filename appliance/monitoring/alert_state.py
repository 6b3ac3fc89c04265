"""What alerts have said and have still to say. It is kept in DIR/alerts.json, so that a restart repeats nothing."""

from typing import Literal

from msgspec import Struct

from appliance.config.datadir import DataDir
from appliance.monitoring import state_files


class Alert(Struct):
    text: str
    tag: str  # ntfy shows it as an emoji.
    at_ms: int


class AlertState(Struct):
    version: Literal[1] = 1
    begun: set[str] = set()  # The topics whose beginning has been announced, and whose end has not.
    survives: str | None = None  # The answer about a dead disk, as it was last announced or first found.
    last_report: int | None = None  # The number of the newest report that has been announced.
    waiting: list[Alert] = []  # Oldest first.
    error: str | None = None  # Why the first of them could not be sent.


def load(data: DataDir) -> AlertState:
    return state_files.load(data.alerts, AlertState)
