"""The real app and the real commands inside the test's process, for tests that start and stop instances many times."""

import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

from appliance import files
from appliance.client.transport import Transport
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.protocol.encoding import DAY_MS, now_ms
from appliance.recovery.archives import archive_store
from appliance.server import startup
from appliance.server.runtime import serving_on_loopback
from appliance.storage.keyring import RecoveryKey
from tests.harness import Appliance, eventually, ok, unavailable
from tests.in_process import run_in_process

pytest_plugins = ["tests.recovery.providers"]


class Instance(Appliance):
    """It has no sweeps or workers, and no change log unless asked. Each start is on a new port, with its muses."""

    def __init__(self, folder, name="musespace", env=None, *, change_log=False, **flags):
        super().__init__(folder, name=name, env=env)
        self.settings = {"hosted_memory": True, **{name: str(value) for name, value in flags.items()}}
        self.authority = flags.get("authority", self.authority)
        self.muses, self.others, self.change_log = [], [], change_log
        self._running = ExitStack()

    def start(self):
        data = DataDir(self.data)
        with patch.dict(os.environ, self.env, clear=True):
            if not data.database.exists():
                flags = settings_file.from_flags(self.settings)
                files.make_folder(data.path)
                startup.create(data, settings_file.load(data, flags), flags)
            self._running.enter_context(data.locked())
            self.url = self.http.base_url = self._running.enter_context(
                serving_on_loopback(data, settings_file.load(data), ships_changes=self.change_log)
            )
        for agent in self.muses:
            self.adopt(agent)
        return self

    def stop(self):
        self._running.close()

    def close(self):
        for other in self.others:
            other.close()
        self.stop()

    def adopt(self, agent):
        agent.muse.transport.close()
        agent.muse.transport, agent.muse.membership.audience = Transport(self.url), self.url
        return agent

    def join(self, *args, **options):
        self.muses.append(super().join(*args, **options))
        return self.muses[-1]

    def run(self, *args, exits=0, env=None):
        return run_in_process(self, *args, exits=exits, env=env)

    def beside(self, name):
        """Another data directory for the same muses and authority."""
        other = Instance(self.folder, name, self.env, change_log=self.change_log)
        other.authority, other.muses = self.authority, self.muses
        self.others.append(other)
        return other

    def restored(self, archive, *flags, name="restored"):
        new = self.beside(name)
        new.outcome = new.json(
            "restore", archive, "--key", self.key, "--authority", self.authority, "--take-over", *flags
        )
        return new

    @contextmanager
    def rolled_back(self):
        """After the block, the stopped instance has the files that it had before it."""
        self.stop()
        old = shutil.copytree(self.data, self.folder / "old-files")
        yield self.start()
        self.stop()
        shutil.rmtree(self.data)
        old.rename(self.data)

    def health(self):
        return self.http.get("/healthz").json()["status"]

    def becomes(self, health):
        eventually(lambda: self.health() == health)


@pytest.fixture
def new_instance(tmp_path, monkeypatch):
    monkeypatch.setattr("appliance.deletion.journal.POLL_SECONDS", 0.05)
    made = []

    def make(*args, **options):
        made.append(Instance(tmp_path, *args, **options))
        return made[-1]

    yield make
    for instance in made:
        instance.close()


@pytest.fixture
def live(new_instance):
    return new_instance().start()


@pytest.fixture
def logged(new_instance, monkeypatch):
    """A running instance whose change log ships every few milliseconds."""
    monkeypatch.setattr("appliance.recovery.change_log.shipping.RETRY_SECONDS", [0.02])
    monkeypatch.setattr("appliance.recovery.change_log.branch.ARCHIVE_RETRY_SECONDS", [0.02])
    return new_instance(change_log=True, continuous_seconds=0.05).start()


