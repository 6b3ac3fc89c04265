"""What continuous backup costs, what the helper process gains, and how long a restore takes to replay the writes.

    python -m tests.benchmarks.variants [--rounds 10]

Three servers take turns under the load of the throughput benchmark: one as it ships, and two that each lack one part.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.benchmarks import load
from tests.benchmarks.processes import memory_mb
from tests.benchmarks.throughput import CLIENTS, MuseSpace
from tests.harness import Appliance

# Each is Python that runs before the server starts.
VARIANTS = {
    "as it ships": "",
    "no change log": "import os; os.environ['APPLIANCE_CONTINUOUS_SECONDS'] = '0'",
    "no helper process": "import appliance.api.helper_process as m; m.BUSY_BATCH_SIZE = 10**9",
}


def program(patch):
    return [sys.executable, "-c", f"{patch}\nfrom appliance.cli.main import main; main()"]


def replay(appliance):
    appliance.stop()
    log_mb = sum(path.stat().st_size for path in appliance.data.glob("backups/changes/*")) / 1e6
    restored, began = Appliance(appliance.folder, name="restored"), time.perf_counter()
    restored.json("restore", appliance.data / "backups", "--key", appliance.key, "--authority", appliance.authority)
    seconds, ((records,),) = time.perf_counter() - began, restored.sql("SELECT count(*) FROM memory_record")
    print(f"Restoring {records:,} writes from {log_mb:,.0f} MB of change log took {seconds:.1f} s.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--requests", type=int, default=10_000, help="of each kind, in each round")
    options = parser.parse_args()
    with ExitStack() as stack:
        servers = {
            name: MuseSpace(Path(stack.enter_context(tempfile.TemporaryDirectory())), program(patch), stack)
            for name, patch in VARIANTS.items()
        }
        rounds = {name: [] for name in servers}
        for _ in range(options.rounds):
            for name, server in servers.items():
                written = load.run(server.port, server.writes(options.requests), CLIENTS)
                read = load.run(server.port, server.reads(written.bodies), CLIENTS)
                rounds[name].append((written.per_second, read.per_second))
        shipped = rounds["as it ships"]
        for name, server in servers.items():
            writes, reads = map(statistics.median, zip(*rounds[name], strict=True))
            ratios = [
                statistics.median(ours[kind] / theirs[kind] for ours, theirs in zip(shipped, rounds[name], strict=True))
                for kind in (0, 1)
            ]
            print(
                f"{name:<21}writes {writes:6,.0f}   reads {reads:6,.0f}"
                f"   as it ships, against this: {ratios[0]:.2f} and {ratios[1]:.2f}"
                f"   peak {memory_mb(server.appliance.process.pid, 'VmHWM'):.0f} MB"
            )
        replay(servers["as it ships"].appliance)


if __name__ == "__main__":
    main()
