"""What features ask of the instance besides routes. server/ collects these from their modules."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from appliance.storage.services import Services
from appliance.storage.sql import Transaction

T = TypeVar("T")


class Declarations(Protocol):
    def __call__(self, kind: type[T]) -> list[T]: ...


@dataclass(frozen=True)
class Declared:
    """Lets a lower layer gather what the layers above it declare: `services[Declared].of(SomeHook)`."""

    of: Declarations


@dataclass(frozen=True)
class Sweep:
    """Expires what is due: at every start, and then every `seconds`.

    `rule` does a bounded slice of the work and returns True while more remains.
    """

    rule: Callable[[Transaction], bool]
    seconds: float = 60
    at_start: bool = True  # False for long work that the first answer need not wait for.


@dataclass(frozen=True)
class Worker:
    """Runs for as long as the server does, and is restarted if it fails. A drill runs none."""

    run: Callable[[Services], Awaitable[None]]


@dataclass(frozen=True)
class Service:
    """Makes an object that lives as long as the instance, and joins its Services."""

    make: Callable[[Services], object]


@dataclass(frozen=True)
class SnapshotTrim:
    """Removes from a backup's snapshot what must not outlive its own expiry. Skipped if `table` is not there yet."""

    table: str
    sql: str
