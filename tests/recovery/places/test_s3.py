import os
import shlex
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from appliance.storage.objects.places import open_store
from appliance.storage.objects.s3 import PART_BYTES
from tests.harness import citing, eventually, ok, refusal
from tests.in_process import ApplianceWithInProcessCommands
from tests.recovery.buckets import CREDENTIALS
from tests.recovery.instances import assert_two_copies_make_one_chain, contents, sentence


@pytest.fixture
def remote(new_instance, bucket):
    return new_instance(env=bucket.env, authority=f"{bucket.url}/authority", backups=f"{bucket.url}/backups").start()


def is_new_segment(method, path):
    return method == "PUT" and path.endswith(".segment")


def test_a_dead_disk_is_survived_with_the_bucket_and_the_recovery_kit_alone(
    new_appliance, bucket, minio, tmp_path, impatient
):
    bucket.env["AWS_ENDPOINT_URL"] = minio
    live = new_appliance("--hosted-memory", env=bucket.env, kind=ApplianceWithInProcessCommands).start()
    muse = live.join()
    kept, secret = muse.remember("green tea"), muse.remember("door code")
    derived = muse.remember("door habits", sources=citing(secret))
    live.backup()
    archives = {path.name for path in (live.data / "backups").glob("*.age")}

    moved = live.json("offsite", bucket.url)
    assert (moved["drill"]["ok"], moved["drill"]["warnings"]) == (True, [])
    assert contents(live.data / "backups") == {}
    assert len(archives) == 2  # The server's first, and ours.
    assert {listed.name for listed in open_store(moved["backups"]).list()} > archives
    ok(muse.forget(secret))
    policy = ok(live.http.get("/api/memory-policy"))
    assert policy["authority"]["place"] == policy["terms"]["backups_place"] == "object_storage"
    kit = live.run("recovery-kit", "--data", live.data).stdout
    assert f"export AWS_ENDPOINT_URL={bucket.env['AWS_ENDPOINT_URL']}" in kit
    assert CREDENTIALS["AWS_SECRET_ACCESS_KEY"] not in kit

    live.kill()
    shutil.rmtree(live.data)
    shutil.rmtree(live.authority)
    (tmp_path / "recovery.key").write_text(kit)
    (command,) = (line for line in kit.splitlines() if "appliance restore " in line)
    live.run(*shlex.split(command)[2:])
    live.start()
    assert muse.find("tea door") == [kept["id"]]
    assert [muse.read(record).status_code for record in (secret, derived)] == [410, 410]
    ok(muse.forget(kept))


def test_an_outage_in_mid_forget_is_503_and_then_200(remote, bucket):
    muse = remote.join()
    kept, secret = muse.remember(), muse.remember()
    bucket.fault = lambda *request: is_new_segment(*request) and "refuse"
    assert refusal(muse.forget(secret, key="once")) == (503, "authority_unavailable")
    assert [muse.read(record).status_code for record in (kept, secret)] == [200, 410]
    bucket.fault = None
    assert ok(muse.forget(secret, key="once"))["receipt"] == remote.burn_log()[-1]


def test_a_store_that_hangs_does_not_hang_a_forget(remote, bucket):
    muse = remote.join()
    secret = muse.remember()
    bucket.fault = lambda *_: "hang"
    assert refusal(muse.forget(secret, key="once")) == (503, "authority_unavailable")
    bucket.fault = None
    bucket.released.set()
    eventually(lambda: muse.forget(secret, key="once").is_success)


def test_a_write_that_is_retried_after_it_took_effect_makes_one_line(remote, bucket):
    muse, faults = remote.join(), iter(["lose the answer"])
    bucket.fault = lambda *request: is_new_segment(*request) and next(faults, None)
    assert ok(muse.forget(muse.remember()))["receipt"]["seq"] == 2
    assert sum(is_new_segment(*request) for request in bucket.requests) == 3
    assert len(remote.burn_log()) == 2


def test_a_conflict_that_left_no_segment_is_tried_again(remote, bucket):
    """Amazon answers 409 to a create-only write that crosses another request, which may itself have failed."""
    muse, faults = remote.join(), iter(["conflict"])
    bucket.fault = lambda *request: is_new_segment(*request) and next(faults, None)
    assert ok(muse.forget(muse.remember()))["receipt"]["seq"] == 2
    assert open_store(remote.authority).read("000000000002.segment")
    assert next(faults, None) is None


