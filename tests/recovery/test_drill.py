"""Each check is shown a fault of the kind that it exists to catch."""

import asyncio
import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from appliance import files
from appliance.deletion import slices
from appliance.deletion.authority import Authority
from appliance.deletion.erasers import Erasers
from appliance.deletion.journal import DeletionJournal
from appliance.memory.collections import moves
from appliance.memory.forgetting import purging
from appliance.memory.records import citations
from appliance.memory.search import routes
from appliance.memory.space import space_of
from appliance.memory.trash import moving
from appliance.protocol.encoding import now_ms, rfc3339
from appliance.protocol.errors import AuthorityUnavailable
from appliance.recovery.drill.canaries import RacedStore
from tests.faults import faulty
from tests.harness import Appliance, citing, ok
from tests.memory.trash.test_trash import restore, trash
from tests.recovery.instances import DAMAGE, contents, flip_a_bit, sentence
from tests.web.furnishing import furnish

CHECKS = "archive database authority no_authority own_journal restore deleted preserved remaining mid_restore"
CHECKS += " burn_chain places"


@pytest.fixture
def backed_up(live):
    """Stopped, with an archive that holds two records and a key which have been deleted since."""
    muse, revoked = live.join(), live.join()
    muse.remember("Ada likes green tea")
    secret = muse.remember("door code")
    muse.remember("door habits", sources=citing(secret))
    live.archive = Path(live.backup())
    ok(muse.forget(secret))
    ok(revoked.master.delete(f"/api/me/keys/{revoked.credentials.key_id}"))
    live.stop()
    return live


def failures(instance, *args, exits=1):
    """What each check that ran and failed saw."""
    done = instance.run("restore-drill", *args, "--json", exits=exits)
    report = json.loads(done.stdout)
    failed = {check["name"]: check["detail"] for check in report["checks"] if not check["ok"]}
    assert report["ok"] is False
    assert sentence(done) == f"Error: {next(iter(failed.values()))}"
    assert contents(instance.data / "scratch") == {}
    return {name: detail for name, detail in failed.items() if not detail.startswith("Not run")}


@pytest.mark.fast
def test_a_drill_passes_and_changes_neither_the_data_nor_the_authority(backed_up):
    before = contents(backed_up.folder)
    report = backed_up.json("restore-drill")
    after = contents(backed_up.folder)
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    assert changed - {"musespace/backups.read"} == {"musespace/operations.db"}  # Both only note what was found.

    checks = {check["name"]: check["detail"] for check in report["checks"] if check["ok"]}
    assert (report["ok"], list(checks)) == (True, CHECKS.split())
    assert "forgotten records: 2, and revoked keys: 1" in checks["deleted"]
    assert "Records decrypted: 1." in checks["remaining"]
    assert "same disk" in report["dead_disk"]["summary"]


def test_a_drill_passes_on_a_small_memory_whatever_its_records_say_and_whatever_their_state(live):
    muse = live.join()
    older = muse.remember("Ada likes black coffee")
    muse.remember("Ada likes green tea", supersedes=[older["id"]])
    source = muse.remember("the door code is four digits")
    muse.remember("so the door is easy", sources=citing(source))
    muse.correct(source, "the door has a key")
    for text in (
        "what happened yesterday then",
        "open tasks list",
        "last week",
        "2020-03-04",
        "the",
        "½ ?",
        "猫が好き",
    ):
        muse.remember(text, occurred_at="2001-02-03T04:05:06.789123+05:45")
    for _ in range(24):  # Their subjects fill a reply before it has all of them.
        muse.remember("one crowded moment", subject="😀" * 200, occurred_at="2002-01-01T00:00:00Z")
    live.backup()
    checks = {check["name"]: check["detail"] for check in live.json("restore-drill")["checks"]}
    assert "read and searched for through the API: 35." in checks["remaining"]


def test_remaining_fails_on_a_search_that_loses_a_superseded_record(live, monkeypatch):
    muse = live.join()
    older = muse.remember("coffee")
    muse.remember("tea", supersedes=[older["id"]])
    live.backup()
    still_current = routes.store.still_current
    monkeypatch.setattr(routes.store, "still_current", lambda *args: still_current(*args[:3]))
    assert f"{older['id']} of {muse.id} is not found by its own words" in failures(live)["remaining"]


