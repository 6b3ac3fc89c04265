"""Makes an operator's slips at random under mixed load, and checks after each that every promise held.

python -m tests.faults.slips [--rounds 200] [--seed 1]

No acknowledged write may be lost, except in the last seconds before a disk dies or a frozen server is replaced.
Nothing that was taken away may return. In every round `status` says whether a restore would succeed, and one is made.
"""

import argparse
import json
import random
import secrets
import shutil
import signal
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from unittest.mock import ANY, patch

import apsw
import httpx

from appliance.config.settings import Settings
from appliance.deletion import looks
from appliance.protocol.encoding import DAY_MS, HOUR_MS
from appliance.protocol.keys import Scope
from tests.clocks import Clock
from tests.faults.dead_disks import SLACK_SECONDS, LossWitness
from tests.faults.disasters import Survivor
from tests.faults.soak import Refused, check_burn_log
from tests.harness import RECORDS, Appliance, eventually, free_port, note, ok, refusal
from tests.in_process import run_in_process
from tests.messages.test_messages import ids, send

MUSES = 3
OLD_COPIES = 3


class SlipWitness(LossWitness):
    """Works until it is told to stop, or a request fails. It has at most that one request in doubt."""

    def work(self, stop):
        with suppress(httpx.TransportError, Refused):
            while not stop.wait(self.PAUSE_SECONDS):
                self.in_doubt = (*self.plan(), secrets.token_hex(8))
                self.send(*self.in_doubt)
                self.in_doubt = None

    def check_all_held(self):
        if self.in_doubt:
            self.send(*self.in_doubt)  # Whether or not it landed, the same key makes it happen exactly once.
        served = {record["id"]: record["payload"] for record in self.muse.muse.pages(RECORDS)}
        assert served == {id: record["payload"] for id, record in self.records.items()}, "A write was lost or doubled."
        self.check_guestbook()

    def check_nothing_returned(self):
        self.in_doubt = None
        for request in self.answered:
            assert self.appliance.http.send(request).status_code == 401, "A request was replayed."
        for record_id in self.random.sample(sorted(self.forgotten), min(5, len(self.forgotten))):
            assert refusal(self.muse.read({"id": record_id})) == (410, "memory_forgotten"), "A forget was undone."


