"""The model's health, which the server keeps in a file for `appliance status` to read."""

import logging
from typing import Literal

import msgspec

from appliance import files
from appliance.config.datadir import DataDir

log = logging.getLogger(__name__)


class Health(msgspec.Struct, frozen=True):
    source: str  # The setting `embeddings`, without any password.
    state: Literal["loading", "working", "failing"]
    problem: str | None = None
    tag: bytes | None = None  # The model's, once it is known.
    version: Literal[1] = 1


def save(data: DataDir, health: Health) -> None:
    try:
        files.write(data.model_health, msgspec.json.encode(health), replace=True)
    except OSError as error:
        log.warning("The model's health was not recorded: %s", error)


def load(data: DataDir) -> Health | None:
    try:
        return msgspec.json.decode(data.model_health.read_bytes(), type=Health)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