@pytest.fixture
def clock(monkeypatch):
    """Sets how far the wall clock is ahead, in milliseconds."""
    real = time.time_ns
    return lambda ahead_ms: monkeypatch.setattr(time, "time_ns", lambda: real() + ahead_ms * 1_000_000)


@pytest.fixture
def impatient(monkeypatch):
    """A restore that hardly waits for the last pieces of the change log."""
    monkeypatch.setattr("appliance.recovery.restores.staging.LAST_CHANGES_SECONDS", 0.1)


@pytest.fixture
def other_disk(tmp_path, monkeypatch):
    """A tmpfs, which passes for a disk in this process."""
    monkeypatch.setattr("appliance.storage.objects.disks.RAM_FILE_SYSTEMS", ())
    shared_memory = Path("/dev/shm")
    if not shared_memory.is_dir() or shared_memory.stat().st_dev == tmp_path.stat().st_dev:
        unavailable("there is no second file system")
    with tempfile.TemporaryDirectory(dir=shared_memory) as folder:
        yield Path(folder)


def contents(folder):
    """Every file under it, to compare before and after."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def sentence(done):
    """All that a command which failed has printed on standard error."""
    (line,) = done.stderr.splitlines()
    assert line.startswith("Error: "), line
    return line


def flip_a_bit(path, at=-20):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


def _segments(authority):
    return sorted(authority.glob("*.segment"))


def _replace_with_foreign(authority):
    shutil.rmtree(authority)
    Instance(authority.parent, "stranger", authority=authority).start().stop()


def _empty(authority):
    for path in authority.iterdir():
        path.unlink()


def _lower_head(authority):
    head = authority / "head.json"
    head.write_text(head.read_text().replace('"seq":', '"seq":-'))


def _swap_segments(authority):
    one, other = _segments(authority)[:2]
    first, second = one.read_bytes(), other.read_bytes()
    one.write_bytes(second)
    other.write_bytes(first)


# What can befall an authority of three or more segments, and what the refusal then says.
DAMAGE = {
    "missing": (shutil.rmtree, "is missing"),
    "empty": (_empty, "is empty"),
    "altered": (lambda authority: flip_a_bit(_segments(authority)[0]), "has been altered"),
    "reordered": (_swap_segments, "has been altered"),
    "altered head": (_lower_head, "has been altered"),
    "truncated": (lambda authority: _segments(authority)[-1].unlink(), "is truncated"),
    "holed": (lambda authority: _segments(authority)[1].unlink(), "is truncated"),
    "headless": (lambda authority: (authority / "head.json").unlink(), "has lost its signed head"),
    "foreign": (_replace_with_foreign, "another instance's journal"),
}


def assert_two_copies_make_one_chain(live):
    """Should a copy ever be admitted beside its original, create-only segments still keep the journal whole."""
    muses = [live.join(), live.join()]
    records = [[muse.remember() for _ in range(12)] for muse in muses]
    live.stop()
    twin = live.beside("twin")
    shutil.copytree(live.data, twin.data)
    live.start()
    twin.muses = muses[1:]
    with patch("appliance.server.admission.Admission.admit_server"):
        twin.start()
    with ThreadPoolExecutor(2) as threads:
        work = threads.map(lambda muse, own: [ok(muse.forget(one))["receipt"] for one in own], muses, records)
        receipts = sorted((receipt for some in work for receipt in some), key=lambda line: line["seq"])
    assert [line["seq"] for line in receipts] == list(range(2, 26))
    eventually(lambda: live.burn_log()[1:] == twin.burn_log()[1:] == receipts)
    assert live.sql("SELECT count(*) FROM memory_record") == twin.sql("SELECT count(*) FROM memory_record") == [(0,)]


def aged(instance, archive, *, days):
    """A copy of the archive, named as if it had been made that long ago."""
    name = archive_store.name_for(RecoveryKey.load(instance.key), now_ms() - days * DAY_MS)
    return Path(shutil.copy(archive, Path(archive).with_name(name)))
