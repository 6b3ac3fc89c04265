"""The time and memory of a backup, a drill and a restore of a 1 GB database. A muse writes during the backup.

    python -m tests.benchmarks.big_backup [--megabytes 1000] [--backups s3://BUCKET/PREFIX] [--against CHECKOUT]

Each command's peak is compared with its peak on a nearly empty instance.
Exits 1 if the backup or the restore needs 100 MB more, or if the backup takes twice the CPU time that the code in
CHECKOUT takes for the same database. Linux only, and it needs six times the database in disk.
"""

import argparse
import asyncio
import itertools
import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from appliance.config.datadir import DataDir
from appliance.server.instance import opened_for_command
from appliance.storage.database import Database
from tests.benchmarks.processes import memory_mb
from tests.benchmarks.scale import add_member
from tests.harness import Appliance, eventually, ok

BUDGET_MB = 100


async def fill(site, megabytes):
    """With records of 300 bytes, which make the most rows and index entries for the size."""
    async with opened_for_command(DataDir(site.data)) as services:
        for number in itertools.count():
            if site.database.stat().st_size >= megabytes * 1e6:
                return
            await services[Database].write(add_member, f"muse{number}")


def cpu_seconds_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measured(site, *args, checkout=None):
    """A command's JSON, seconds, CPU seconds and peak memory."""
    began, cpu_before, peak = time.perf_counter(), cpu_seconds_of_children(), 0
    command = [*site.program, *args, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=site.env, cwd=checkout) as process:
        while process.poll() is None:
            with suppress(ProcessLookupError):
                peak = max(peak, memory_mb(process.pid, "VmHWM"))
            time.sleep(0.005)
        printed = process.stdout.read()
    assert process.returncode == 0, printed
    return json.loads(printed), time.perf_counter() - began, cpu_seconds_of_children() - cpu_before, peak


@contextmanager
def writing(muse):
    """Yields a list that gains each write's seconds. Any answer but 201 fails the benchmark."""
    waits, done = [], threading.Event()

    def write():
        while not done.wait(0.01):
            began = time.perf_counter()
            muse.remember()
            waits.append(time.perf_counter() - began)

    with ThreadPoolExecutor(1) as thread:
        writer = thread.submit(write)
        try:
            yield waits
        finally:
            done.set()
        writer.result()


def cycle(folder, megabytes, backups, against):
    """Returns (seconds, CPU seconds, peak MB) for each command, and what the server went through during the backup."""
    env = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    env |= {"APPLIANCE_BACKUP_HOURS": "0", "APPLIANCE_DRILL_DAYS": "0"}
    live = Appliance(folder, "--hosted-memory", *(["--backups", backups] if backups else []), env=env)
    new = Appliance(folder, name="restored", port=live.port, env=env)
    try:
        live.start().stop()
        live.sql("UPDATE change_log SET recording = 0")  # Or its queue would be nearly half of the file.
        asyncio.run(fill(live, megabytes))
        muse, figures = live.start().join(), {}
        eventually(lambda: live.sql("SELECT 1 FROM change_log WHERE recording AND place IS NOT NULL"), 3600)
        kept, secret = muse.remember(), muse.remember()
        size, before = live.database.stat().st_size / 1e6, memory_mb(live.process.pid, "VmRSS")
        ((records,),) = live.sql("SELECT count(*) FROM memory_record")
        with writing(muse) as waits:
            backup, *figures["backup"] = measured(live, "backup", "--data", live.data)
        grown = memory_mb(live.process.pid, "VmHWM") - before
        _, *figures["thorough"] = measured(live, "backup", "--thorough", "--data", live.data)
        if against:
            with writing(muse):
                _, *figures["against"] = measured(live, "backup", "--data", live.data, checkout=against)
        ok(muse.forget(secret))
        flags = [backup["archive"], "--key", live.key, "--authority", live.authority]
        _, *figures["drill"] = measured(live, "restore-drill", *flags, "--data", new.data)
        live.stop()
        _, *figures["restore"] = measured(live, "restore", *flags, "--data", new.data)
        new.start()
        assert [muse.read(record).status_code for record in (kept, secret)] == [200, 410]
        assert new.sql("SELECT count(*) FROM memory_record")[0][0] >= records - 1
    finally:
        live.stop()
        new.stop()
    return figures, (
        f"{size:,.0f} MB with {records:,} records gave an archive of {backup['bytes'] / 1e6:,.0f} MB.\n"
        f"During the backup the server took {len(waits):,} writes, the slowest in {max(waits) * 1000:,.0f} ms,"
        f" and grew by {grown:.0f} MB."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--backups", help="Keep the archives there, and leave them for you to remove.")
    parser.add_argument("--against", type=Path, help="A checkout of another version, to time its backup too.")
    arguments = parser.parse_args()
    runs = []
    for megabytes in (0, arguments.megabytes):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(cycle(Path(folder), megabytes, arguments.backups, arguments.against))
    (empty, _), (full, summary) = runs
    more = {name: peak - empty[name][2] for name, (_, _, peak) in full.items()}
    print(f"{'':10}{'seconds':>10}{'CPU':>10}{'peak MB':>10}{'MB more':>10}")
    for name, (seconds, cpu, peak) in full.items():
        print(f"{name:10}{seconds:10.1f}{cpu:10.1f}{peak:10.0f}{more[name]:10.0f}")
    print(summary, f"Load average: {os.getloadavg()[0]:.1f}.", sep="\n")
    is_slow = arguments.against and full["backup"][1] > 2 * full["against"][1]
    sys.exit(bool(is_slow) or max(more["backup"], more["restore"]) >= BUDGET_MB)


if __name__ == "__main__":
    main()
