"""What each kind of work costs at 1,000 muses with 100,000 records, and at ten times that.

    python -m tests.benchmarks.scale [--muses 1000 10000]

The instances take turns at each kind of request, so that a host whose speed drifts slows them alike.
Linux only, for the server's peak memory. Filling the larger instance takes minutes, and it needs 5 GB of disk.
"""

import argparse
import asyncio
import json
import random
import secrets
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from appliance.client.joining import EVERY_SCOPE
from appliance.client.transport import Credentials
from appliance.config.datadir import DataDir
from appliance.identity import actors
from appliance.memory.records import writing
from appliance.protocol.keys import SecretKey
from appliance.protocol.records import Content
from appliance.server.instance import opened_for_command
from appliance.storage.database import Database
from tests.benchmarks import load
from tests.benchmarks.processes import memory_mb
from tests.benchmarks.throughput import text_of_300_bytes
from tests.harness import RECORDS, Appliance, note

RECORDS_EACH = 100
SAMPLES = 1_000
ROUNDS = 20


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
    # The rules alone leave out the idempotency records that the same writes would have had.
    tx.run(
        "INSERT INTO idempotency_record SELECT ?, key_digest, creation, 'write_record',"
        " CAST(json_object('id', id, 'revision', 1) AS BLOB), ?, NULL FROM memory_record ORDER BY row DESC LIMIT ?",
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


class Instance(NamedTuple):
    appliance: Appliance
    members: list[Member]
    figures: dict[str, str]


def filled(folder, muses):
    appliance = Appliance(folder, "--hosted-memory").start()
    appliance.stop()
    members = asyncio.run(fill(DataDir(appliance.data), muses))
    return Instance(appliance, members, {"database": f"{appliance.database.stat().st_size / 1e6:,.0f} MB"})


def signed(url, member, method, target, body=None):
    content = json.dumps(body).encode() if body else b""
    key = None if method == "GET" else secrets.token_hex(16)
    return load.signed_request(member.credentials, url, method, target, content, key)


REQUESTS = {
    "write": lambda url, member: signed(url, member, "POST", RECORDS, note(text_of_300_bytes())),
    "read": lambda url, member: signed(url, member, "GET", f"{RECORDS}/{member.record_ids[0]}"),
    "search": lambda url, member: signed(
        url, member, "POST", "/v1/me/memory/search", {"query": text_of_300_bytes()[:40]}
    ),
    "forget": lambda url, member: signed(url, member, "DELETE", f"{RECORDS}/{member.record_ids.pop()}"),
    "home page": lambda url, member: load.raw_request("GET", f"/u/{member.handle}"),
}


def measure_requests(instances):
    """No muse makes the same kind of request twice, which would favour the smaller instance's caches."""
    chance = random.Random(1)
    count = min(SAMPLES, *(len(instance.members) for instance in instances))
    rounds = min(ROUNDS, count // 2)  # A round's percentiles need two requests.
    for name, request in REQUESTS.items():
        runs = [(instance, chance.sample(instance.members, count), []) for instance in instances]
        for turn in range(rounds):
            for (appliance, _, _), sample, results in runs:
                requests = [request(appliance.url, member) for member in sample[turn::rounds]]
                results.append(load.run(appliance.port, requests, connections=1))
        for instance, _, results in runs:
            instance.figures[name] = f"{load.medians(results).median_ms:.2f} ms"


def measure_upkeep(appliance):
    backup = timed(lambda: appliance.run("backup", timeout=None))
    drill = timed(lambda: appliance.run("restore-drill", timeout=None))
    peak = memory_mb(appliance.process.pid, "VmHWM")
    return {"backup": backup, "drill": drill, "server's peak memory": f"{peak:.0f} MB"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--muses", type=int, nargs="+", default=[1_000, 10_000])
    sizes = parser.parse_args().muses
    with ExitStack() as stack:
        instances = [filled(Path(stack.enter_context(tempfile.TemporaryDirectory())), muses) for muses in sizes]
        for appliance, _, figures in instances:
            figures["start-up"] = timed(appliance.start)
            stack.callback(appliance.stop)
        measure_requests(instances)
        for appliance, members, figures in instances:
            figures.update(measure_upkeep(appliance))
            print(f"{len(members):,} muses, {len(members) * RECORDS_EACH:,} records")
            print("".join(f"  {name:<22}{figure}\n" for name, figure in figures.items()), flush=True)


if __name__ == "__main__":
    main()