def test_a_drill_passes_on_records_that_are_trashed_or_that_expire_under_it(live):
    muse = live.join()
    trashed, rescued = muse.remember("trashed"), muse.remember("rescued")
    muse.remember("derived", sources=citing(trashed))
    trash(muse, trashed, rescued)
    restore(muse, rescued)
    muse.remember("derived", sources=citing(muse.remember("due", expires_at=rfc3339(now_ms() + 60_000))))
    live.stop()
    live.sql("UPDATE memory_record SET expires_ms = 1 WHERE expires_ms IS NOT NULL")
    live.backup()
    assert "through the API: 5." in live.run("restore-drill").stdout


@pytest.mark.parametrize(
    ("check", "fault", "complaint"),
    [
        ("deleted", lambda wanted: wanted, "or one that derives from it, is not in the trash"),
        ("remaining", lambda wanted: {row: stay for row, stay in wanted.items() if stay}, "brought back"),
    ],
)
def test_a_drill_fails_if_the_trash_misses_a_derivative_or_a_rescue(live, monkeypatch, check, fault, complaint):
    live.backup()

    def settle(tx, space, wanted, at_ms):
        slices.start(tx, moving.MOVE, space.muse_id, *moving._moves(space, fault(wanted), at_ms))

    monkeypatch.setattr(moving, "settle", settle)
    assert complaint in failures(live)[check]


def test_a_drill_fails_if_a_move_is_not_applied_or_a_keys_limit_does_not_hold(live, monkeypatch):
    live.backup()
    with monkeypatch.context() as patched:
        patched.setattr(moves, "_start", lambda *_: None)
        assert "(memory_move) is still in the restored database" in failures(live)["deleted"]
    monkeypatch.setattr("appliance.identity.actors.opened_limit", lambda *_: None)
    assert "served to a key of its former one" in failures(live)["deleted"]


def test_a_drill_needs_only_the_archive_the_key_and_the_authority(backed_up):
    flags = ["--data", "absent", "--key", backed_up.key, "--authority", backed_up.authority]
    assert "Passed" in backed_up.run("restore-drill", backed_up.archive, *flags).stdout
    assert not (backed_up.folder / "absent").exists()


def test_a_drill_passes_when_the_live_database_is_ruined(backed_up):
    backed_up.database.write_bytes(b"ruined" * 1000)
    assert "The live database cannot be read" in backed_up.run("restore-drill").stdout


def test_bad_settings_and_a_missing_archive_still_give_json(live):
    assert "no archive" in failures(live, exits=3)["archive"]
    (live.data / "appliance.toml").write_text("backup_days = 0")
    assert "backup_days" in failures(live, exits=2)["start"]


def test_the_checklist_tells_a_check_that_failed_from_those_that_could_not_run(live):
    printed = live.run("restore-drill", exits=3).stdout
    assert (printed.count("  FAIL  "), printed.count("  skip  ")) == (1, 10)


def test_archive_fails_on_a_flipped_bit(backed_up):
    flip_a_bit(backed_up.archive)
    assert list(failures(backed_up, exits=3)) == ["archive"]
    assert backed_up.json("backups")["archives"][0]["last_drill"]["ok"] is False


@pytest.mark.parametrize(
    ("sql", "complaint"),
    [
        ("INSERT INTO memory_revision VALUES (1, 1, x'00')", "a row of memory_revision has no memory_record"),
        ("PRAGMA ignore_check_constraints = ON; UPDATE muse_key SET kind = 'other'", "CHECK constraint failed"),
    ],
)
def test_database_fails_on_a_broken_constraint(backed_up, sql, complaint):
    backed_up.sql(sql)
    assert complaint in sentence(backed_up.run("backup", exits=1))
    assert complaint in failures(backed_up, exits=3)["database"]


@pytest.mark.parametrize("damage", ["missing", "altered", "truncated", "headless"])
def test_authority_fails_on_damage(backed_up, damage):
    do_damage, complaint = DAMAGE[damage]
    do_damage(backed_up.authority)
    detail = failures(backed_up, exits=4)["authority"]
    assert complaint in detail
    assert str(backed_up.authority) in detail