class Soak:
    def __init__(self, appliance, seed):
        self.site, self.random, self.clock = appliance, random.Random(seed), Clock(appliance)
        appliance.start()
        self.witnesses = [SlipWitness(appliance, self.random.random()) for _ in range(MUSES)]
        self.bystander = appliance.join()
        self.unread = send(self.bystander, self.witnesses[0].muse)
        self.revoked, self.old_copies, self.chain = [], [], []
        self.slips, self.verdicts = Counter(), Counter()
        self.died_at = None  # Set by a slip that may cost the last seconds.
        self.threads = ThreadPoolExecutor(MUSES)

    def play(self, slip):
        self.slips[slip.__name__] += 1
        self.died_at = None
        holder = self.bystander.with_scopes(Scope.SOCIAL)
        ok(self.bystander.master.delete(f"/api/me/keys/{holder.credentials.key_id}"))
        self.revoked.append(holder)
        slip(self)
        eventually(lambda: self.site.http.get("/readyz").is_success, 60)
        for witness in self.witnesses:
            if self.died_at:
                witness.check_restore(self.died_at)
            else:
                witness.check_all_held()
            witness.check_nothing_returned()
        assert max(self.ages_of_lost, default=0) <= Settings().continuous_seconds + SLACK_SECONDS
        for holder in self.revoked[-OLD_COPIES * 3 :]:
            assert refusal(holder.get("/api/me")) == (401, "unknown_key"), "A revoked key works."
        assert ids(self.witnesses[0].muse) == [self.unread], "An unread message was burned."
        self.chain += self.bystander.muse.transport.pages("/api/burn-log", cursor=len(self.chain))
        self.site.saved()
        assert self.compare_verdict_with_restore(), "The backups do not restore."

    @property
    def ages_of_lost(self):
        return [age for witness in self.witnesses for age in witness.ages_of_lost]

    @contextmanager
    def under_load(self):
        stop = threading.Event()
        working = [self.threads.submit(witness.work, stop) for witness in self.witnesses]
        try:
            time.sleep(self.random.uniform(0.1, 1.2))
            yield
            time.sleep(self.random.uniform(0, 0.3))
        finally:
            stop.set()
        for future in working:
            future.result()

    def run(self, *args, exits=0):
        """A dead or frozen server cannot answer, so a restore's wait for its last changes would only take time."""
        with patch("appliance.recovery.restores.staging.LAST_CHANGES_SECONDS", 0):
            return run_in_process(self.site, *args, exits=exits)

    def restore(self, source, *flags, into, authority=None, exits=0):
        places = ("--key", self.site.key_copy, "--authority", authority or self.site.authority, "--data", into)
        return self.run("restore", source, *flags, *places, exits=exits)

    def compare_verdict_with_restore(self):
        """The restore is from copies of the places as they are, so that it displaces nobody."""
        status = json.loads(self.run("status", "--data", self.site.data, "--json", exits=ANY).stdout)
        with tempfile.TemporaryDirectory(dir=self.site.folder) as name:
            trial = Path(name)
            for place, copy in ((self.site.authority, "authority"), (self.site.backups, "backups")):
                while place.exists() and not (trial / copy).exists():
                    try:
                        shutil.copytree(place, trial / copy, ignore=shutil.ignore_patterns(".partial-*", ".server-*"))
                    except shutil.Error:  # The server has just merged or packed something.
                        shutil.rmtree(trial / copy)
            done = self.restore(trial / "backups", into=trial / "data", authority=trial / "authority", exits=ANY)
            is_restored = done.returncode == 0
            assert status["dead_disk"]["restorable"] is is_restored, (status, done.stderr)
            assert is_restored or status["dead_disk"]["survives"] != "yes"
            if is_restored:
                assert records_in(trial / "data") == records_in(self.site.data), "The restore lacks a write."
        self.verdicts[is_restored] += 1
        return is_restored

    def new_folder(self):
        return self.site.folder / f"copy-{secrets.token_hex(4)}"

    def copy(self):
        """A server is frozen meanwhile, as by a snapshot of its disk. A torn copy would only test SQLite."""
        running = self.site.process.poll() is None
        with self.frozen() if running else nullcontext():
            return shutil.copytree(self.site.data, self.new_folder())

    @contextmanager
    def frozen(self):
        process = self.site.process
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    def replace_data(self, new, *, has_new_id):
        shutil.rmtree(self.site.data, ignore_errors=True)
        new.rename(self.site.data)
        while has_new_id and self.old_copies:  # Files from before a claim are superseded, and are not brought back.
            shutil.rmtree(self.old_copies.pop())

    @contextmanager
    def unmounted(self, place):
        away = place.rename(place.with_name(f"{place.name}.unmounted"))
        if leaves_mount_point := self.random.random() < 0.5:
            place.mkdir()
        yield
        if leaves_mount_point:
            assert not [path for path in place.iterdir() if path.is_file()], "The disk beneath was written to."
            shutil.rmtree(place)
        away.rename(place)

    def any_place(self):
        return self.random.choice([self.site.authority, self.site.backups])


def records_in(data):
    with closing(apsw.Connection(str(data / "musespace.db"))) as connection:
        connection.set_busy_timeout(10_000)
        return sorted(connection.execute("SELECT id, revision FROM memory_record"))


def command_on_a_copy(soak):
    with soak.under_load():
        soak.old_copies.append(copy := soak.copy())
        soak.run("moderate", "delete-account", soak.witnesses[0].muse.handle, "--yes", "--data", copy, exits=5)
        soak.run("backup", "--data", copy, exits=5)
    while len(soak.old_copies) > OLD_COPIES:
        shutil.rmtree(soak.old_copies.pop(0))


def copy_served_beside_it(soak):
    with soak.under_load():
        copy = soak.copy()
        Appliance.run(soak.site, "serve", "--data", copy, "--listen", f"127.0.0.1:{free_port()}", exits=5)
    shutil.rmtree(copy)


def old_files_put_back(soak):
    with soak.under_load():
        old = soak.old_copies.pop(0) if soak.old_copies else soak.copy()
    with soak.under_load():
        if soak.random.random() < 0.5:
            soak.site.stop()
        else:
            soak.died_at = time.monotonic()
            soak.site.kill()
    soak.replace_data(old, has_new_id=False)
    if soak.died_at or soak.random.random() < 0.5:
        soak.site.start()
        return
    with soak.unmounted(soak.any_place()):
        soak.site.start()
        assert refusal(soak.site.http.get("/api/muses")) == (503, "memory_closed"), "Old files were served."


