"""Adding our MCP entry and hooks to a host's settings, and taking them out again."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from appliance import installed_command
from appliance.hosts.json_edits import Steps
from appliance.hosts.known import Host
from appliance.hosts.settings_files import SettingsFile

NAME = "musespace"
_BY_HAND = re.compile(r"appliance['\"]? muse hook(?: --json| --identity \S+)*$")


class Traces(Struct):
    """What an undo must know, and cannot see in the files."""

    made: list[tuple[str, tuple[str, ...]]] = []  # A folder, a file or a part of one, in the order of their making.
    displaced: list[tuple[str, dict[str, Any]]] = []  # Hooks of ours that were written by hand, with their events.


def mcp_command(key_file: Path) -> list[str]:
    return [*installed_command(), "muse", "mcp", "--memory-only", "--identity", str(key_file)]


class HostSettings:
    """Changes are made in memory, until `save`. Reading or changing raises UnusableFile."""

    def __init__(self, host: Host, key_file: Path, traces: Traces) -> None:
        self._host, self._key_file = host, key_file
        self.traces = Traces(list(traces.made), list(traces.displaced))
        paths = filter(None, (host.mcp_file, host.hooks_file))
        self._files = {path: SettingsFile(path, host.syntax_of(path)) for path in paths}
        self._mcp = self._files[host.mcp_file]
        self.changes: list[str] = []

    def installed_mcp_command(self) -> list[str]:
        entry = next(iter(self._our_servers().values()))
        return [entry["command"], *entry["args"]]

    def install(self, *, capture: bool) -> None:
        host = self._host
        self._install_mcp()
        if host.hooks_file:
            file = self._files[host.hooks_file]
            if host.name == "cursor" and file.get(["version"]) is None:
                self._add(file, ("version",), 1)
                self._note_made(file.path, ("version",))
            self._set_hooks(file, host.recall_events + (host.capture_events if capture else ()))
        self._finish()

    def uninstall(self) -> None:
        for name in self._our_servers():
            self._mcp.remove([self._host.mcp_key, name])
            self.changes.append(f"Remove the MCP server {name} from {self._mcp.path}")
        if not (path := self._host.hooks_file):
            self._finish()
            return
        self._set_hooks(file := self._files[path], ())
        self._finish()
        made = [steps for place, steps in self.traces.made if place == str(path)]
        has_later_hooks = ("hooks",) in made and file.get(["hooks"])  # Those need Cursor's version too.
        if ("version",) in made and file.get(["version"]) and not has_later_hooks:
            file.remove(["version"])

    def save(self) -> None:
        for path, file in self._files.items():
            file.save(remove_if_blank=(str(path), ()) in self.traces.made)
        for place, _ in reversed(self.traces.made):
            with suppress(OSError):  # Unless it is a folder that is empty again.
                Path(place).rmdir()

    def _our_servers(self) -> dict[str, Any]:
        """Known by the key file's name, which holds even if the executable or the home folder has moved."""
        return {
            name: entry
            for name, entry in (self._mcp.get([self._host.mcp_key], dict) or {}).items()
            if isinstance(entry, dict) and isinstance(arguments := entry.get("args"), list) and "muse" in arguments
            if any(str(argument).endswith(f".{self._host.name}.json") for argument in arguments)
        }

    def _install_mcp(self) -> None:
        command, *arguments = mcp_command(self._key_file)
        wanted, key = {"command": command, "args": arguments}, self._host.mcp_key
        name, present = next(iter(self._our_servers().items()), (NAME, {}))
        if present | wanted == present:
            return
        if present:
            self._mcp.remove([key, name])
        while self._mcp.get([key, name]) is not None:  # The owner's own entry may have other tools, or another key.
            name += "-memory"
        kind = {"type": "stdio"} if self._host.name in ("claude-code", "vscode") else {}
        self._add(self._mcp, (key, name), kind | present | wanted)
        self.changes.append(f"{'Update' if present else 'Add'} the MCP server {name} in {self._mcp.path}")

    def _set_hooks(self, file: SettingsFile, wanted: tuple[str, ...]) -> None:
        """A hook that is right stays where it is, since Codex ties its trust to the place."""
        host = self._host
        options = ["--json", "--host", host.name, "--identity", str(self._key_file)]
        command = shlex.join([*installed_command(), "muse", "hook", *options])
        done: dict[str, list[str]] = {"Add": [], "Remove": [], "Replace the hand-written": [], "Put back": []}
        for event in (*host.recall_events, *host.capture_events):
            is_there = False
            for steps, hook in reversed(list(self._hooks(file, event))):
                if event in wanted and hook["command"] == command and not is_there:
                    is_there = True
                elif f" muse hook --json --host {host.name} " in hook["command"]:
                    self._remove_hook(file, steps)
                    done["Remove"] += [] if event in wanted else [event]
                elif event in wanted and _BY_HAND.search(hook["command"]):  # Both would print every memory.
                    self._remove_hook(file, steps)
                    self.traces.displaced.append((event, hook))
                    done["Replace the hand-written"].append(event)
            if event in wanted and not is_there:
                self._add_hook(file, event, {"type": "command", "command": command})
                done["Add"].append(event)
            for displaced in [one for one in self.traces.displaced if one[0] == event and event not in wanted]:
                self._add_hook(file, *displaced)
                self.traces.displaced.remove(displaced)
                done["Put back"].append(event)
        self.changes += [
            f"{verb} hooks for {', '.join(some)} {'from' if verb == 'Remove' else 'in'} {file.path}"
            for verb, some in done.items()
            if some
        ]

    def _hooks(self, file: SettingsFile, event: str) -> Iterator[tuple[Steps, dict[str, Any]]]:
        for number, item in enumerate(file.get(["hooks", event], list) or ()):
            match item:
                case {"command": str()}:
                    yield ("hooks", event, number), item
                case {"hooks": list(group)}:
                    for place, hook in enumerate(group):
                        if isinstance(hook, dict) and isinstance(hook.get("command"), str):
                            yield ("hooks", event, number, "hooks", place), hook

    def _remove_hook(self, file: SettingsFile, steps: Steps) -> None:
        is_alone_in_group = len(steps) > 3 and len(file.get(steps[:-1])) == 1
        file.remove(steps[:3] if is_alone_in_group else steps)

    def _add_hook(self, file: SettingsFile, event: str, hook: dict[str, Any]) -> None:
        item = {"hooks": [hook]} if self._host.groups_hooks else hook
        if file.get(["hooks", event]) is None:
            self._add(file, ("hooks", event), [])
            self._note_made(file.path, ("hooks", event))
        file.add(["hooks", event], None, item)

    def _add(self, file: SettingsFile, steps: tuple[str, ...], value: object) -> None:
        """Set a key that is missing, and make whatever leads to it."""
        for place in reversed([file.path, *file.path.parents]):
            if not os.path.lexists(place):
                self._note_made(place, ())
        if file.get(steps[:-1]) is None:
            self._add(file, steps[:-1], {steps[-1]: value})
            self._note_made(file.path, steps[:-1])
        else:
            file.add(steps[:-1], steps[-1], value)

    def _note_made(self, place: Path, steps: tuple[str, ...]) -> None:
        if (str(place), steps) not in self.traces.made:
            self.traces.made.append((str(place), steps))

    def _finish(self) -> None:
        """Take out the parts that we made, and that are empty again."""
        for place, steps in reversed(self.traces.made):
            if steps and (file := self._files.get(Path(place))) and file.get(steps) in ({}, []):
                file.remove(steps)
        for file in self._files.values():
            file.require_writable()
