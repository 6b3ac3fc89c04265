"""The instance that `appliance setup` makes for one user. No service runs it: whoever needs it starts it.

Three files lie beside its data directory. A server that was started from here holds the lock on NAME.pid for as long as
it lives, so however many ask at once, one of them starts it. It prints to NAME.log, where the others see that it is
ready. NAME.bucket.json has the credentials of its off-site bucket, which the program that starts it will not have.
"""

import fcntl
import os
import signal
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from appliance import files
from appliance.background import start_in_background
from appliance.client.notebook import Notebook
from appliance.protocol.errors import Failure

READY = "MuseSpace is at"  # A server prints this once it answers.
START_SECONDS = 60
POLL_SECONDS = 0.02
LOG_BYTES = 65_536


class NotStarted(Failure):
    pass


def usual_folder() -> Path:
    if (named := Path(os.environ.get("XDG_DATA_HOME", ""))).is_absolute():
        return named / "musespace"
    return Path.home() / ("Library/Application Support" if sys.platform == "darwin" else ".local/share") / "musespace"


def bucket_credentials(data: Path) -> Notebook[str]:
    return Notebook(Path(f"{data}.bucket.json"), str)


class OwnInstance(Struct, frozen=True):
    url: str
    data: str

    @property
    def exists(self) -> bool:
        return Path(self.data, "musespace.db").exists()

    @property
    def owner_file(self) -> Path:
        return Path(self.data, "owner.json")

    @property
    def log(self) -> Path:
        return Path(f"{self.data}.log")

    def start(self, seconds: float = START_SECONDS, *, may_create: bool = False) -> bool:
        """Return once it is running, with whether it was not. One whose folder has gone is never made anew."""
        if not (may_create or self.exists):
            raise NotStarted(f"Your instance is missing from {self.data}; mount its disk, or follow your recovery kit.")
        deadline, has_started = time.monotonic() + seconds, False
        for waits in count():
            with self._pid_file() as pid_file:
                if not _takes_lock(pid_file):
                    if self._is_ready():
                        return waits > 0
                elif self._was_started_by_hand():
                    return False
                elif has_started:
                    raise NotStarted(f"Your instance did not start, and {self.log} says why: {self._last_line()}")
                else:
                    self._launch(pid_file)
                    has_started = True
            if time.monotonic() > deadline:
                raise NotStarted(f"Your instance is still starting; {self.log} says what it is doing.")
            time.sleep(POLL_SECONDS)
        raise AssertionError

    def stop(self) -> bool:
        """False if it was not running, or was not started from here."""
        with self._pid_file() as pid_file:
            if _takes_lock(pid_file) or not (pid := Path(f"{self.data}.pid").read_text().strip()):
                return False
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGTERM)
            # The next server may take the lock as soon as it is free, and then the file names that one.
            while not _takes_lock(pid_file) and Path(f"{self.data}.pid").read_text().strip() == pid:
                time.sleep(POLL_SECONDS)
        return True

    def _pid_file(self) -> BinaryIO:
        return Path(f"{self.data}.pid").open("ab", buffering=0)

    def _was_started_by_hand(self) -> bool:
        with suppress(BlockingIOError), files.locked(Path(self.data), wait=False):
            return False
        return True

    def _launch(self, pid_file: BinaryIO) -> None:
        """The server runs by its saved settings, and not by the variables of whichever project asked first."""
        pid_file.truncate(0)
        bucket = bucket_credentials(Path(self.data)).read()
        with suppress(FileNotFoundError):
            self.log.rename(f"{self.log}.old")
        with self.log.open("wb") as log:
            arguments = ["serve", "--data", self.data]
            pid = start_in_background(arguments, log, pid_file, without=("APPLIANCE_", "AWS_"), variables=bucket)
        pid_file.write(b"%d\n" % pid)

    def _is_ready(self) -> bool:
        """If the log has been removed or emptied since, the time of the start tells."""
        with suppress(FileNotFoundError), self.log.open("rb") as log:
            if READY.encode() in log.read(LOG_BYTES):
                return True
        return time.time() - Path(f"{self.data}.pid").stat().st_mtime > START_SECONDS

    def _last_line(self) -> str:
        return self.log.read_text(errors="replace").strip().rpartition("\n")[2].removeprefix("Error: ")


def _takes_lock(file: BinaryIO) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
