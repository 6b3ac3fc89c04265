"""The files, CPU time and peak memory that a journal of 200,000 single deletions costs, before and after packing.

    python -m tests.benchmarks.old_journal [--entries 200000] [--before PROGRAM] [--only-starts]

The only archive is older than every deletion, so the drill and the restore apply them all. PROGRAM is another build,
such as release 0.1.0. It then creates the instance, and drills it before anything is packed.
Exits 1 if a start, the drill or the restore needs 200 MB, or the drill over a tenth of that build's CPU time.
Linux only, and it needs 4 kB of disk for each entry.
"""

import argparse
import os
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from appliance.deletion import entries
from appliance.deletion.authority import Authority
from appliance.deletion.entries import Entry
from appliance.deletion.formats import chained
from appliance.deletion.layout import RANGE_LINES
from appliance.memory.forgetting.purging import ForgetMarkers
from appliance.protocol.encoding import new_id, now_ms
from appliance.services import Services
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.directory import DirectoryStore
from appliance.storage.sql import Transaction, connect
from tests.benchmarks.processes import family, memory_mb
from tests.harness import FROM_SOURCE, Appliance, eventually

BUDGET_MB = 200
BUDGET_SHARE = 0.1


class Cost(NamedTuple):
    cpu_seconds: float
    peak_mb: float


def plant_forgets(site, muse_id, count):
    """Leaves in a stopped instance what that many forgets of one record each would: a row and a segment for each."""
    with closing(connect(site.database)) as connection, connection:
        tx = Transaction(connection, Services())
        authority = Authority(DirectoryStore(site.authority), RecoveryKey.load(site.key), entries.journal_id(tx))
        last = entries.last_line(tx)
        for _ in range(count):
            markers = msgspec.json.encode(ForgetMarkers(muse_id, [os.urandom(16)], [os.urandom(16)], new_id("fgt")))
            entry = Entry(new_id("del"), now_ms(), "memory", "forgotten", os.urandom(16).hex(), msgspec.Raw(markers))
            segment = chained(last, [entry])
            name, sealed = authority.sealer.segment(segment)
            (site.authority / name).write_bytes(sealed)
            last = segment[0].line
            entries.enqueue(tx, entry)
            entries.mark_shipped(tx, entry.id, last)
        authority.write_head(last)


def is_packed(site):
    return len(os.listdir(site.authority)) - len(list(site.authority.glob("*.pack"))) <= RANGE_LINES + 2  # noqa: PTH208


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost_of_start(site, until=lambda _site: True):
    before = children_cpu_seconds()
    site.start()
    try:
        eventually(lambda: site.http.get("/healthz").json()["status"] == "ok", 600)
        eventually(lambda: until(site) or time.sleep(1), 1800)
        peak = memory_mb(site.process.pid, "VmHWM")
    finally:
        site.stop()
    return Cost(children_cpu_seconds() - before, peak)


def cost_of_command(site, *args):
    before, peak, command = children_cpu_seconds(), 0, [*site.program, *map(str, args)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=site.env, cwd=site.folder) as process:
        while process.poll() is None:
            with suppress(OSError):
                peak = max(peak, *(memory_mb(pid, "VmHWM") for pid in family(process.pid)))
            time.sleep(0.02)
        assert process.returncode == 0, process.stdout.read()
    return Cost(children_cpu_seconds() - before, peak)


def show_files(when, site):
    stats = [path.stat() for path in site.authority.iterdir()]
    size, on_disk = sum(stat.st_size for stat in stats), sum(stat.st_blocks * 512 for stat in stats)
    print(f"{when}: {len(stats):,} files, {size / 1e6:,.0f} MB, {on_disk / 1e6:,.0f} MB on disk", flush=True)


def shown(what, cost):
    print(f"{what}: {cost.cpu_seconds:.1f} s of CPU, {cost.peak_mb:.0f} MB", flush=True)
    return cost


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--entries", type=int, default=200_000)
    parser.add_argument("--before", type=shlex.split, metavar="PROGRAM", help="a command, with absolute paths")
    parser.add_argument("--only-starts", action="store_true", help="leave out this build's drill and restore")
    parser.add_argument("--port", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        site = Appliance(Path(folder), "--hosted-memory", program=options.before or FROM_SOURCE, port=options.port)
        try:
            muse = site.start().join()
            muse.remember()
        finally:
            site.stop()
        archive = site.backup()
        plant_forgets(site, muse.id, options.entries)
        show_files("Unpacked", site)
        drill, slower = ["restore-drill", archive, "--data", site.data], False
        before = options.before and shown("The other build's drill", cost_of_command(site, *drill))

        site.program = FROM_SOURCE
        costs = [shown("The first start, and packing", cost_of_start(site, until=is_packed))]
        show_files("Packed", site)
        costs += [shown(what, cost_of_start(site)) for what in ("The next start", "A later start")]
        if not options.only_starts:
            alone = "--archive-only"  # The forgets were planted in the journal, and no change log has them.
            costs.append(shown("The drill", cost_of_command(site, *drill, alone)))
            slower = before and costs[-1].cpu_seconds > before.cpu_seconds * BUDGET_SHARE
            restore = ["restore", archive, "--data", "restored", "--key", site.key, "--authority", site.authority]
            costs.append(shown("A restore", cost_of_command(site, *restore, alone)))
    return bool(slower) or max(cost.peak_mb for cost in costs) >= BUDGET_MB


if __name__ == "__main__":
    sys.exit(main())
