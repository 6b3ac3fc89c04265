"""A click group that loads its commands lazily from a package."""

import importlib
import pkgutil
from typing import Any

import click


class PackageGroup(click.Group):
    """A group whose commands are the `command` of each module in a package. Only the one that runs is imported."""

    def __init__(self, *args: Any, package: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._package = package

    def _modules(self) -> dict[str, str]:
        found = pkgutil.iter_modules(importlib.import_module(self._package).__path__)
        return {module.name.rstrip("_").replace("_", "-"): module.name for module in found}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = self._modules().get(cmd_name)
        return importlib.import_module(f"{self._package}.{module}").command if module else None
