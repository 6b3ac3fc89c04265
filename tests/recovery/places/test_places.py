"""A wrong place, credential or address is named with its fix, before anything is moved or written."""

import shutil
import ssl
import threading
from pathlib import Path

import obstore.store
import pyrage
import pytest
from obstore.exceptions import BaseError

from appliance.config.settings import Settings
from appliance.protocol.errors import BadUsage
from appliance.recovery.places import place_checks
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.places import open_store
from tests.harness import eventually, free_port, ok
from tests.recovery.buckets import Bucket
from tests.recovery.instances import contents, sentence
from tests.recovery.providers import configure
from tests.server.wire import self_signed


def findings(instance, command, exits=1, **options):
    return {one["name"]: one for one in instance.json(command, exits=exits, **options)["findings"]}


def unmount(share):
    """The mount point stays, as an empty folder."""
    share.rename(share.with_name("away"))
    share.mkdir()


def mount(share):
    share.rmdir()
    share.with_name("away").rename(share)


@pytest.mark.parametrize("below", ["", "musespace/backups"])
def test_a_backup_to_a_share_that_is_not_mounted_fails_and_writes_nothing(new_instance, tmp_path, below):
    share = tmp_path / "share"
    live = new_instance(backups=share / below).start()
    live.backup()
    unmount(share)
    assert "mount its disk" in sentence(live.run("backup", exits=1))
    assert "--new-place" in findings(live, "doctor")["backups_unrecognised"]["fix"]
    assert list(share.iterdir()) == []
    mount(share)
    live.backup()


def test_a_new_disk_in_the_same_place_is_accepted_once_the_operator_says_so(new_instance, tmp_path):
    live = new_instance(backups=tmp_path / "usb").start()
    live.backup()
    shutil.rmtree(tmp_path / "usb")
    live.run("backup", exits=1)
    assert Path(live.json("backup", "--new-place")["archive"]).exists()
    live.backup()


def test_the_change_log_waits_for_a_share_even_across_a_restart_and_a_restore(new_instance, tmp_path, monkeypatch):
    monkeypatch.setattr("appliance.recovery.change_log.shipping.RETRY_SECONDS", [0.02])
    share = tmp_path / "share"
    old = new_instance("old", change_log=True, continuous_seconds=0.05, backups=share).start()
    muse = old.join()
    old.stop()
    new = old.restored(share)
    unmount(share)
    new.start()
    kept = muse.remember()
    eventually(lambda: "mount its disk" in str(new.sql("SELECT error FROM change_log")))
    assert list(share.iterdir()) == []
    mount(share)
    eventually(lambda: new.sql("SELECT error FROM change_log") == [(None,)])
    new.stop()
    new.restored(share, name="third").start()
    ok(muse.read(kept))


def stored_in(bucket):
    bucket.fault = bucket.refusal = None
    return [one.name for part in ("backups", "backups/changes") for one in open_store(f"{bucket.url}/{part}").list()]


@pytest.mark.parametrize("denied", ["/authority/", "/backups/", ".segment"])
def test_offsite_to_a_store_that_refuses_leaves_no_archive_there_and_moves_nothing(logged, bucket, denied):
    logged.join().remember()
    logged.stop()
    before = contents(logged.authority), contents(logged.data / "backups")
    bucket.refusal = lambda method, path, _: method == "PUT" and denied in path and (403, "AccessDenied")
    done = logged.run("offsite", bucket.url, exits=1 if denied == "/backups/" else 4, env=bucket.env)
    assert "let that key list, read, write and delete" in sentence(done)
    was_copied = any(path.endswith(".age") for _, path in bucket.requests)
    assert was_copied == (denied == ".segment")  # No probe can foresee that one.
    assert stored_in(bucket) == []
    assert (contents(logged.authority), contents(logged.data / "backups")) == before


def test_offsite_to_the_place_of_another_journal_copies_nothing(live, new_instance, tmp_path):
    new_instance("stranger", authority=tmp_path / "nas/authority").start().stop()
    live.backup()
    before = contents(tmp_path / "nas")
    assert "another deletion journal" in sentence(live.run("offsite", "nas", exits=4))
    assert contents(tmp_path / "nas") == before


def test_offsite_says_if_the_place_is_the_same_disk_and_if_the_server_has_not_followed(logged, monkeypatch):
    monkeypatch.setattr("appliance.recovery.places.offsite.FOLLOW_SECONDS", 0)
    monkeypatch.setattr("appliance.config.settings_file.after_move", lambda _data, running: running)
    done = logged.run("offsite", "nas", "--data", logged.data, exits=(0, 3))
    warnings = done.stderr
    # If the server has shipped anything to the old place by the time of the drill, the drill rightly fails.
    assert ("had shipped later changes" in warnings) is (done.returncode == 3)
    assert "it is not mounted" in warnings
    assert "Restart it" in warnings


def of_versioning(place):
    return place_checks.old_versions(Settings(backups=place), RecoveryKey(pyrage.x25519.Identity.generate())).troubles


def rule(prefix, days, status="Enabled"):
    expiry = f"<NoncurrentVersionExpiration><NoncurrentDays>{days}</NoncurrentDays></NoncurrentVersionExpiration>"
    body = f"<ID>a</ID><Status>{status}</Status><Filter><Prefix>{prefix}</Prefix></Filter>{expiry}"
    return f"<LifecycleConfiguration><Rule>{body}</Rule></LifecycleConfiguration>"


