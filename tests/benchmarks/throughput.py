"""Durable signed memory writes and signed reads a second, beside PocketBase's authenticated creates and reads.

    python -m tests.benchmarks.throughput [--pocketbase PATH] [--executable dist/appliance]

Both get the same load generator, 32 connections and 300-byte records, and take turns round by round.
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
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from tests.benchmarks import load
from tests.harness import FROM_SOURCE, RECORDS, Appliance, eventually, free_port, note, ok

CLIENTS = 32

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

    def reads(self, written):
        records = [json.loads(body) for body in written]
        _random.shuffle(records)
        return [
            load.signed_request(*self.signers[record["provenance"]["actor_id"]], "GET", f"{RECORDS}/{record['id']}")
            for record in records
        ]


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
        ok(http.post("/api/collections", json=notes, headers={"Authorization": token("_superusers", admin)}))
        user = {"email": "user@example.com", "password": admin["password"], "passwordConfirm": admin["password"]}
        ok(http.post("/api/collections/users/records", json=user))
        self.headers = {"Authorization": token("users", admin | {"identity": user["email"]})}

    def writes(self, count):
        headers = self.headers | {"Content-Type": "application/json"}
        bodies = (json.dumps({"text": text_of_300_bytes()}).encode() for _ in range(count))
        return [load.raw_request("POST", self.NOTES, body, headers) for body in bodies]

    def reads(self, written):
        ids = ids_in(written)
        _random.shuffle(ids)
        return [load.raw_request("GET", f"{self.NOTES}/{id}", headers=self.headers) for id in ids]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pocketbase", type=Path, help="its executable; without it only MuseSpace is measured")
    parser.add_argument("--executable", type=Path, help="measure this build instead of the source")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--requests", type=int, default=10_000, help="of each kind, in each round")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        program = [options.executable.resolve()] if options.executable else FROM_SOURCE
        servers = [MuseSpace(Path(folder), program, stack)]
        servers += [PocketBase(Path(folder), options.pocketbase.resolve(), stack)] if options.pocketbase else []
        results = {(work, server): [] for work in ("writes", "reads") for server in servers}
        for _ in range(options.rounds):
            for server in servers:
                written = load.run(server.port, server.writes(options.requests), CLIENTS)
                results["writes", server].append(written)
                results["reads", server].append(load.run(server.port, server.reads(written.bodies), CLIENTS))
    for (work, server), rounds in results.items():
        median, rates = load.medians(rounds), sorted(result.per_second for result in rounds)
        print(
            f"{work:<7}{type(server).__name__:<11}{median.per_second:7,.0f} a second"
            f" ({rates[0]:,.0f} to {rates[-1]:,.0f})"
            f"   median {median.median_ms:5.1f} ms   p99 {median.p99_ms:5.1f} ms"
        )


if __name__ == "__main__":
    main()