def move_by_copying(soak):
    with soak.under_load():
        soak.site.stop()
    original, soak.site.data = soak.site.data, soak.copy()
    soak.site.database, soak.site.key = soak.site.data / "musespace.db", soak.site.data / "keys" / "recovery.key"
    soak.site.start()
    soak.run("moderate", "delete-account", soak.bystander.handle, "--yes", "--data", original, exits=1)
    for left in (original, *soak.old_copies):
        shutil.rmtree(left)
    soak.old_copies.clear()


def trial_restore(soak):
    with soak.under_load():
        soak.restore(soak.site.backups, into=soak.new_folder(), exits=5)
        soak.restore(soak.site.backups, "--dry-run", into=soak.new_folder())


def restore_of_a_named_archive(soak):
    with soak.under_load():
        archive = json.loads(soak.run("backup", "--data", soak.site.data, "--json").stdout)["archive"]
    with soak.under_load():
        soak.site.stop()
    soak.restore(archive, into=(new := soak.new_folder()))
    soak.replace_data(new, has_new_id=True)
    soak.site.start()


def unmounted_place(soak):
    with soak.unmounted(soak.any_place()):
        with soak.under_load():
            if soak.random.random() < 0.3:
                soak.site.restart()
        assert not soak.compare_verdict_with_restore()


def freeze(soak):
    with soak.under_load(), soak.frozen():
        time.sleep(soak.random.uniform(0, 3))


def freeze_and_restore_elsewhere(soak):
    with soak.under_load(), soak.frozen():
        soak.died_at = time.monotonic()
        soak.restore(soak.site.backups, into=(new := soak.new_folder()), exits=5)
        soak.restore(soak.site.backups, "--take-over", into=new)
        time.sleep(max(0, soak.died_at + looks.ON_A_FOLDER.lasts - time.monotonic()))
    assert refusal(soak.witnesses[0].muse.post(RECORDS, note())) == (503, "instance_superseded")
    soak.site.stop()
    soak.replace_data(new, has_new_id=True)
    soak.site.start()


def clock_jump(soak):
    with soak.under_load():
        soak.clock.set(soak.random.choice([40 * DAY_MS, 3 * HOUR_MS, -3 * HOUR_MS]))
        if soak.random.random() < 0.5:
            soak.site.restart()
        time.sleep(1.2)  # Messages are swept every second.
    soak.clock.set(0)


def dead_disk(soak):
    with soak.under_load():
        soak.died_at = time.monotonic()
        soak.site.lose_the_disk()
    soak.restore(soak.site.backups, into=(new := soak.new_folder()))
    soak.replace_data(new, has_new_id=True)
    soak.site.start()


SLIPS = [
    command_on_a_copy,
    copy_served_beside_it,
    old_files_put_back,
    move_by_copying,
    trial_restore,
    restore_of_a_named_archive,
    unmounted_place,
    freeze,
    freeze_and_restore_elsewhere,
    clock_jump,
    dead_disk,
]


def make_slips(appliance, rounds, seed, on_round=lambda _number, _slip: None):
    """`appliance` is a Survivor that has not been started."""
    soak, order = Soak(appliance, seed), random.Random(seed)
    with soak.threads:
        for number in range(1, rounds + 1):
            on_round(number, slip := order.choice(SLIPS))
            soak.play(slip)
    check_burn_log(appliance, soak.witnesses, soak.chain)
    soak.run("restore-drill", "--data", appliance.data)
    return soak


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp())  # It is kept after a failure, with the server's log.
    appliance = Survivor(folder)
    try:
        soak = make_slips(
            appliance, options.rounds, options.seed, lambda number, slip: print(number, slip.__name__, flush=True)
        )
    except BaseException:
        print(f"The files are in {folder}.")
        raise
    finally:
        appliance.stop()
    shutil.rmtree(folder)
    print(
        f"{options.rounds} slips, {sum(witness.acknowledged for witness in soak.witnesses):,} acknowledged requests,"
        f" {sum(len(witness.forgotten) for witness in soak.witnesses):,} forgotten records: none came back."
        f" {len(soak.ages_of_lost):,} writes were lost, the oldest by {max(soak.ages_of_lost, default=0):.2f} s."
        f" The verdict matched {soak.verdicts[True]} restores that succeeded and {soak.verdicts[False]} that refused."
    )


if __name__ == "__main__":
    main()
