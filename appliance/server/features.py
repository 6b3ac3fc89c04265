"""Finds what the features declare: routes, erasers, sweeps, workers, services and snapshot trims.

A declaration is a module-level object anywhere in these packages. There is no list to forget it from.
"""

import importlib
import pkgutil
from functools import cache
from types import ModuleType
from typing import TypeVar, cast

T = TypeVar("T")

TOP_DOWN = (
    "recovery",
    "web",
    "memory",
    "messages",
    "clips",
    "connectors",
    "social",
    "identity",
    "deletion",
)


@cache
def _modules() -> list[ModuleType]:
    packages = [importlib.import_module(f"appliance.{name}") for name in TOP_DOWN]
    return [
        importlib.import_module(found.name)
        for package in packages
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]


def declared(kind: type[T]) -> list[T]:
    """From the top layer down. One that an upper layer has imported counts where it was made."""
    return cast(list[T], _declared(cast(type, kind)))


@cache
def _declared(kind: type) -> list[object]:
    bottom_up = (value for module in reversed(_modules()) for value in reversed(vars(module).values()))
    return list({id(value): value for value in bottom_up if isinstance(value, kind)}.values())[::-1]
