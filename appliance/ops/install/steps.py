"""The steps of an install. Each is left out if the machine already has what it makes."""

import difflib
import grp
import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import tomlkit  # noqa: F401 (saving settings imports it, as a user who may be unable to read the program)

from appliance import __version__, files, installed_command
from appliance.config import settings_file
from appliance.config.installed import STATE
from appliance.config.settings import Settings
from appliance.ops import credentials, program, systemd
from appliance.ops.service import CACHE, EXECUTABLE, NAME, UNIT, Service
from appliance.ops.users import User
from appliance.protocol.errors import Failure
from appliance.storage.objects.store import S3_SCHEME


class Step(NamedTuple):
    description: str
    run: Callable[[], object]


def plan(
    target: Service, settings: Settings, changes: settings_file.Values, added_credentials: dict[str, str]
) -> list[Step]:
    return [
        *_executable(),
        *_user(target),
        *_folders(target, settings, changes),
        *_credentials(target, added_credentials),
        *_settings(target, changes),
        *_unit(target, settings),
    ]


def _executable() -> Iterator[Step]:
    if program.is_executable():
        content, what = Path(installed_command()[0]).read_bytes(), f"appliance {__version__}"
    else:
        content = f'#!/bin/sh\nexec {shlex.join(installed_command())} "$@"\n'.encode()
        what = f"a script that runs this copy of appliance {__version__}"
    yield from _file(EXECUTABLE, content, 0o755, what)


def _user(target: Service) -> Iterator[Step]:
    if not User.named(target.user):
        has_group = any(group.gr_name == target.user for group in grp.getgrall())
        group = ("--gid", target.user) if has_group else ("--user-group",)
        home = ("--home-dir", str(STATE), "--no-create-home")
        command = ("useradd", "--system", *group, *home, "--shell", "/usr/sbin/nologin", target.user)
        yield Step(f"Create the system user {target.user}.", partial(program.run, *command))


def _folders(target: Service, settings: Settings, changes: settings_file.Values) -> Iterator[Step]:
    def make(folder: Path) -> None:
        _account(target).provide_folder(folder)

    def hand_over(folder: Path) -> None:
        user = _account(target)
        os.chown(folder, user.uid, user.gid)
        folder.chmod(0o700)

    home = STATE if systemd.is_made_by_systemd(target.data) else target.data.path
    if home == STATE and home.exists() and User.owning(home).name != target.user:  # A disk is mounted there.
        yield Step(f"Give {home} to {target.user}.", partial(hand_over, home))
    places = [getattr(settings, name) for name in ("authority", "backups") if name in changes]
    outside = [Path(one) for one in places if not one.startswith(S3_SCHEME) and not Path(one).is_relative_to(home)]
    for folder in (home, CACHE, *outside):
        if not folder.exists():
            yield Step(f"Create {folder}, for {target.user} alone.", partial(make, folder))


def _credentials(target: Service, added: dict[str, str]) -> Iterator[Step]:
    path = credentials.FILE

    def write() -> None:
        kept = path.read_bytes() if path.exists() else credentials.TEMPLATE.encode()
        content = kept + f"\n{credentials.lines(added)}".encode() if added else kept
        _write(path.resolve(), content, 0o640, _account(target).gid)

    if not path.exists():
        holding = f"with {', '.join(added)}" if added else "for a bucket's credentials"
        yield Step(f"Create {path}, {holding}. Only root and {target.user} can read it.", write)
    elif added:
        yield Step(f"Add {', '.join(added)} to {path}.", write)
    elif path.stat().st_mode & 0o007:
        yield Step(f"Close {path} to other users.", write)


def _settings(target: Service, changes: settings_file.Values) -> Iterator[Step]:
    def save() -> None:
        with _account(target).acting():
            settings_file.save(target.data, changed)

    saved = settings_file.from_file(target.data)
    if changed := {name: value for name, value in changes.items() if saved.get(name) != value}:
        lines = [f"{name} = {_shown(value)}" for name, value in changed.items()]
        yield Step("\n    ".join([f"Save in {target.data.settings}:", *lines]), save)


def _shown(value: object) -> object:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "its default" if value is None else value


def _unit(target: Service, settings: Settings) -> Iterator[Step]:
    command = [str(EXECUTABLE)] if program.is_executable() else installed_command()
    text = systemd.unit(command, target.data, settings, target.user, installed=True) + "\n"
    changes = difflib.ndiff(UNIT.read_text().splitlines(), text.splitlines()) if UNIT.exists() else []
    shown = [line for line in changes if line.startswith(("-", "+")) and line[2:3] not in ("", "#")]
    for step in _file(UNIT, text.encode(), 0o644, f"a unit that serves {target.data}"):
        yield Step("\n    ".join([step.description, *shown]), step.run)


def start() -> Step:
    def run() -> None:
        for action in (["daemon-reload"], ["enable", NAME], ["restart", NAME]):
            program.run("systemctl", *action)

    is_new = not UNIT.exists()
    return Step(f"{'Start' if is_new else 'Restart'} the service {NAME}, and start it at every boot.", run)


def _file(path: Path, content: bytes, mode: int, what: str) -> Iterator[Step]:
    previous = path.with_name(f"{path.name}.previous")

    def replace() -> None:
        with path.open("rb") as old, files.writing(previous, replace=True) as copy:
            shutil.copyfileobj(old, copy)
            os.fchmod(copy.fileno(), mode)
        _write(path, content, mode)

    if not path.exists():
        yield Step(f"Write {path}: {what}.", partial(_write, path, content, mode))
    elif path.read_bytes() != content:
        yield Step(f"Replace {path} with {what}, keeping the old one as {previous.name}.", replace)


def _write(path: Path, content: bytes, mode: int, group: int = 0) -> None:
    with files.writing(path, replace=True) as file:
        file.write(content)
        os.fchown(file.fileno(), 0, group)
        os.fchmod(file.fileno(), mode)


def _account(target: Service) -> User:
    """Looked up when a step runs, since an earlier step may have made it."""
    if user := User.named(target.user):
        return user
    raise Failure(f"The user {target.user} was not created; add it, and run this again.")