def test_a_versioned_bucket_is_a_problem_until_a_rule_removes_old_versions(new_instance, b2):
    live = new_instance(env=b2.env, backups=f"{b2.url}/backups").start()
    problem = findings(live, "doctor")["bucket_versioned"]
    assert (problem["level"], "for ever" in problem["detail"], "lifecycle" in problem["fix"]) == ("problem", True, True)
    for lifecycle, kept in [
        (rule("other/", 1), ["for ever"]),
        (rule("", 1, "Disabled"), ["for ever"]),
        (rule("musespace/", 30), ["for 30 days"]),
        (rule("musespace/backups/", 1), []),
        (rule("", 1), []),
    ]:
        configure(b2, "lifecycle", lifecycle)
        details = [trouble.detail for trouble in of_versioning(f"{b2.url}/backups")]
        assert all(words in detail for words, detail in zip(kept, details, strict=True))

    b2.refusal = lambda _, path, __: "?lifecycle" in path and (403, "AccessDenied")
    assert [trouble.level for trouble in of_versioning(b2.url)] == ["warning"]


def test_a_first_run_with_a_wrong_bucket_for_its_backups_creates_nothing(new_instance, bucket):
    fresh = new_instance(env=bucket.env)
    done = fresh.run("serve", "--data", fresh.data, "--listen", "127.0.0.1:0", "--backups", "s3://absent/x", exits=2)
    assert "the bucket does not exist; create it" in sentence(done)
    assert not fresh.data.exists()
    assert not fresh.authority.exists()


def test_a_bucket_without_versions_is_no_problem(bucket):
    assert of_versioning(bucket.url) == []


def test_garage_keeps_no_versions_and_says_which_region_it_wants(garage, monkeypatch):
    assert of_versioning(garage.url) == []
    monkeypatch.delenv("AWS_REGION")
    with pytest.raises(OSError, match=r"set AWS_REGION to garage$"):
        open_store(garage.url).list()


@pytest.mark.parametrize("answer", [(301, "PermanentRedirect"), (400, "AuthorizationHeaderMalformed")])
def test_amazons_answers_to_a_wrong_region_name_the_variable(bucket, answer):
    bucket.refusal = lambda *_: answer
    with pytest.raises(OSError, match="set AWS_REGION"):
        open_store(bucket.url).list()


def test_status_without_credentials_says_so_and_asks_nothing_of_any_address(new_instance, bucket):
    live = new_instance(env=bucket.env, authority=f"{bucket.url}/authority", backups=f"{bucket.url}/backups").start()
    live.stop()
    ours = bucket.env["AWS_ENDPOINT_URL"]  # Even the client's own search for credentials would come here.
    env = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_METADATA_ENDPOINT": ours}
    bucket.requests.clear()
    found = findings(live, "status", exits=0, env=env)
    assert "AWS_ACCESS_KEY_ID" in found["no_credentials"]["fix"]
    assert not {"authority", "backups"} & found.keys()
    assert bucket.requests == []


@pytest.fixture
def private_https(bucket, minio, tmp_path):
    """The variables of a store whose certificate no public authority has issued."""
    chain, key = self_signed(tmp_path)
    secured, context = Bucket(minio), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(chain, key)
    secured.relay.socket = context.wrap_socket(secured.relay.socket, server_side=True)
    threading.Thread(target=secured.relay.serve_forever, args=(0.01,), daemon=True).start()
    yield {"AWS_ENDPOINT_URL": f"https://localhost:{secured.relay.server_port}", "AWS_CA_BUNDLE": str(chain)}
    secured.relay.shutdown()
    secured.relay.server_close()


def test_a_private_issuer_is_trusted_through_its_variable(bucket, private_https, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_ENDPOINT_URL", private_https["AWS_ENDPOINT_URL"])
    with pytest.raises(OSError, match="set AWS_CA_BUNDLE"):
        open_store(bucket.url).list()
    (tmp_path / "text").write_text("not a certificate")
    for wrong, why in [("absent", "No such file"), ("text", "holds none")]:
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / wrong))
        with pytest.raises(BadUsage, match=f"AWS_CA_BUNDLE.*{why}"):
            open_store(bucket.url)
    monkeypatch.setenv("AWS_CA_BUNDLE", private_https["AWS_CA_BUNDLE"])
    assert open_store(bucket.url).list() == of_versioning(bucket.url) == []


def test_a_machine_with_no_certificates_of_its_own_reaches_a_store(bucket, monkeypatch, tmp_path):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    with pytest.raises(BaseError, match="builder error"):  # So these variables do hide the system's from the client.
        obstore.store.S3Store("bucket", config={"skip_signature": "true", "endpoint": bucket.env["AWS_ENDPOINT_URL"]})
    assert open_store(bucket.url).list() == []


def test_an_address_with_no_store_or_the_wrong_scheme_names_its_variable(bucket, minio, monkeypatch):
    for address in (f"http://127.0.0.1:{free_port()}", minio.replace("http:", "https:")):
        monkeypatch.setenv("AWS_ENDPOINT_URL", address)
        with pytest.raises(OSError, match=r"^(Connection refused|it does not speak HTTPS); check AWS_ENDPOINT_URL"):
            open_store(bucket.url).list()
