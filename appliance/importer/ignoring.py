"""Which paths in a folder or a zip are not notes: hidden ones, an app's own, and those that the owner leaves out."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from pathspec import GitIgnoreSpec

from appliance.importer.raw_notes import Unreadable
from appliance.protocol.errors import BadUsage

EXCLUDED = "paths that --exclude names"
MAX_IGNORE_BYTES = 1 << 16

_NOT_NOTES = ("__MACOSX", "node_modules")
_SESSION = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_APPS_OWN = {
    "an app's own backups and drawings": re.compile(r"/logseq/(?:bak|version-files)\Z|\.excalidraw(?:\.md)?\Z"),
    "a coding assistant's tool output and subagents": re.compile(rf"/tool-results\Z|/{_SESSION}/subagents\Z"),
    "a coding assistant's lists of past prompts": re.compile(r"/\.(?:codex|claude)/history\.jsonl\Z"),
}


class Rules:
    """For one folder or zip, `root`. The paths that it is asked about are relative to that."""

    def __init__(self, root: PurePath, exclude: Sequence[str]) -> None:
        self._root = root
        self._ignored: dict[PurePath, GitIgnoreSpec] = {}  # By the folder that has the file.
        try:
            self._excluded = GitIgnoreSpec.from_lines(self._as_pattern(glob) for glob in exclude)
        except (ValueError, re.error) as error:
            raise BadUsage(f"--exclude takes a pattern as in .gitignore: {error}.") from None

    def _as_pattern(self, glob: str) -> str:
        """A shell completes a path from the working folder, and a pattern is matched from the root."""
        path = Path(os.path.realpath(os.path.expanduser(glob)))  # noqa: PTH111 (It leaves an unknown ~name alone.)
        is_path = "/" in glob.rstrip("/") and path != self._root and path.is_relative_to(self._root)
        is_from_root = not glob.startswith(("/", "~")) and Path.cwd() == self._root
        return f"/{path.relative_to(self._root)}" if is_path and not is_from_root else glob.removeprefix("./")

    def learn(self, folder: PurePath, gitignore: bytes) -> None:
        if len(gitignore) > MAX_IGNORE_BYTES:
            raise Unreadable(f"its .gitignore has more than {MAX_IGNORE_BYTES:,} bytes")
        known = self._ignored.get(self._root / folder)
        patterns = list(known.patterns) if known else []
        for line in os.fsdecode(gitignore).removeprefix("\ufeff").splitlines():
            with suppress(ValueError, re.error):  # Git passes over a pattern that is wrong, too.
                patterns += GitIgnoreSpec.from_lines([line]).patterns
        if patterns:
            self._ignored[self._root / folder] = GitIgnoreSpec(patterns)

    def learn_from_repository(self, root: Path) -> None:
        """The rules of the folders above, unless they ignore the root itself, which was named on purpose."""
        folders = [root, *root.parents]
        top = next((folder for folder in folders if os.path.lexists(folder / ".git")), root)
        above = folders[1 : folders.index(top) + 1]
        for folder, name in [(top, ".git/info/exclude"), *((folder, ".gitignore") for folder in above)]:
            self.learn(folder, read_if_there(folder / name))
        if any(self._is_ignored(folder, is_folder=True) for folder in folders[: len(above)]):
            self._ignored.clear()

    def reason_to_skip(self, relative: PurePath, *, is_folder: bool) -> str | None:
        """It says nothing of the folders above the path."""
        path = self._root / relative
        if relative.name.startswith(".") or relative.name in _NOT_NOTES:
            return "hidden files and folders"
        if reason := next((reason for reason, names in _APPS_OWN.items() if names.search(path.as_posix())), None):
            return reason
        if self._is_ignored(path, is_folder=is_folder):
            return "paths that git ignores"
        return EXCLUDED if self._excluded.match_file(relative.as_posix() + "/" * is_folder) else None

    def _is_ignored(self, path: PurePath, *, is_folder: bool) -> bool:
        """The nearest file that speaks of a path decides."""
        for folder in path.parents if self._ignored else ():
            if spec := self._ignored.get(folder):
                verdict = spec.check_file(path.relative_to(folder).as_posix() + "/" * is_folder).include
                if verdict is not None:
                    return verdict
        return False


def read_if_there(gitignore: Path) -> bytes:
    if not gitignore.is_file():
        return b""
    with gitignore.open("rb") as file:
        return file.read(MAX_IGNORE_BYTES + 1)
