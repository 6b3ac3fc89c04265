"""A host's settings file, changed so that everything else in it stays as its owner wrote it."""

import json
import os
import stat
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from appliance import files
from appliance.hosts import json_edits
from appliance.hosts.json_edits import Steps
from appliance.hosts.known import Syntax
from appliance.protocol.errors import BadUsage

BYTE_ORDER_MARK = "\ufeff"


class UnusableFile(BadUsage):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path} {cause}, so it was left untouched. Mend it, and run this again.")


class SettingsFile:
    def __init__(self, path: Path, syntax: Syntax) -> None:
        self.path, self._syntax = path, syntax
        try:
            self.existed = path.exists()
            stored = path.read_bytes().decode() if self.existed else ""
            self._mark = BYTE_ORDER_MARK if stored.startswith(BYTE_ORDER_MARK) else ""
            self._text = stored.removeprefix(BYTE_ORDER_MARK)
            if syntax != "toml" and not json_edits.plain(self._text).strip():
                self._text += "\n{}\n" if self._text.strip() else "{}\n"
            self._before, self._values = self._text, self._parsed(self._text)
        except OSError as error:
            raise UnusableFile(path, f"cannot be read ({error.strerror})") from None
        except (ValueError, RecursionError) as error:
            raise UnusableFile(path, f"is not {syntax.split()[0].upper()} in UTF-8 ({error})") from None

    def _parsed(self, text: str) -> Any:
        if self._syntax == "toml":
            return tomllib.loads(text)
        return json.loads(text if self._syntax == "json" else json_edits.plain(text))

    @property
    def is_changed(self) -> bool:
        return self._text != self._before

    def get(self, steps: Steps, kind: type = object) -> Any:
        """None if it is not there."""
        if not steps:
            value = self._values
        elif isinstance(step := steps[-1], int):
            value = self.get(steps[:-1], list)[step]
        elif step in (parent := self.get(steps[:-1], dict) or {}):
            value = parent[step]
        else:
            return None
        if not isinstance(value, kind):
            where, wanted = ".".join(map(str, steps)) or "its top", "a list" if kind is list else "named settings"
            raise UnusableFile(self.path, f"should have {wanted} at {where}")
        return value

    def add(self, steps: Steps, key: str | None, value: Any) -> None:
        """Add to the object at `steps`, or without `key` to the list there."""
        if self._syntax == "toml":
            document = tomlkit.parse(self._text)
            _at(document, steps)[key] = value
            self._take(tomlkit.dumps(document))
        else:
            self._take(json_edits.added(self._text, steps, key, value))

    def remove(self, steps: Steps) -> None:
        if self._syntax == "toml":
            document = tomlkit.parse(self._text)
            del _at(document, steps[:-1])[steps[-1]]
            text = tomlkit.dumps(document)
            # A last table leaves behind the blank line that was put before it.
            self._take(text.removesuffix("\n") if text.endswith("\n\n") and not self._text.endswith("\n\n") else text)
        else:
            self._take(json_edits.removed(self._text, steps))

    def _take(self, text: str) -> None:
        try:
            self._text, self._values = text, self._parsed(text)
        except ValueError:
            raise UnusableFile(self.path, "is laid out in a way that cannot be changed safely") from None

    def require_writable(self) -> None:
        target = self.path.resolve()
        folder = next(folder for folder in target.parents if folder.exists())
        if self.is_changed and not all(os.access(path, os.W_OK) for path in (folder, target) if path.exists()):
            raise UnusableFile(self.path, "is read-only")

    def save(self, *, remove_if_blank: bool = False) -> None:
        target = self.path.resolve()  # It may be a link into a repository of dotfiles.
        if remove_if_blank and self._text.strip() in ("", "{}"):
            target.unlink(missing_ok=True)
        elif self.is_changed:
            mode = stat.S_IMODE(target.stat().st_mode) if self.existed else 0o600
            files.make_folder(target.parent)
            files.write(target, (self._mark + self._text).encode(), replace=True)
            target.chmod(mode)


def _at(document: Any, steps: Steps) -> Any:
    return _at(document[steps[0]], steps[1:]) if steps else document
