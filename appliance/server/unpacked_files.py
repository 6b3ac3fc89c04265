"""Keeping the executable's unpacked files whole. A server loads them for as long as it runs, and caches get emptied."""

import asyncio
import fcntl
import importlib
import logging
import os
import sys
from contextlib import ExitStack
from pathlib import Path

from appliance.protocol.errors import Failure
from appliance.registry.hooks import Worker

log = logging.getLogger(__name__)

CHECK_SECONDS = 2


def _size_and_time(path: Path) -> tuple[int, int] | None:
    """The launcher gives a file the same time whenever it writes it."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns


class UnpackedFiles:
    def __init__(self, folder: Path, executable: int) -> None:
        """`executable` is a descriptor of the file that was started, which holds if that file is moved or replaced."""
        self._folder, self._executable = folder, executable
        self._expected = {path: _size_and_time(path) for path in folder.rglob("*") if path.is_file()}

    def are_whole(self) -> bool:
        return all(_size_and_time(path) == expected for path, expected in self._expected.items())

    async def keep_whole(self, _services: object) -> None:
        """A Worker. Its lock keeps other versions from removing the folder; the launcher's is lost with the folder."""
        while True:
            if not self.are_whole():
                await self._unpack_again()
            with ExitStack() as stack:
                stack.callback(os.close, lock := os.open(self._folder, os.O_RDONLY))
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                while self.are_whole():  # noqa: ASYNC110 (the file system sets no event)
                    await asyncio.sleep(CHECK_SECONDS)

    async def _unpack_again(self) -> None:
        """Any command makes the launcher mend the folder."""
        process = await asyncio.create_subprocess_exec(
            f"/proc/self/fd/{self._executable}",
            "--version",
            pass_fds=[self._executable],
            # PyInstaller has pointed LD_LIBRARY_PATH at the damaged folder.
            env=os.environ | {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH_ORIG", "")},
            stdout=asyncio.subprocess.DEVNULL,
        )
        await process.wait()
        if not self.are_whole():
            raise Failure(f"The program's files in {self._folder} are damaged and were not mended; restart the server.")
        importlib.invalidate_caches()
        log.warning("The program's files in %s were removed or altered, and have been unpacked again.", self._folder)


def workers() -> list[Worker]:
    """None unless the launcher started this program."""
    if getattr(sys, "frozen", False) and (executable := os.environ.get("_MUSESPACE_EXECUTABLE_FD")):
        return [Worker(UnpackedFiles(Path(sys.executable).parent, int(executable)).keep_whole, while_closed=True)]
    return []