def test_authority_fails_on_an_older_copy_that_the_live_database_has_passed(live):
    muse = live.join()
    live.backup()
    older = shutil.copytree(live.authority, live.folder / "older")
    ok(muse.forget(muse.remember()))
    assert "truncated" in failures(live, "--authority", older, exits=4)["authority"]
    assert live.json("status")["last_drill"] is None


def test_no_authority_fails_on_a_server_that_opens_regardless(backed_up, monkeypatch):
    monkeypatch.setattr(DeletionJournal, "require_caught_up", lambda _: None)
    monkeypatch.setattr("appliance.api.gate.Gate.require_open", lambda _: None)
    assert "should be closed" in failures(backed_up)["no_authority"]


@pytest.mark.parametrize("overlooked", ["lost its signed head", "is truncated"])
def test_own_journal_fails_on_a_server_that_trusts_it(backed_up, monkeypatch, overlooked):
    stream = Authority.stream

    def trusting(*args):
        try:
            yield from stream(*args)
        except AuthorityUnavailable as refusal:
            if overlooked not in str(refusal):
                raise

    monkeypatch.setattr(Authority, "stream", trusting)
    monkeypatch.setattr("appliance.server.serve._admit", lambda _: asyncio.sleep(0))  # It reads the head too.
    assert "should be closed" in failures(backed_up)["own_journal"]


