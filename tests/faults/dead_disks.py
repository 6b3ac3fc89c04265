"""Kills the server under mixed load, deletes its data directory, restores it, and checks what came back.

python -m tests.faults.dead_disks [--rounds 200] [--seed 1]

Exits 1 if a lost write was older than `continuous_seconds` + 2 s.
"""

import argparse
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from appliance.config.settings import Settings
from tests.faults.disasters import Survivor
from tests.faults.soak import MUSES, Witness, check_burn_log, work_until
from tests.harness import RECORDS, refusal

SLACK_SECONDS = 2


class LossWitness(Witness):
    """Also remembers when each write was acknowledged, to tell the age of those that a restore lacks."""

    PAUSE_SECONDS = 0.04

    def __init__(self, appliance, seed):
        super().__init__(appliance, seed)
        self.acknowledged_at = {}  # by (record id, revision), or by a guestbook entry's id
        self.ages_of_lost = []

    def written(self, record):
        super().written(record)
        self.acknowledged_at[record["id"], record["revision"]] = time.monotonic()

    def signed_guestbook(self, entry):
        super().signed_guestbook(entry)
        self.acknowledged_at[entry["id"]] = time.monotonic()

    def check_restore(self, died_at):
        served = {record["id"]: record for record in self.muse.muse.pages(RECORDS)}
        entries = {entry["id"] for entry in self.muse.muse.pages(f"/api/muses/{self.muse.handle}/guestbook")}
        assert not self.forgotten & served.keys(), "A forget was undone."
        lost = list(self.entries - entries)
        for record_id, record in self.records.items():
            lost += self._lost_revisions(record, served.get(record_id))
        self.ages_of_lost += [died_at - self.acknowledged_at.get(write, 0) for write in lost]
        self.records, self.entries = served, entries
        # These reached the change log unacknowledged, or a restore withheld their text.
        self.acknowledged_at |= {write: died_at for write in self._writes() if write not in self.acknowledged_at}
        for record_id in [record_id for record_id, record in served.items() if record.get("withheld")]:
            if record_id in self.records:
                self.send("DELETE", f"{RECORDS}/{record_id}", None, self.forgot, record_id)

    def _writes(self):
        return [*self.entries, *((record["id"], record["revision"]) for record in self.records.values())]

    def _lost_revisions(self, acknowledged, served):
        if served is None:
            was_forgotten = refusal(self.muse.read(acknowledged))[0] == 410  # by the request that was under way
            return [] if was_forgotten else [(acknowledged["id"], 1)]
        if served["revision"] < acknowledged["revision"]:
            assert served["state"] == "invalidated", "Text that a correction replaced is back."
            assert served["id"] not in self.muse.find(served["payload"]["text"]), "Replaced text is found again."
            return [(served["id"], served["revision"] + 1)]
        assert served["revision"] > acknowledged["revision"] or served["payload"] == acknowledged["payload"]
        return []


def lose_disks(appliance, rounds, seed, longest_seconds=4):
    chance, chain, died_at = random.Random(seed), [], []
    witnesses = [LossWitness(appliance, chance.random()) for _ in range(MUSES)]
    appliance.saved()

    def die():
        died_at.append(time.monotonic())
        appliance.lose_the_disk()

    with ThreadPoolExecutor(MUSES) as threads:
        for _ in range(rounds):
            work_until(die, chance.uniform(0.1, longest_seconds), witnesses, threads)
            appliance.restore(appliance.backups)
            list(threads.map(LossWitness.check_restore, witnesses, [died_at[-1]] * MUSES))
            chain += witnesses[0].muse.muse.transport.pages("/api/burn-log", cursor=len(chain))
    check_burn_log(appliance, witnesses, chain)
    assert appliance.json("restore-drill")["ok"]
    return witnesses


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        appliance = Survivor(Path(folder)).start()
        try:
            witnesses = lose_disks(appliance, options.rounds, options.seed)
        finally:
            appliance.stop()
    ages = [age for witness in witnesses for age in witness.ages_of_lost]
    print(
        f"{options.rounds} dead disks, {sum(witness.acknowledged for witness in witnesses):,} acknowledged requests,"
        f" {sum(len(witness.forgotten) for witness in witnesses):,} forgotten records: none came back."
        f" {len(ages):,} writes were lost, the oldest by {max(ages, default=0):.2f} s."
    )
    return max(ages, default=0) > Settings().continuous_seconds + SLACK_SECONDS


if __name__ == "__main__":
    sys.exit(main())
