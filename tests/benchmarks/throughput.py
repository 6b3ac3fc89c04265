"""Durable signed memory writes and signed reads a second, beside PocketBase's authenticated creates and reads.

    python -m tests.benchmarks.throughput [--pocketbase PATH] [--executable dist/appliance] [--earlier PATH] [--batch]

Both get the same load generator, 32 connections and 300-byte records, and take turns round by round. MuseSpace runs
with continuous backup on, as it does by default. `--batch` measures records a second instead, at 100 to a request,
beside PocketBase's /api/batch.
"""

import argparse
import itertools
import json
import random
import re
import secrets
import string
import subprocess
import tempfile
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from tests.benchmarks import load
from tests.harness import FROM_SOURCE, RECORDS, Appliance, eventually, free_port, note, ok

CLIENTS = 32
BATCH = 100

_random = random.Random(1)
_WORDS = ["".join(_random.choices(string.ascii_lowercase, k=_random.randint(2, 8))) for _ in range(20_000)]
_ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))


def text_of_300_bytes():
    """Words as frequent as in natural language, so that indexing them costs what it would."""
    return " ".join(_random.choices(_WORDS, cum_weights=_ZIPF, k=110))[:300]


def ids_in(bodies):
    return [re.search(rb'"id":"(\w+)"', body)[1].decode() for body in bodies]


class MuseSpace:
    def __init__(self, folder, program, stack):
        self.appliance = Appliance(folder, "--hosted-memory", program=program).start()
        stack.callback(self.appliance.stop)
        self.port = self.appliance.port
        self.muses = [self.appliance.join() for _ in range(CLIENTS)]
        self.signers = {muse.id: (muse.credentials, self.appliance.url) for muse in self.muses}

    def writes(self, count):
        bodies = (json.dumps(note(text_of_300_bytes())).encode() for _ in range(count))
        return [
            load.signed_request(*self.signers[muse.id], "POST", RECORDS, body, secrets.token_hex(16))
            for body, muse in zip(bodies, itertools.cycle(self.muses))
        ]

    def batches(self, count):
        def body():
            items = [{"key": secrets.token_hex(16), "record": note(text_of_300_bytes())} for _ in range(BATCH)]
            return json.dumps({"items": items}).encode()

        return [
            load.signed_request(*self.signers[muse.id], "POST", "/v1/me/memory/batch", body(), secrets.token_hex(16))
            for muse in itertools.islice(itertools.cycle(self.muses), count)
        ]

    def stored(self):
        """How many records there are, once the backups' place has them all."""
        return self.appliance.saved().sql("SELECT count(*) FROM memory_record")[0][0]

    def reads(self, written):
        records = [json.loads(body) for body in written]
        _random.shuffle(records)
        return [
            load.signed_request(*self.signers[record["provenance"]["actor_id"]], "GET", f"{RECORDS}/{record['id']}")
            for record in records
        ]


class Earlier(MuseSpace):
    """The executable of an earlier release."""


