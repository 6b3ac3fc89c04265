"""The executable's size, its time to a first answer, and its memory when idle. Exits 1 if one is over its budget.

python -m tests.benchmarks.footprint dist/appliance
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.processes import memory_mb
from tests.harness import Appliance

BUDGET = {"size, MB": 45, "first answer, s": 1.5, "resident when idle, MB": 90}


def family(pid):
    """The bootloader and its child."""
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def resident_mb(pid):
    return memory_mb(pid, "VmRSS")


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def first_run(executable):
    with tempfile.TemporaryDirectory() as folder:
        site = Appliance(Path(folder), "--hosted-memory", program=[str(executable)])
        site.env = {}
        began = time.perf_counter()
        try:
            site.start()
            seconds, processes = time.perf_counter() - began, family(site.process.pid)
            cpu = sum(map(cpu_seconds, processes))
            time.sleep(2)
            idle = sum(map(resident_mb, processes))
            muse = site.join()
            muse.remember("green tea"), muse.find("tea"), site.http.get("/"), site.http.get(f"/u/{muse.handle}")
            return {
                "size, MB": executable.stat().st_size / 1e6,
                "first answer, s": seconds,
                "CPU until then, s": cpu,
                "resident when idle, MB": idle,
                "resident after a visit, MB": sum(map(resident_mb, processes)),
            }
        finally:
            site.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("executable", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    runs = [first_run(arguments.executable.resolve()) for _ in range(arguments.runs)]
    medians = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    for name, median in medians.items():
        print(f"{name:28}{median:8.2f}" + (f"   at most {BUDGET[name]}" if name in BUDGET else ""))
    print(f"Medians of {len(runs)} first runs, at a load average of {os.getloadavg()[0]:.1f}.")
    sys.exit(any(medians[name] > most for name, most in BUDGET.items()))


if __name__ == "__main__":
    main()
