"""How long large changes hold up another muse: python -m tests.benchmarks.large_changes

One muse has a chain of records, and a fifth as many guestbook entries and club posts. Each case starts from a copy of
that, while another muse writes and reads without pause.
"""

import os
import random
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import click

from appliance.client import exports
from appliance.memory.search.cache import SEGMENT_ROWS
from appliance.social.clubs import board
from appliance.social.homes import guestbook
from tests import filling
from tests.benchmarks.search_speed import invented, timed
from tests.harness import RECORDS, Appliance, eventually, note, ok
from tests.social.doings import found_club

MEMORY = "/v1/me/memory"


def importing(site):
    source, destination = site.heavy.muse, site.empty.muse
    manifest = exports.create_export(source)
    exports.pin_authority(destination, source)
    preview = exports.stage(
        destination, manifest, lambda part: exports.download(source, manifest, part), exports.quietly
    )
    request = {"manifest": manifest, "target_actor_id": site.empty.id}
    return lambda: exports.apply(
        destination, preview, lambda asked: source.call("POST", f"{MEMORY}/heads", request | {"challenge": asked})
    )


def move_root(site, path):
    ok(site.heavy.post(f"{MEMORY}/{path}", {"ids": [site.root["id"]]}))


def restoring(site):
    move_root(site, "trash")
    wait_for_slices(site.appliance)
    return lambda: move_root(site, "trash/restore")


# Each prepares, and returns the request to measure.
CASES = {
    "forget-everything": lambda site: lambda: ok(site.heavy.post(f"{MEMORY}/forget-everything", {"confirm": "heavy"})),
    "forget-chain": lambda site: lambda: ok(site.heavy.forget(site.root)),
    "trash-chain": lambda site: lambda: move_root(site, "trash"),
    "restore-chain": restoring,
    "correct-chain": lambda site: lambda: site.heavy.correct(site.root, "corrected"),
    "delete-account": lambda site: lambda: ok(site.heavy.master.delete("/api/me", {"confirm": "heavy"})),
    "import": importing,
}


def furnish(appliance, records):
    heavy, quiet, empty = (appliance.join(handle) for handle in ("heavy", "quiet", "empty"))
    club = found_club(heavy)
    appliance.stop()
    texts = [body["payload"]["text"] for body in islice(invented(random.Random(0))[0], records)]
    root = {"id": filling.chain(appliance, heavy, texts)[0], "revision": 1}
    filling.repeat(
        appliance,
        heavy,
        lambda tx, actor, text: guestbook.add_entry(tx, actor, "quiet", guestbook.NewGuestbookEntry(text=text)),
        texts[::5],
    )
    filling.repeat(
        appliance,
        heavy,
        lambda tx, actor, text: board.add_post(tx, actor, club, board.NewClubPost(text=text)),
        texts[::5],
    )
    appliance.start()
    stored = "SELECT count(records) FROM memory_segment"  # A server makes these once, after a restore or an import.
    eventually(lambda: appliance.sql(stored) == [((records + 1) // SEGMENT_ROWS,)], 600)
    appliance.saved().stop()
    return SimpleNamespace(appliance=appliance, heavy=heavy, quiet=quiet, empty=empty, root=root)


def fresh_sites(records, names, env):
    """For each name, a running server with its own copy of the same data. `env` applies once the data is there."""
    with tempfile.TemporaryDirectory() as folder:
        live, kept = Path(folder, "live"), Path(folder, "kept")
        live.mkdir()
        appliance = Appliance(live, "--hosted-memory").start()
        try:
            site = furnish(appliance, records)
            appliance.env |= env
            shutil.copytree(live, kept)
            for name in names:
                os.sync()  # Or the server's first checkpoint would have to write the whole copy to disk.
                appliance.start()
                yield site, name
                appliance.stop()
                shutil.rmtree(live)
                shutil.copytree(kept, live)
        finally:
            appliance.stop()


def wait_for_slices(appliance):
    eventually(lambda: time.sleep(0.1) or not appliance.sql("SELECT 1 FROM pending_slice LIMIT 1"), 600)


def measure(site, name):
    appliance = site.appliance
    request, done = CASES[name](site), Event()
    pair = [("POST", RECORDS, note()), ("GET", "/api/me", None)]
    requests = (one for _ in iter(lambda: done.wait(0.005), True) for one in pair)
    with ThreadPoolExecutor(1) as pool:
        waits, began = pool.submit(timed, appliance, site.quiet, requests), time.perf_counter()
        try:
            request()
            answered = time.perf_counter() - began
            wait_for_slices(appliance)
            finished = time.perf_counter() - began
            time.sleep(1)
        finally:
            done.set()
    print(
        f"{name:<18} answered in {answered:4.1f} s, finished in {finished:4.1f} s;"
        f" the slowest of another muse's {len(waits.result()):,} requests took {max(waits.result()):.0f} ms",
        flush=True,
    )


@click.command(help=__doc__)
@click.option("--records", type=click.IntRange(1), default=50_000, show_default=True)
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
def main(records, cases):
    with closing(fresh_sites(records, cases or CASES, {})) as sites:
        for site, name in sites:
            measure(site, name)


if __name__ == "__main__":
    main()
