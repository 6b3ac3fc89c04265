import os
import re
import shutil
import subprocess
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding

from appliance import __version__
from appliance.ops import libraries
from tests.harness import ROOT, ok
from tests.monitoring.verdicts import follow
from tests.recovery.instances import aged, flip_a_bit
from tests.social import doings

ON_ONE_DISK = {"authority_same_disk", "backups_same_disk"}


def findings(instance, command="status", **options):
    """Apart from the two that every default set-up has."""
    found = instance.json(command, **options)["findings"]
    assert all(one["detail"].endswith((".", "?")) and one["fix"].endswith(".") for one in found)
    return {one["name"]: one for one in found if one["name"] not in ON_ONE_DISK}


@pytest.mark.fast
def test_status_reports_a_healthy_instance_and_says_that_it_is_on_one_disk(live):
    live.join()
    archive = Path(live.backup())
    status = live.json("status")
    assert (status["ok"], status["version"], status["serving"], status["muses"]) == (True, __version__, True, 1)
    assert (status["last_backup"]["archive"], status["last_drill"]) == (archive.name, None)
    assert status["backups"]["bytes"] == archive.stat().st_size
    assert status["database_bytes"] >= live.database.stat().st_size
    assert {(one["name"], one["level"]) for one in status["findings"]} == {(name, "warning") for name in ON_ONE_DISK}
    live.stop()
    printed = live.run("status").stdout
    assert "(stopped)" in printed
    assert "appliance offsite" in printed


@pytest.mark.fast
def test_status_counts_the_backlog_of_an_outage(live):
    muse = live.join()
    post = doings.publish(muse, "A title", "A body")
    with live.authority_away():
        ok(muse.delete(f"/api/me/journals/{post['id']}"))
        status = live.json("status")
        assert (status["ok"], status["journal"]["available"], status["journal"]["backlog"]) == (False, False, 1)
        assert set(findings(live)) == {"authority", "backlog"}
    live.becomes("ok")
    assert findings(live) == {}


def test_a_stopped_copy_learns_from_the_authority_that_it_is_superseded(live):
    live.stop()
    live.restored(live.backup())
    assert "authority claim" in findings(live)["superseded"]["fix"]


def age(instance):
    instance.sql("UPDATE instance SET created_at = '2020-01-01T00:00:00.000Z'")


def lose_archives(instance):
    shutil.rmtree(Path(instance.backup()).parent)


def give_away(instance):
    if os.geteuid():
        pytest.skip("only root can give a folder away")
    os.chown(instance.data, 12345, -1)


TROUBLE = {
    "key_permissions": lambda instance: instance.key.chmod(0o644),
    "keys": lambda instance: (instance.key.parent / "continuity.key").unlink(),
    "file_owner": give_away,
    "backup_overdue drill_overdue": age,
    "backup_off": lambda instance: instance.run("config", "set", "backup_hours", "0"),
    "archives_overdue": lambda instance: aged(instance, instance.backup(), days=29),
    "archives_ahead": lambda instance: aged(instance, instance.backup(), days=-2),
    "archives_missing": lose_archives,
    "drill_failed": lambda instance: instance.run("restore-drill", exits=3),
    "history": lambda instance: (instance.data / "operations.db").write_text("not a database" * 100),
    "database": lambda instance: instance.database.write_text("not a database" * 100),
}


@pytest.mark.parametrize("names", TROUBLE)
def test_each_trouble_is_found_with_its_fix(live, names):
    live.stop()
    TROUBLE[names](live)
    assert set(findings(live)) == set(names.split())


@pytest.mark.parametrize(
    "names",
    ["key_permissions", "backup_overdue drill_overdue", "archives_overdue", "archives_missing", "history"],
)
def test_each_fix_that_is_a_command_works_as_it_is_written(live, names, system_programs):
    live.stop()
    TROUBLE[names](live)
    for finding in findings(live).values():
        for command in re.findall("`((?:chmod|rm) [^`]+)`", finding["fix"]):
            subprocess.run(command, shell=True, check=True)
        follow(live, finding)
    assert findings(live) == {}


def test_a_small_disk_with_room_for_a_backup_is_no_problem(live, monkeypatch):
    usage = shutil.disk_usage(live.data)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(total=100_000_000, free=50_000_000))
    assert findings(live) == {}


def test_a_lost_recovery_key_is_one_finding_and_the_kit_mends_it(live):
    kit = live.run("recovery-kit").stdout
    live.key.unlink()
    assert set(findings(live)) == {"keys"}
    live.key.touch(0o600)
    live.key.write_text(kit)
    assert findings(live) == {}


def test_too_little_room_for_a_backup_is_a_problem(live, monkeypatch):
    usage = shutil.disk_usage(live.data)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=5_000_000))
    assert "5 MB free" in findings(live)["free_space"]["detail"]


@pytest.mark.parametrize(("days", "level"), [(60, None), (10, "warning"), (-1, "problem")])
def test_a_certificate_near_its_end_is_reported(live, days, level):
    key, name, ends = Ed25519PrivateKey.generate(), x509.Name([]), datetime.now(UTC) + timedelta(days=days)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, datetime(2020, 1, 1, tzinfo=UTC), ends)
    (live.folder / "chain.pem").write_bytes(builder.sign(key, None).public_bytes(Encoding.PEM))
    live.env["APPLIANCE_TLS_CERTIFICATE"] = "chain.pem"
    assert live.json("status")["certificate_expires_at"].startswith(f"{ends:%Y-%m-%d}")
    assert findings(live).get("certificate", {}).get("level") == level


def test_doctor_finds_every_library_working(new_appliance):
    """Also run against the executable, where a library can be missing."""
    found = new_appliance().json("doctor")
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {one["name"]: one["ok"] for one in found["libraries"]} == {re.match(r"[\w-]+", r)[0]: True for r in required}


def test_doctor_fails_on_a_library_that_is_missing_or_wrong(live, monkeypatch):
    monkeypatch.setattr(libraries, "CHECKS", {"gone": ("not_a_module", bool), "odd": ("json", lambda _: False)})
    printed = live.run("doctor", exits=1).stdout
    assert "gone does not work (ModuleNotFoundError" in printed
    assert "odd does not work (it gave a wrong answer)" in printed


def test_doctor_passes_and_then_finds_damage_that_only_a_full_read_shows(live, monkeypatch):
    monkeypatch.setattr(libraries, "CHECKS", {})
    live.join().remember()
    live.stop()
    assert findings(live, "doctor") == {}
    sql = "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = 'idempotency_record'"
    ((page, size),) = live.sql(sql)
    flip_a_bit(live.database, (page - 1) * size)
    assert findings(live) == {}
    assert set(findings(live, "doctor", exits=1)) == {"database_damaged"}

    (live.data / "appliance.toml").write_text("backup_dayz = 3")
    assert "backup_days" in findings(live, "doctor", exits=1)["settings"]["detail"]
