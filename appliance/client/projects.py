"""The collection of a folder's project. It reads git's files itself, since a host may have no git on its PATH."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from appliance.protocol.records import COLLECTION_LENGTH, GENERAL

_REMOTE = re.compile(r'^\s*\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*"?([^"\r\n]+)', re.MULTILINE | re.IGNORECASE)
# As in https://user:token@host:443/path, ssh://git@host/path and git@host:path.
_URL = re.compile(r"[\w+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/(.+)|(?:[^/@]*@)?([^/:]+):(?!//)(.+)")


class Project(NamedTuple):
    collection: str
    before_its_remote: str | None = None  # Most repositories get their remote later, and keep what they had by then.

    @property
    def readable(self) -> list[str]:
        return list(dict.fromkeys([self.collection, self.before_its_remote or GENERAL, GENERAL]))


def project_of(folder: Path) -> Project:
    """Named for its git remote, as in github.com/ada/garden, or else for its top folder, as in code/garden."""
    top, remote = _repository(Path(os.path.realpath(folder)))
    if remote and not _URL.fullmatch(remote):  # It is a clone of a folder on this machine.
        top, remote = _repository(Path(os.path.realpath(top / remote.removeprefix("file://"))))
    by_folder = _fitted(_folder_name(top))
    if not (url := _URL.fullmatch(remote or "")):
        return Project(by_folder)
    host, path = filter(None, url.groups())
    return Project(_fitted(f"{host}/{path.strip('/').removesuffix('.git')}".lower()), by_folder)


def is_in_a_project(folder: Path) -> bool:
    """A host that has no project open starts its MCP servers in the home folder, or above it."""
    return not _home().is_relative_to(os.path.realpath(folder))


def _home() -> Path:
    return Path(os.path.realpath(Path.home()))


def _repository(folder: Path) -> tuple[Path, str | None]:
    """The top folder, which for a worktree is the main one's, and the remote. Without git, a folder is its own top."""
    # A repository of dotfiles in the home folder must not make one project of everything below it.
    for top in filter(is_in_a_project, (folder, *folder.parents)):
        with suppress(OSError, ValueError):
            git = top / ".git"
            if git.is_file():
                git = top / _text(git).removeprefix("gitdir:").strip()
            if (git / "commondir").is_file():
                git = (git / _text(git / "commondir").strip()).resolve()
                top = git.parent if git.name == ".git" else git
            remotes = {name: url.strip() for name, url in _REMOTE.findall(_text(git / "config"))}
            return top, remotes.get("origin") or next(iter(remotes.values()), None)
    return folder, None


def _text(file: Path) -> str:
    return os.fsdecode(file.read_bytes())


def _folder_name(top: Path) -> str:
    """The whole path, since many projects have a folder named `app`."""
    if not top.is_relative_to(_home()):
        return str(top)
    name = str(top.relative_to(_home()))
    return {".": "~", GENERAL: f"~/{GENERAL}"}.get(name, name)


def _fitted(name: str) -> str:
    if len(name) <= COLLECTION_LENGTH and name.isprintable() and name == name.strip():
        return name
    end = "".join(filter(str.isprintable, name))[9 - COLLECTION_LENGTH :].strip()
    return f"{end}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}"
