"""How long a handoff takes, and how long it holds up other muses: python -m tests.benchmarks.handoff"""

import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from threading import Event

import click

from appliance.client import handoff, joining
from tests.benchmarks.recall import write_all
from tests.benchmarks.search_speed import invented, timed
from tests.harness import Agent, Appliance


def longest_wait(appliance, done):
    return max(
        timed(appliance, appliance.join(), (("GET", "/api/me", None) for _ in iter(lambda: done.wait(0.02), True)))
    )


@click.command(help=__doc__)
@click.option("--records", type=click.IntRange(1), default=50_000, show_default=True)
def main(records):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        home, away = pair = [Appliance(Path(folder), "--hosted-memory", name=name) for name in ("home", "away")]
        for appliance in pair:
            stack.callback(appliance.start().stop)
        identity = Path(folder, "muse.json")
        muse = Agent(joining.join(identity, home.url, "traveller", memory=True))
        write_all(muse, list(islice(invented(random.Random(0))[0], records)))
        for name, source, destination in (("there", home, away), ("back", away, home)):
            done, start = Event(), time.perf_counter()
            with ThreadPoolExecutor(2) as pool:
                waits = [pool.submit(longest_wait, appliance, done) for appliance in (source, destination)]
                try:
                    moved = handoff.hand_off(identity, destination.url, approve=lambda _: None).records
                finally:
                    done.set()
            print(
                f"{moved:,} records {name} in {time.perf_counter() - start:.1f} s; another muse waited at most"
                f" {waits[0].result():.0f} ms at the source and {waits[1].result():.0f} ms at the destination",
                flush=True,
            )


if __name__ == "__main__":
    main()