def test_a_refused_write_does_not_spoil_the_next_request(bucket, minio, monkeypatch):
    """Straight to the store, since the relay keeps no connection open."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio)
    store = open_store(bucket.url)
    for number in range(30):
        store.write(str(number), b"first", replace=False)
        with pytest.raises(FileExistsError):
            store.write(str(number), b"second", replace=False)
        if number % 2:
            store.delete(str(number))
    assert [store.read(listed.name) for listed in store.list()] == [b"first"] * 15


def test_two_instances_appending_at_once_make_one_chain(remote):
    assert_two_copies_make_one_chain(remote)


def test_a_start_fetches_few_segments_and_still_notices_an_altered_one(remote, bucket):
    muse = remote.join()
    for _ in range(20):
        ok(muse.forget(muse.remember()))
    remote.restart().stop()
    bucket.requests.clear()
    assert remote.start().health() == "ok"
    fetched = {path.rpartition("/")[2] for _, path in bucket.requests if path.endswith(".segment")}
    assert fetched <= {"000000000021.segment", "000000000022.segment"}

    remote.stop()
    store, name = open_store(remote.authority), "000000000007.segment"
    store.write(name, store.read(name)[::-1], replace=True)
    assert remote.start().health() == "memory_closed"


def test_a_listing_follows_its_pages(bucket):
    store, names = open_store(bucket.url), [f"{number:04d}" for number in range(1005)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda name: store.write(name, b"", replace=True), [*names, "deeper/name", ".hidden"]))
    bucket.requests.clear()
    assert [listed.name for listed in store.list()] == names
    assert len(bucket.requests) == 2


def test_a_large_object_goes_up_in_parts_and_a_failed_upload_is_aborted(bucket):
    store, content = open_store(bucket.url), os.urandom(PART_BYTES + 1000)

    def cut_short():
        yield content
        raise OSError("the disk failed")

    with pytest.raises(OSError, match="the disk failed"):
        store.upload("broken", cut_short())
    assert any(method == "DELETE" and "uploadId" in path for method, path in bucket.requests)
    store.upload("whole", iter([content[:10], content[10:]]))
    assert [listed.name for listed in store.list()] == ["whole"]
    with store.download("whole") as file:
        assert file.read() == content


def test_a_store_that_keeps_nothing_is_refused(live, bucket):
    before = contents(live.authority)
    bucket.fault = lambda method, _: method == "PUT" and "acknowledge"
    assert "did not give back" in sentence(live.run("authority", "move", bucket.url, exits=4, env=bucket.env))
    assert contents(live.authority) == before


def test_a_wrong_bucket_secret_or_address_is_one_sentence_and_changes_nothing(live, bucket):
    before = contents(live.authority), (live.data / "appliance.toml").read_text()
    endpoint = bucket.env["AWS_ENDPOINT_URL"]
    for url, env, code, complaint in [
        ("s3://absent/x", {}, 4, "the bucket does not exist"),
        ("s3://no bucket/x", {}, 2, "names no bucket"),
        (f"{bucket.url}//x", {}, 2, "cannot be used"),
        (bucket.url, {"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, 4, "SignatureDoesNotMatch"),
        (bucket.url, {"AWS_ACCESS_KEY_ID": "naïve"}, 2, "AWS_ACCESS_KEY_ID"),
        (bucket.url, {"AWS_ENDPOINT_URL": endpoint.removeprefix("http://")}, 2, "AWS_ENDPOINT_URL"),
        (bucket.url, {"AWS_ENDPOINT_URL": f"{endpoint}/a b"}, 2, "AWS_ENDPOINT_URL"),
    ]:
        assert complaint in sentence(live.run("authority", "move", url, exits=code, env=bucket.env | env))
    assert (contents(live.authority), (live.data / "appliance.toml").read_text()) == before


def test_variables_from_a_file_with_crlf_work(bucket, monkeypatch):
    for name, value in bucket.env.items():
        monkeypatch.setenv(name, f"{value}/\r" if "URL" in name else f"{value}\r")
    assert open_store(bucket.url).list() == []


def test_with_no_credentials_nothing_is_asked_of_any_address(new_appliance):
    """The client's own fallback is pointed at this listener, so that even a failure here stays on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ours = f"http://127.0.0.1:{listener.getsockname()[1]}"
        fresh = new_appliance(env={"AWS_ENDPOINT_URL": ours, "AWS_METADATA_ENDPOINT": ours})
        done = fresh.run("serve", "--listen", "127.0.0.1:0", "--authority", "s3://bucket/x", exits=2)
        assert "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" in sentence(done)
        assert not fresh.data.exists()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
