"""Kills the server at random moments under mixed load, and checks after each start that every promise held.

python -m tests.faults.soak [--kills 1000] [--seed 1] [--executable dist/appliance]

At the end the first archive and the change log must give back every row, so no kill may have left a gap.
"""

import argparse
import json
import random
import secrets
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import msgspec

from appliance.client.transport import sign
from appliance.protocol.burns import BurnLine, walk
from tests.faults.disasters import Survivor
from tests.harness import FROM_SOURCE, RECORDS, citing, note, ok, refusal
from tests.recovery.change_logs import tables_of

MUSES = 6


class Refused(AssertionError):
    """The server answered a witness with an error."""


class Witness:
    """One muse that works until the server dies, and remembers what it was told."""

    PAUSE_SECONDS = 0

    def __init__(self, appliance, seed):
        self.appliance, self.muse, self.random = appliance, appliance.join(), random.Random(seed)
        self.records = {}  # by id, as last acknowledged
        self.forgotten, self.unchecked_forgets, self.receipts, self.entries = set(), [], [], set()
        self.answered, self.in_doubt, self.acknowledged = [], None, 0

    def plan(self):
        """The next request, and what to do with its answer."""
        text, roll = secrets.token_hex(6), self.random.random()
        record = self.records[self.random.choice(list(self.records))] if self.records else None
        if record is None or roll < 0.5:
            sources = citing(record) if record and roll < 0.1 and record["revision"] > 1 else []
            return "POST", RECORDS, note(text, sources=sources), self.written
        target = f"{RECORDS}/{record['id']}"
        if roll < 0.6 and not record["sources"]:
            return "PUT", target, note(text, expected_revision=record["revision"]), self.written
        if roll < 0.8 or len(self.records) > 300:
            return "DELETE", target, None, self.forgot
        if roll < 0.85:
            return "POST", f"/api/muses/{self.muse.handle}/guestbook", {"text": text}, self.signed_guestbook
        return "GET", target, None, lambda _: None

    def written(self, record):
        self.records[record["id"]] = record

    def forgot(self, answer):
        for record_id in answer["forgotten"]:
            del self.records[record_id]
        self.forgotten.update(answer["forgotten"])
        self.unchecked_forgets += answer["forgotten"]
        self.receipts.append(answer["receipt"])

    def signed_guestbook(self, entry):
        self.entries.add(entry["id"])

    def send(self, method, target, body, then, key):
        content = b"" if body is None else json.dumps(body).encode()
        headers = {} if method == "GET" else {"Idempotency-Key": key}
        headers |= sign(self.muse.credentials, self.appliance.url, method, target, content, headers)
        request = self.appliance.http.build_request(method, target, content=content, headers=headers)
        answer = self.appliance.http.send(request)
        if not answer.is_success:
            raise Refused(answer.text)
        then(answer.json())
        self.answered = [*self.answered[-4:], request]
        self.acknowledged += 1

    def work(self):
        while True:
            self.in_doubt = (*self.plan(), secrets.token_hex(8))
            try:
                self.send(*self.in_doubt)
            except httpx.TransportError:
                return
            time.sleep(self.PAUSE_SECONDS)

    def check(self):
        for request in self.answered:
            assert refusal(self.appliance.http.send(request)) == (401, "nonce_reused"), "A request was replayed."
        for record_id in self.unchecked_forgets:
            assert refusal(self.muse.read({"id": record_id})) == (410, "memory_forgotten"), "A forget was undone."
        self.unchecked_forgets.clear()
        self.send(*self.in_doubt)  # Whether or not it landed, the same key makes it happen exactly once.
        served = {record["id"]: record["payload"] for record in self.muse.muse.pages(RECORDS)}
        assert served == {id: record["payload"] for id, record in self.records.items()}, "A write was lost or doubled."
        for record in list(self.records.values())[-3:]:
            if not record["sources"]:
                assert self.muse.find(record["payload"]["text"])[:1] == [record["id"]], "A write is not indexed."

    def check_guestbook(self):
        assert {
            entry["id"] for entry in self.muse.muse.pages(f"/api/muses/{self.muse.handle}/guestbook")
        } == self.entries


def work_until(disaster, seconds, witnesses, threads):
    working = [threads.submit(witness.work) for witness in witnesses]
    time.sleep(seconds)
    disaster()
    for future in working:
        future.result()


def check_burn_log(appliance, witnesses, chain):
    """`chain` is the burn log as it was read, a piece after each start."""
    assert appliance.burn_log()[: len(chain)] == chain, "The burn log was rewritten."
    walk(msgspec.convert(chain, list[BurnLine]))
    for witness in witnesses:
        assert all(chain[receipt["seq"] - 1] == receipt for receipt in witness.receipts), "A receipt was lost."


def check_change_log(appliance):
    appliance.stop()
    assert len(list(appliance.backups.glob("*.age"))) == 1, "A kill made the change log start again."
    before = tables_of(appliance.database, but=["journal_entry"])  # A restore adds its claim there.
    assert tables_of(appliance.restored(appliance.backups)[0] / "musespace.db", but=["journal_entry"]) == before


def soak(appliance, kills, seed):
    """Returns how many requests and how many forgotten records were acknowledged."""
    chance, chain = random.Random(seed), []
    witnesses = [Witness(appliance, chance.random()) for _ in range(MUSES)]
    with ThreadPoolExecutor(MUSES) as threads:
        for _ in range(kills):
            work_until(appliance.kill, chance.uniform(0.05, 0.6), witnesses, threads)
            appliance.start()
            list(threads.map(Witness.check, witnesses))
            chain += witnesses[0].muse.muse.transport.pages("/api/burn-log", cursor=len(chain))
    check_burn_log(appliance, witnesses, chain)
    for witness in witnesses:
        witness.check_guestbook()
    assert ok(appliance.http.get("/healthz"))["status"] == "ok"
    assert appliance.json("restore-drill")["ok"]
    check_change_log(appliance)
    return sum(witness.acknowledged for witness in witnesses), sum(len(witness.forgotten) for witness in witnesses)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--executable", type=Path)
    options = parser.parse_args()
    program = [options.executable.resolve()] if options.executable else FROM_SOURCE
    with tempfile.TemporaryDirectory() as folder:
        appliance = Survivor(Path(folder), program=program).start()
        try:
            requests, forgotten = soak(appliance, options.kills, options.seed)
        finally:
            appliance.stop()
    print(f"{options.kills} kills, {requests:,} acknowledged requests, {forgotten:,} forgotten records: all held.")


if __name__ == "__main__":
    main()
