"""A store that hangs. Opening a FIFO that nobody writes to blocks in the kernel, as a dead mount does."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from appliance.storage.objects import bounded, deadline
from appliance.storage.objects.directory import DirectoryStore
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import read_many
from tests.harness import Appliance, eventually, ok, refusal

SECONDS = 0.2


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(bounded, "FOLDER_SECONDS", SECONDS)
    return open_store(str(tmp_path))


@pytest.fixture
def hang(monkeypatch):
    """Makes each fsync block until the returned event is set."""
    released = threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: released.wait())
    yield released
    released.set()


def download(store, name):
    with store.download(name) as file:
        return file.read()


@pytest.mark.parametrize(
    "read", [bounded.BoundedStore.read, download, lambda *both: list(read_many(both[0], both[1:]))]
)
def test_a_read_that_hangs_is_an_os_error_and_spoils_no_other(store, tmp_path, read):
    os.mkfifo(tmp_path / "stuck")
    (tmp_path / "sound").write_bytes(b"content")
    with pytest.raises(OSError, match=r"did not answer within 0\.2 s"):
        read(store, "stuck")
    assert store.read("sound") == download(store, "sound") == b"content"


def test_a_download_that_stalls_halfway_is_an_os_error(store, tmp_path, monkeypatch):
    monkeypatch.setattr(deadline, "FOLDER_BYTES_PER_SECOND", 1e9)
    os.mkfifo(tmp_path / "stuck")
    with os.fdopen(os.open(tmp_path / "stuck", os.O_RDWR), "wb", buffering=0) as writer:
        writer.write(b"the start")
        with pytest.raises(TimeoutError):
            download(store, "stuck")


def test_a_write_or_an_upload_that_hangs_is_an_os_error(store, hang):
    with pytest.raises(TimeoutError):
        store.write("small", b"content", replace=False)
    with pytest.raises(TimeoutError):
        store.upload("large", [b"one", b"two"])


def test_an_upload_may_wait_for_its_chunks_and_leaves_nothing_if_they_fail(store, tmp_path, hang):
    def chunks(error=None):
        for chunk in (b"one", b"two"):
            time.sleep(1.5 * SECONDS)
            yield chunk
        if error:
            raise error

    hang.set()
    with pytest.raises(KeyboardInterrupt):
        store.upload("failed", chunks(KeyboardInterrupt()))
    store.upload("slow", chunks())
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"slow": b"onetwo"}
    with pytest.raises(FileNotFoundError):
        store.upload("no folder/name", [b"one", b"two"])


def test_a_call_that_makes_progress_has_no_deadline(store, tmp_path, monkeypatch):
    monkeypatch.setattr(DirectoryStore, "read", lambda _self, name: time.sleep(SECONDS / 4) or name.encode())
    assert b"".join(content for _, content in read_many(store, list("abcdefgh"))) == b"abcdefgh"


def test_stuck_threads_do_not_pile_up_and_a_store_that_wakes_is_used_at_once(store, tmp_path, hang):
    before, until = threading.active_count(), time.monotonic() + 12 * SECONDS
    while time.monotonic() < until:
        with pytest.raises(TimeoutError):
            open_store(str(tmp_path)).write("name", b"", replace=True)
    assert threading.active_count() - before <= deadline.STUCK_CALLS_BEFORE_BACKOFF + 2
    hang.set()
    eventually(lambda: not list(tmp_path.glob(".partial-*")))
    time.sleep(SECONDS / 2)
    assert store.read("name") == b""


def test_an_authority_that_hangs_is_reported_by_everything_and_stops_no_exit(own):
    muse, archive = own.join(), own.backup()
    head = own.authority / "head.json"
    signed = head.read_bytes()
    os.mkfifo(own.folder / "fifo")
    (own.folder / "fifo").replace(head)

    restore = ["restore", archive, "--data", "restored", "--key", own.key, "--authority", own.authority]
    commands = [(["status", "--data", own.data], 0), (["doctor", "--data", own.data], 1), (restore, 4)]
    with ThreadPoolExecutor(3) as threads:
        running = [threads.submit(Appliance.run, own, *args, exits=code, timeout=60) for args, code in commands]
        assert refusal(muse.forget(muse.remember())) == (503, "authority_unavailable")
    for done in (command.result() for command in running):
        assert "did not answer within 10 s" in done.stdout + done.stderr
    eventually(lambda: ok(own.http.get("/healthz"))["status"] == "authority_unavailable")
    assert "did not answer within 10 s. Deletions wait for it." in own.log.read_text()

    own.process.terminate()
    assert own.process.wait(8) == 0
    head.unlink()
    head.write_bytes(signed)
    assert own.start().burn_log()[-1]["reason"] == "forgotten"