def test_restore_fails_if_the_claim_cannot_be_written(backed_up, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(RacedStore, "write", refuse)
    assert list(failures(backed_up, exits=4)) == ["restore"]


@pytest.mark.parametrize("kind", ["memory", "key"])
@pytest.mark.parametrize("second_opinion", [True, False])
def test_deleted_fails_on_an_eraser_that_purges_nothing(backed_up, monkeypatch, kind, second_opinion):
    purge = Erasers.purge
    monkeypatch.setattr(Erasers, "purge", lambda self, tx, entry: entry.kind == kind or purge(self, tx, entry))
    if not second_opinion:
        monkeypatch.setattr(Erasers, "first_survivor", lambda *_: None)
    through_the_api = {"memory": "was answered with 200", "key": "works again"}[kind]
    assert ("still in the restored database" if second_opinion else through_the_api) in failures(backed_up)["deleted"]


def test_deleted_fails_on_a_quiet_archive_if_derivatives_survive(live, monkeypatch):
    live.backup()
    monkeypatch.setattr(citations, "with_derivatives", lambda _db, rows, **_: list(rows))
    assert list(failures(live)) == ["deleted", "mid_restore"]


@pytest.mark.parametrize(
    ("sql", "complaint"),
    [
        ("UPDATE memory_record SET sealed = zeroblob(length(sealed))", "does not decrypt"),
        ("DELETE FROM memory_index_queue; INSERT INTO memory_index (memory_index) VALUES ('delete-all')", "index"),
    ],
)
def test_remaining_fails_on_a_record_that_is_unreadable_or_unfindable(backed_up, sql, complaint, monkeypatch):
    backed_up.sql(sql)
    with monkeypatch.context() as unchecked:  # As an earlier release made its backups.
        for check in ("sealed_faults", "index_faults"):
            unchecked.setattr(f"appliance.recovery.rot.damage.{check}", lambda *_: [])
        backed_up.backup()
    assert complaint in failures(backed_up)["remaining"]


def test_mid_restore_fails_if_a_deletion_that_beats_the_claim_is_not_applied(backed_up, monkeypatch):
    purge, write, raced = Erasers.purge, RacedStore.write, []

    def write_and_note(self, *args, **options):
        raced.append(self._entry.id)
        write(self, *args, **options)

    monkeypatch.setattr(RacedStore, "write", write_and_note)
    monkeypatch.setattr(Erasers, "purge", lambda self, tx, entry: entry.id in raced or purge(self, tx, entry))
    assert list(failures(backed_up)) == ["mid_restore"]


def test_burn_chain_fails_on_a_line_that_was_rewritten_in_the_database(backed_up):
    backed_up.sql("UPDATE journal_entry SET reason = 'expired' WHERE seq = 2")
    backed_up.backup()
    assert "line 2 does not match its hash" in failures(backed_up)["burn_chain"]


def test_places_fails_where_backups_are_off_the_disk_and_the_authority_is_not(new_instance, other_disk):
    live = new_instance(backups=other_disk).start()
    live.backup()
    assert list(failures(live)) == ["places"]
    live.json("authority", "move", other_disk / "authority")
    assert live.json("restore-drill")["warnings"] == []


def with_side_effect(monkeypatch, kind, sql):
    """Makes the eraser of `kind` also run `sql`, which takes nothing."""
    purge = Erasers.purge

    def overreach(self, tx, entry):
        purge(self, tx, entry)
        if entry.kind == kind:
            tx.connection.execute(sql).fetchall()

    monkeypatch.setattr(Erasers, "purge", overreach)


BYSTANDER = "(SELECT id FROM muse WHERE handle = 'bystander')"


@pytest.mark.parametrize(
    ("kind", "sql", "complaint"),
    [
        ("memory", f"DELETE FROM muse WHERE id = {BYSTANDER}", "Rows of muse gone: 1"),
        ("account", "DELETE FROM club", "Rows of club_post gone: 1"),
        ("key", "DELETE FROM muse_key WHERE kind = 'master' AND muse_id = " + BYSTANDER, "Rows of muse_key gone: 1"),
        ("key", "UPDATE guestbook_entry SET text = ''", "Values of guestbook_entry.text changed: 1"),
        ("memory", "UPDATE memory_space SET pinned_key = 'x'", "Values of memory_space.pinned_key changed"),
    ],
)
def test_preserved_fails_on_an_eraser_that_touches_what_its_entry_does_not_name(
    live, monkeypatch, kind, sql, complaint
):
    bystander, revoked = live.join("bystander"), live.join()
    furnish(bystander, revoked, "quince")
    live.backup()
    ok(revoked.master.delete(f"/api/me/keys/{revoked.credentials.key_id}"))
    live.stop()
    with_side_effect(monkeypatch, kind, sql)
    assert complaint in failures(live)["preserved"]


def test_preserved_fails_on_a_forget_that_takes_another_muses_records(backed_up, monkeypatch):
    forget = purging.forget_rows

    def wipe_everyone(tx, space, rows):
        forget(tx, space, rows)
        for muse_id in tx.column("SELECT muse_id FROM memory_space WHERE number != ? AND number < 2", space.number):
            other = space_of(tx, muse_id)
            if theirs := purging.all_rows(tx, other):
                forget(tx, other, theirs)

    monkeypatch.setattr(purging, "forget_rows", wipe_everyone)
    failed = failures(backed_up)
    assert list(failed) == ["preserved"]
    assert "Rows of memory_record gone: 1." in failed["preserved"]


def test_the_drill_replays_the_change_log_and_says_what_a_dead_disk_would_cost(logged):
    muse, revoked = logged.join(), logged.join()
    muse.remember()
    secret = muse.remember()
    logged.backup()
    ok(muse.forget(secret))
    ok(revoked.master.delete(f"/api/me/keys/{revoked.credentials.key_id}"))
    muse.remember()
    printed = logged.saved().run("restore-drill").stdout
    assert "Memory records: 2." in printed
    assert "forgotten records: 1, and revoked keys: 1" in printed
    assert "lack at most the last 0.0 seconds" in printed
    assert "Would you survive a dead disk? No. The backups are on the same disk" in printed

    logged.stop()
    logged.sql("INSERT INTO change_outbox SELECT shipped + 1, ?, 0, x'' FROM change_log", now_ms() - 90_000)
    assert 90 <= logged.json("restore-drill")["unsaved_seconds"] < 150


def test_a_killed_drill_leaves_its_files_private_and_the_next_removes_them(backed_up, tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    flags = [backed_up.archive, "--data", "absent", "--key", backed_up.key, "--authority", backed_up.authority]
    env = {"TMPDIR": str(temporary)}
    killed = subprocess.run([*faulty.program("kill", 20), "restore-drill", *flags], env=env, cwd=tmp_path, umask=0)
    assert killed.returncode == -signal.SIGKILL
    assert list(temporary.rglob("continuity.key"))
    assert {path.stat().st_mode & 0o077 for path in temporary.rglob("*")} == {0}

    (in_use := temporary / "musespace-drill-running").mkdir()
    (in_use / "file").touch()
    with files.locked(in_use, wait=False):
        Appliance.run(backed_up, "restore-drill", *flags, env=env)
    assert list(temporary.iterdir()) == [in_use]
