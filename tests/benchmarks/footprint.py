"""The executable's size, how soon it starts, and its memory when idle. Exits 1 if a figure is over its budget.

    python -m tests.benchmarks.footprint dist/appliance [--earlier PATH]

The two executables take turns. Each is run once beforehand, so only "first run ever" includes unpacking into the cache.
"""

import argparse
import os
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.processes import cpu_seconds, family, memory_mb
from tests.harness import Appliance

BUDGET = {"size, MB": 80, "first answer, s": 1.5, "resident when idle, MB": 90}
SHARE_OF_0_1_0 = {"muse recall, s": 0.5, "first answer, s": 0.7, "first answer after a restart, s": 0.7}


def seconds_for(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def cpu_of_commands():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def resident_mb(site):
    return sum(memory_mb(pid, "VmRSS") for pid in family(site.process.pid))


def measure(executable):
    with tempfile.TemporaryDirectory() as folder:
        site = Appliance(Path(folder), "--hosted-memory", program=[str(executable)])
        site.env = {"HOME": folder}
        figures = {"size, MB": executable.stat().st_size / 1e6, "first run ever, s": seconds_for(site.run, "--version")}
        try:
            figures["first answer, s"] = seconds_for(site.start)
            figures["CPU until then, s"] = sum(map(cpu_seconds, family(site.process.pid)))
            time.sleep(2)
            figures["resident when idle, MB"] = resident_mb(site)
            site.run("muse", "join", site.url, "--handle", "ada", "--memory")
            site.run("muse", "remember", "green tea")
            cpu_before = cpu_of_commands()
            figures["muse recall, s"] = seconds_for(site.run, "muse", "recall", "tea")
            figures["its CPU, s"] = cpu_of_commands() - cpu_before
            site.http.get("/").raise_for_status(), site.http.get("/u/ada").raise_for_status()
            figures["resident after a visit, MB"] = resident_mb(site)
            site.stop()
            figures["first answer after a restart, s"] = seconds_for(site.start)
            return figures
        finally:
            site.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("executable", type=Path)
    parser.add_argument("--earlier", type=Path, help="the executable of 0.1.0, to compare with")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    executables = [path.resolve() for path in (arguments.executable, arguments.earlier) if path]
    rounds = [list(map(measure, executables)) for _ in range(arguments.runs)]
    over_budget = False
    print(f"{'':32}{'this':>8}" + (f"{'earlier':>8}{'ratio':>8}" if arguments.earlier else ""))
    for name in rounds[0][0]:
        row = [statistics.median(run[name] for run in runs) for runs in zip(*rounds, strict=True)]
        limits = [(row[0], BUDGET[name], "")] if name in BUDGET else []
        if arguments.earlier:
            row.append(row[0] / row[1])
            limits += [(row[2], SHARE_OF_0_1_0[name], " times")] if name in SHARE_OF_0_1_0 else []
        over_budget |= any(value > limit for value, limit, _ in limits)
        cells = [f"{value:8.2f}" for value in row] + [f"   at most {limit}{unit}" for _, limit, unit in limits]
        print(f"{name:32}{''.join(cells)}")
    print(f"Medians of {len(rounds)} runs, at a load average of {os.getloadavg()[0]:.1f}.")
    sys.exit(over_budget)


if __name__ == "__main__":
    main()
