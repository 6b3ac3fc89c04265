"""Buckets that keep what is deleted from them, on a real MinIO, and the checksums that Object Lock asks for."""

import secrets

import pytest

from appliance.config.settings import Settings
from appliance.protocol.encoding import DAY_MS, now_ms, rfc3339
from appliance.recovery.archives import archive_store
from appliance.recovery.places import place_checks
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects import s3, s3_environment
from appliance.storage.objects.places import open_store
from tests.harness import eventually, ok
from tests.monitoring.verdicts import follow, problems
from tests.operating import with_workers  # noqa: F401
from tests.recovery.places.test_places import rule
from tests.recovery.providers import VERSIONING, configure

LOCK = (
    "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled><Rule><DefaultRetention>"
    "<Mode>GOVERNANCE</Mode>{}</DefaultRetention></Rule></ObjectLockConfiguration>"
)


@pytest.fixture
def locked(bucket):
    bucket.url = f"s3://locked-{secrets.token_hex(4)}/musespace"
    configure(bucket, headers={"x-amz-bucket-object-lock-enabled": "true"})
    configure(bucket, "object-lock", LOCK.format("<Years>1</Years>"))
    return bucket


def test_suspending_versioning_is_a_problem_and_the_policy_gives_the_true_age(with_workers, b2):  # noqa: F811
    site = with_workers(env=b2.env, backups=f"{b2.url}/back ups+é").start()
    store, made_ms = open_store(f"{b2.url}/back ups+é"), now_ms() - 90 * DAY_MS
    store.write(name := archive_store.name_for(RecoveryKey.load(site.key), made_ms), b"old", replace=True)
    configure(b2, "versioning", VERSIONING.replace("Enabled", "Suspended"))
    store.delete(name)
    assert "for ever" in problems(site.json("status"))["bucket_versioned"]["detail"]

    def terms():
        return ok(site.http.get("/api/memory-policy"))["terms"]

    eventually(lambda: terms()["oldest_archive_at"] == rfc3339(made_ms))
    assert "is 90 days old, which is longer than it should have been kept" in terms()["backup_expiry"]
    configure(b2, "lifecycle", rule("", 1))  # The store has yet to act on it.
    found = problems(site.json("status"))
    assert ("bucket_versioned" in found, "90 days ago" in found["bucket_keeps_archives"]["detail"]) == (False, True)
    site.stop()


def test_object_lock_is_a_problem_while_it_outlasts_the_promise(new_instance, locked):
    site = new_instance(env=locked.env, backups=f"{locked.url}/backups").start()
    site.backup()
    configure(locked, "lifecycle", rule("", 1))
    finding = problems(site.json("doctor", exits=1))["bucket_locked"]
    assert "for 365 days" in finding["detail"]
    follow(site, finding)
    assert not [name for name in problems(site.json("status")) if name.startswith("bucket")]

    configure(locked, "object-lock", LOCK.format("<Days>28</Days>"))
    settings, key = Settings(backups=f"{locked.url}/backups"), RecoveryKey.load(site.key)
    assert place_checks.old_versions(settings, key).troubles == []


def upload_all_sizes(place):
    store, large = open_store(place), secrets.token_bytes(s3.PART_BYTES + 1000)
    store.write("small", b"", replace=True)
    store.upload("large", iter([large]))
    with store.download("large") as file:
        assert (store.read("small"), file.read() == large) == (b"", True)


def test_every_upload_and_every_part_has_the_checksum_that_amazon_demands(locked):
    locked.refusal = lambda method, _, headers: (
        method == "PUT" and "x-amz-checksum-sha256" not in headers and (400, "InvalidRequest")
    )
    upload_all_sizes(locked.url)
    assert sum("partNumber" in path for _, path in locked.requests) == 2


@pytest.mark.parametrize("provider", ["garage", "b2", "r2"])
def test_an_archive_in_parts_still_reaches_the_other_stores(provider, request, system_programs):
    upload_all_sizes(request.getfixturevalue(provider).url)


def test_no_checksum_goes_to_a_store_that_refuses_it(bucket, monkeypatch):
    for endpoint in ("https://s3.eu-central-003.backblazeb2.com", "https://0a1b.eu.R2.cloudflarestorage.com"):
        assert not s3_environment.takes_checksums(endpoint)
    assert s3_environment.takes_checksums("https://s3.eu-west-1.amazonaws.com")
    bucket.refusal = lambda _, __, headers: "x-amz-checksum-sha256" in headers and (400, "UnsupportedChecksum")
    with pytest.raises(OSError, match="AWS_REQUEST_CHECKSUM_CALCULATION=when_required"):
        upload_all_sizes(bucket.url)
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "WHEN_REQUIRED")
    upload_all_sizes(bucket.url)
