"""The appliance, with a fault that a test chooses. Run it as `python -m tests.faults.faulty FAULT VALUE ARGS...`.

kill N      SIGKILL itself just before its Nth rename, link or sync: the moments at which files change hands
clock FILE  Add to the wall clock the milliseconds that FILE holds, whenever it is read
die PART    Raise an unexpected error in the `writer` or the `journal`, once a file named `die` exists
"""

import itertools
import os
import signal
import sys
import time
from pathlib import Path

from appliance.cli.main import main


def program(fault, value):
    return [sys.executable, "-m", "tests.faults.faulty", fault, str(value)]


def kill(nth):
    calls = itertools.count(1)

    def deadly(function):
        def call(*args, **options):
            if next(calls) == int(nth):
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*args, **options)

        return call

    for name in ("fsync", "link", "rename", "replace"):
        setattr(os, name, deadly(getattr(os, name)))


def clock(file):
    real = time.time_ns
    time.time_ns = lambda: real() + int(Path(file).read_text()) * 1_000_000


def die(part):
    from appliance.deletion.journal import DeletionJournal
    from appliance.storage.outbox import Recorder

    owner, name = {"writer": (Recorder, "queue_changes"), "journal": (DeletionJournal, "_set_trouble")}[part]
    real = getattr(owner, name)

    def call(*args):
        if Path("die").exists():
            raise MemoryError
        return real(*args)

    setattr(owner, name, call)


if __name__ == "__main__":
    {"kill": kill, "clock": clock, "die": die}[sys.argv.pop(1)](sys.argv.pop(1))
    main()
