"""The drill's scratch folder on a machine with no data directory. It holds a whole database, and the keys to it."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from appliance import files

PREFIX = "musespace-drill-"


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A folder that only this user can enter. It is locked while in use, so the next drill can remove an old one."""
    for left in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError):
            # An empty one may belong to a drill that has not locked it yet.
            if not left.is_symlink() and left.stat().st_uid == os.geteuid() and any(left.iterdir()):
                with files.locked(left, wait=False):
                    shutil.rmtree(left)
    with tempfile.TemporaryDirectory(prefix=PREFIX) as folder, files.locked(Path(folder), wait=True):
        yield Path(folder)
