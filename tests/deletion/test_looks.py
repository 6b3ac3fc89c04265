"""A signed request is answered only shortly after a look at the claim, and an idle server seldom looks."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from appliance.deletion import journal, looks
from appliance.deletion.authority import Authority
from appliance.deletion.looks import Lease
from appliance.protocol.burns import START
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.places import open_store
from tests.clocks import Clock
from tests.harness import RECORDS, eventually, note, ok, refusal


def claim_elsewhere(appliance):
    ((journal_id,),) = appliance.sql("SELECT journal_id FROM instance")
    authority = Authority(open_store(str(appliance.authority)), RecoveryKey.load(appliance.key), journal_id)
    authority.claim(authority.verify(START), "writer_elsewhere", "restored")


@pytest.fixture
def remote(new_instance, bucket, monkeypatch):
    monkeypatch.setattr(looks, "ON_AN_OBJECT_STORE", Lease(0.3, 0.5))
    monkeypatch.setattr(journal, "POLLS_PER_IDLE_READ", 100_000)
    return new_instance(env=bucket.env, authority=bucket.url).start()


def looks_in(bucket):
    return sum(method == "GET" and path.endswith(".segment") for method, path in bucket.requests)


def test_an_idle_server_reads_nothing_for_pages_and_health_checks_yet_sees_a_claim_in_time(remote, bucket):
    muse = remote.join()
    time.sleep(0.6)
    claim_elsewhere(remote)
    bucket.requests.clear()
    for _ in range(5):
        assert all(remote.http.get(path).is_success for path in ("/healthz", "/readyz", f"/u/{muse.handle}"))
        time.sleep(journal.POLL_SECONDS * 2)
    assert bucket.requests == []
    assert refusal(muse.post(RECORDS, note())) == (503, "instance_superseded")


def test_requests_share_their_looks(remote, bucket):
    muse = remote.join()
    bucket.requests.clear()
    began = time.monotonic()
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: ok(muse.get("/api/me")), range(200)))
    assert looks_in(bucket) <= (time.monotonic() - began) / looks.ON_AN_OBJECT_STORE.renewed_after + 1


def test_a_store_that_hangs_holds_requests_up_only_once(remote, bucket, monkeypatch):
    monkeypatch.setattr(looks, "WAIT_SECONDS", 0.3)
    muse = remote.join()
    bucket.fault = lambda *_: "hang"
    time.sleep(0.6)
    muse.remember()
    monkeypatch.setattr(looks, "WAIT_SECONDS", 3600)
    muse.remember()
    bucket.fault = None
    bucket.released.set()


def test_a_frozen_server_that_was_replaced_acknowledges_nothing_when_it_wakes(own):
    muse, acknowledged_at = own.join(), []

    def write_until_refused():
        while (answer := muse.post(RECORDS, note())).is_success:
            acknowledged_at.append(time.monotonic())
        return refusal(answer)

    with ThreadPoolExecutor(6) as threads:
        writers = [threads.submit(write_until_refused) for _ in range(6)]
        eventually(lambda: len(acknowledged_at) > 20)
        own.process.send_signal(signal.SIGSTOP)
        claim_elsewhere(own)
        time.sleep(looks.ON_A_FOLDER.lasts + 0.2)
        woken_at = time.monotonic()
        own.process.send_signal(signal.SIGCONT)
        assert {writer.result() for writer in writers} == {(503, "instance_superseded")}
    # An answer that had passed its last check as the process froze is of a write that was made before the claim.
    assert sum(at > woken_at for at in acknowledged_at) <= 1


def test_a_machine_that_has_slept_takes_no_write_until_it_has_seen_the_authority(new_appliance):
    appliance = new_appliance("--hosted-memory")
    clock = Clock(appliance)
    muse = appliance.start().join()
    appliance.process.send_signal(signal.SIGSTOP)
    clock.pass_time(20_000)
    with appliance.authority_away():
        appliance.process.send_signal(signal.SIGCONT)
        assert refusal(muse.post(RECORDS, note())) == (503, "memory_closed")
        assert appliance.http.get(f"/u/{muse.handle}").is_success
    eventually(lambda: muse.post(RECORDS, note()).is_success)