class PocketBase:
    """As it comes: synchronous=NORMAL, a bearer token, and no index on the text."""

    NOTES = "/api/collections/notes/records"

    def __init__(self, folder, program, stack):
        self.port, admin = free_port(), {"identity": "admin@example.com", "password": secrets.token_hex(8)}
        data = ["--dir", folder / "pb_data", "--automigrate=false"]
        subprocess.run([program, "superuser", "upsert", *admin.values(), *data], check=True, capture_output=True)
        serve = [program, "serve", "--http", f"127.0.0.1:{self.port}", *data]
        stack.callback(stack.enter_context(subprocess.Popen(serve, stdout=subprocess.DEVNULL)).terminate)
        http = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{self.port}", trust_env=False))

        def is_up():
            with suppress(httpx.TransportError):
                return http.get("/api/health").is_success

        def token(collection, credentials):
            return ok(http.post(f"/api/collections/{collection}/auth-with-password", json=credentials))["token"]

        eventually(is_up)
        signed_in = '@request.auth.id != ""'
        notes = {
            "name": "notes",
            "fields": [{"name": "text", "type": "text"}],
            "createRule": signed_in,
            "viewRule": signed_in,
        }
        self.http, self.as_admin = http, {"Authorization": token("_superusers", admin)}
        ok(http.post("/api/collections", json=notes, headers=self.as_admin))
        batch = {"enabled": True, "maxRequests": BATCH, "timeout": 60}
        ok(http.patch("/api/settings", json={"batch": batch}, headers=self.as_admin))
        user = {"email": "user@example.com", "password": admin["password"], "passwordConfirm": admin["password"]}
        ok(http.post("/api/collections/users/records", json=user))
        self.headers = {"Authorization": token("users", admin | {"identity": user["email"]})}

    def writes(self, count):
        headers = self.headers | {"Content-Type": "application/json"}
        bodies = (json.dumps({"text": text_of_300_bytes()}).encode() for _ in range(count))
        return [load.raw_request("POST", self.NOTES, body, headers) for body in bodies]

    def batches(self, count):
        def body():
            creates = [
                {"method": "POST", "url": self.NOTES, "body": {"text": text_of_300_bytes()}} for _ in range(BATCH)
            ]
            return json.dumps({"requests": creates}).encode()

        headers = self.headers | {"Content-Type": "application/json"}
        return [load.raw_request("POST", "/api/batch", body(), headers) for _ in range(count)]

    def stored(self):
        return ok(self.http.get(self.NOTES, params={"perPage": 1}, headers=self.as_admin))["totalItems"]

    def reads(self, written):
        ids = ids_in(written)
        _random.shuffle(ids)
        return [load.raw_request("GET", f"{self.NOTES}/{id}", headers=self.headers) for id in ids]


def single_round(server, options):
    written = load.run(server.port, server.writes(options.requests), options.connections)
    return {"writes": written, "reads": load.run(server.port, server.reads(written.bodies), options.connections)}


def batch_round(server, options):
    count, before = options.requests // BATCH, server.stored()
    result = load.run(server.port, server.batches(count), options.connections)
    if (added := server.stored() - before) != count * BATCH:
        raise RuntimeError(f"{type(server).__name__} stored {added} of {count * BATCH} records.")
    return {"records": result._replace(per_second=result.per_second * BATCH)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pocketbase", type=Path, help="its executable; without it only MuseSpace is measured")
    parser.add_argument("--executable", type=Path, help="measure this build instead of the source")
    parser.add_argument("--earlier", type=Path, help="another build to measure beside it, without --batch")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--requests", type=int, default=10_000, help="of each kind in a round; with --batch, records")
    parser.add_argument("--batch", action="store_true", help=f"write {BATCH} records to a request")
    parser.add_argument("--connections", type=int, default=CLIENTS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        program = [options.executable.resolve()] if options.executable else FROM_SOURCE
        servers = [MuseSpace(Path(folder), program, stack)]
        if options.earlier:
            Path(folder, "earlier").mkdir()
            servers.append(Earlier(Path(folder, "earlier"), [options.earlier.resolve()], stack))
        servers += [PocketBase(Path(folder), options.pocketbase.resolve(), stack)] if options.pocketbase else []
        results = defaultdict(list)
        for _ in range(options.rounds):
            for server in servers:
                for work, result in (batch_round if options.batch else single_round)(server, options).items():
                    results[work, server].append(result)
    for (work, server), rounds in sorted(results.items(), key=lambda item: item[0][0], reverse=True):
        median, rates = load.medians(rounds), sorted(result.per_second for result in rounds)
        print(
            f"{work:<8}{type(server).__name__:<11}{median.per_second:7,.0f} a second"
            f" ({rates[0]:,.0f} to {rates[-1]:,.0f})"
            f"   median {median.median_ms:5.1f} ms   p99 {median.p99_ms:5.1f} ms"
        )


if __name__ == "__main__":
    main()
