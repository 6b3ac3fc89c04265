"""The appliance, with a fault that a test chooses. Run it as `python -m tests.faults.faulty FAULT VALUE ARGS...`.

kill N      SIGKILL itself just before its Nth rename, link or sync: the moments at which files change hands
clock FILE  FILE holds the milliseconds by which the clock is wrong, and any that have passed; see tests/clocks.py
die PART    Raise an unexpected error in the `writer` or the `journal`, once a file named `die` exists
poll S      Look every S seconds, in place of every second, for what a command has queued for the journal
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
    def offsets_ms():
        wrong_by, _, passed = Path(file).read_text().partition(" ")
        return int(wrong_by), int(passed or 0)

    wall, elapsed = time.time_ns, time.clock_gettime
    time.time_ns = lambda: wall() + sum(offsets_ms()) * 1_000_000
    time.clock_gettime = lambda which: elapsed(which) + offsets_ms()[1] / 1000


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


def poll(seconds):
    from appliance.deletion import journal

    journal.POLL_SECONDS = float(seconds)


if __name__ == "__main__":
    {"kill": kill, "clock": clock, "die": die, "poll": poll}[sys.argv.pop(1)](sys.argv.pop(1))
    main()
