"""What each kind of work costs at 1,000 muses with 100,000 records, and at ten times that.

    python -m tests.benchmarks.scale [--muses 1000 10000]

Linux only, for the server's peak memory. Filling the larger instance takes minutes, and it needs 5 GB of disk.
"""

import argparse
import asyncio
import json
import random
import re
import secrets
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from appliance.client.joining import EVERY_SCOPE
from appliance.client.transport import Credentials
from appliance.identity import actors
from appliance.memory import writing
from appliance.protocol.keys import SecretKey
from appliance.protocol.records import Content
from appliance.server.instance import opened_for_command
from appliance.storage.database import Database
from appliance.storage.datadir import DataDir
from tests.benchmarks import load
from tests.benchmarks.throughput import text_of_300_bytes
from tests.harness import RECORDS, Appliance, note

RECORDS_EACH = 100
SAMPLES = 1_000


class Member(NamedTuple):
    handle: str
    credentials: Credentials
    record_ids: list[str]


def add_member(tx, handle):
    """Through the same rules as requests are, since a million requests would take much longer."""
    key = SecretKey.generate()
    muse_id, _ = actors.add_muse(tx, handle, handle, key.public)
    actor = actors.actor_of(tx, muse_id, actors.add_key(tx, muse_id, "console", key.public, list(EVERY_SCOPE)))
    ids = [
        writing.add_record(tx, actor, Content(**note(text_of_300_bytes())), secrets.token_hex(8)).id
        for _ in range(RECORDS_EACH)
    ]
    # The rules alone leave out the receipts that the same writes would have had.
    tx.run(
        "INSERT INTO receipt SELECT ?, receipt, creation, 'write_record', CAST(json_object('id', id, 'revision', 1) AS"
        " BLOB), ?, NULL FROM memory_record ORDER BY row DESC LIMIT ?",
        *(muse_id, tx.now_ms, RECORDS_EACH),
    )
    return Member(handle, Credentials(muse_id, actor.key_id, key), ids[:10])


async def fill(data, muses):
    async with opened_for_command(data) as services:
        return [await services[Database].write(add_member, f"muse{number}") for number in range(muses)]


def timed(work):
    began = time.perf_counter()
    work()
    return f"{time.perf_counter() - began:.1f} s"


def measure(folder, muses):
    appliance, chance = Appliance(folder, "--hosted-memory").start(), random.Random(1)
    appliance.stop()
    members = asyncio.run(fill(DataDir(appliance.data), muses))

    def signed(member, method, target, body=None):
        content = json.dumps(body).encode() if body else b""
        key = None if method == "GET" else secrets.token_hex(16)
        return load.signed_request(member.credentials, appliance.url, method, target, content, key)

    works = {
        "write": lambda member: signed(member, "POST", RECORDS, note(text_of_300_bytes())),
        "read": lambda member: signed(member, "GET", f"{RECORDS}/{member.record_ids[0]}"),
        "search": lambda member: signed(member, "POST", "/v1/me/memory/search", {"query": text_of_300_bytes()[:40]}),
        "forget": lambda member: signed(member, "DELETE", f"{RECORDS}/{member.record_ids.pop()}"),
        "home page": lambda member: load.raw_request("GET", f"/u/{member.handle}"),
    }
    figures = {"database": f"{appliance.database.stat().st_size / 1e6:,.0f} MB", "start-up": timed(appliance.start)}
    try:
        for name, request in works.items():
            requests = [request(member) for member in chance.sample(members, min(SAMPLES, muses))]
            figures[name] = f"{load.run(appliance.port, requests, connections=1).median_ms:.2f} ms"
        figures["backup"] = timed(lambda: appliance.run("backup", timeout=None))
        figures["drill"] = timed(lambda: appliance.run("restore-drill", timeout=None))
        peak_kib = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{appliance.process.pid}/status").read_text())[1]
        figures["server's peak memory"] = f"{int(peak_kib) * 1024 / 1e6:.0f} MB"
    finally:
        appliance.stop()
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--muses", type=int, nargs="+", default=[1_000, 10_000])
    for muses in parser.parse_args().muses:
        with tempfile.TemporaryDirectory() as folder:
            figures = measure(Path(folder), muses)
        print(f"{muses:,} muses, {muses * RECORDS_EACH:,} records")
        print("".join(f"  {name:<22}{figure}\n" for name, figure in figures.items()), flush=True)


if __name__ == "__main__":
    main()
