import io
import shutil
import tarfile
from pathlib import Path

import pyrage
import pytest

from appliance.client.transport import sign
from appliance.protocol.encoding import now_ms
from appliance.storage.keyring import RecoveryKey
from tests.harness import RECORDS, Appliance, citing, ok, refusal
from tests.identity.test_rotation import is_locked_out, rotated
from tests.recovery.instances import DAMAGE, contents, flip_a_bit, sentence


def refused(live, archive, code, *more, key=None, data="new/nested"):
    """Restores in vain, and returns the sentence once sure that nothing has changed."""
    before = contents(live.folder)
    flags = ["--data", data, "--key", key or live.key, "--authority", live.authority, "--json"]
    done = live.run("restore", archive, *flags, *more, exits=code)
    assert done.stdout == ""
    assert contents(live.folder) == before
    assert not (live.folder / "new").exists()
    return sentence(done)


@pytest.fixture
def stopped(live):
    muse = live.join()
    records = [muse.remember(), muse.remember()]
    live.archive = Path(live.backup())
    for record in records:
        ok(muse.forget(record))
    live.stop()
    return live


@pytest.mark.fast
def test_a_restore_keeps_what_remained_and_nothing_that_was_deleted(live):
    muse, revoked, replaced = live.join(), live.join(), live.join()
    kept, secret = muse.remember("green tea"), muse.remember("door code")
    derived = muse.remember("door habits", sources=citing(secret))
    archive = live.backup()
    muse.correct(derived, "no longer about it")
    ok(muse.forget(secret))
    ok(revoked.master.delete(f"/api/me/keys/{revoked.credentials.key_id}"))
    replaced.with_scopes("social")
    burn_log = live.burn_log()
    new = live.restored(archive).start()

    assert muse.find("tea door") == [kept["id"]]
    assert [muse.read(record).status_code for record in (secret, derived)] == [410, 410]
    assert refusal(revoked.get("/api/me")) == refusal(replaced.get("/api/me")) == (401, "unknown_key")
    assert new.burn_log() == [*burn_log, new.outcome["claim"]]
    assert (new.outcome["head"], new.outcome["deletions_applied"]) == (burn_log[-1], 4)
    assert {path.stat().st_mode & 0o777 for path in new.key.parent.iterdir()} == {0o600}


def test_a_request_signed_before_a_restore_is_refused_but_not_one_signed_before_a_restart(live):
    muse = live.join()
    archive, earlier = live.backup(), now_ms()

    def send(server, signed_ms):
        return server.http.get(RECORDS, headers=sign(muse.credentials, server.url, "GET", RECORDS, b"", {}, signed_ms))

    ok(send(live.restart(), earlier))
    new = live.restored(archive).start()
    assert refusal(send(new, earlier)) == (401, "stale_timestamp")
    ok(send(new, now_ms()))


def test_a_folder_means_its_newest_archive_and_the_head_is_printed(live):
    live.backup()
    newest = live.backup()
    flags = ["--data", "new", "--key", live.key, "--authority", live.authority, "--take-over"]
    printed = live.run("restore", f"{live.data}/backups/", *flags).stdout
    assert newest in printed
    assert "The journal ended at line 1 (" in printed


def test_a_key_file_as_an_editor_saves_it_works(stopped):
    saved = stopped.folder / "key.txt"
    saved.write_text("\ufeff" + stopped.key.read_text() + "\n", newline="\r\n")
    stopped.key = saved
    assert stopped.restored(stopped.archive).outcome["deletions_applied"] == 2


def test_a_wrong_key_or_a_damaged_archive_is_exit_3(stopped):
    folder, whole = stopped.folder, stopped.archive.read_bytes()
    RecoveryKey(pyrage.x25519.Identity.generate()).save(folder / "other.key")
    assert "not made with this recovery key" in refused(stopped, stopped.archive, 3, key="other.key")
    assert "not made with this recovery key" in refused(stopped, stopped.archive.parent, 3, key="other.key")
    assert "not a recovery key" in refused(stopped, stopped.archive, 3, key=stopped.archive)
    assert "cannot be read" in refused(stopped, stopped.archive, 3, key="none.key")
    assert "cannot be read" in refused(stopped, "none.tar.age", 3)
    assert "no archive" in refused(stopped, "nowhere", 3)

    for content in (b"", b"not an archive", whole[:100], whole[: len(whole) // 2], whole[:-1], whole + b"x"):
        stopped.archive.write_bytes(content)
        assert "damaged" in refused(stopped, stopped.archive, 3)
    stopped.archive.write_bytes(whole)
    flip_a_bit(stopped.archive, len(whole) // 2)
    assert "damaged" in refused(stopped, stopped.archive, 3)


@pytest.mark.parametrize(
    ("member", "complaint"),
    [("manifest.json", "not signed"), ("musespace.db", "does not match"), ("../extra", "does not list")],
)
def test_an_archive_encrypted_again_with_a_change_is_refused(stopped, member, complaint):
    identity = RecoveryKey.load(stopped.key).identity
    with tarfile.open(fileobj=io.BytesIO(pyrage.decrypt(stopped.archive.read_bytes(), [identity]))) as tar:
        members = {header.name: tar.extractfile(header).read() for header in tar}
    members[member] = members.get(member, b"")[:-1] + b"?"
    with tarfile.open(fileobj=(changed := io.BytesIO()), mode="w") as tar:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    stopped.archive.write_bytes(pyrage.encrypt(changed.getvalue(), [identity.to_public()]))
    assert complaint in refused(stopped, stopped.archive, 3)


def test_an_archive_from_a_newer_release_is_exit_3(stopped):
    stopped.sql("PRAGMA user_version = 999")
    assert "newer" in refused(stopped, stopped.backup(), 3)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_authority_is_exit_4(stopped, damage):
    do_damage, complaint = DAMAGE[damage]
    do_damage(stopped.authority)
    assert complaint in refused(stopped, stopped.archive, 4)


def test_a_directory_that_is_not_empty_is_exit_5(stopped):
    assert "not empty" in refused(stopped, stopped.archive, 5, data=stopped.data)
    assert "is a file" in refused(stopped, stopped.archive, 5, data=stopped.key)


def test_a_directory_that_is_being_served_is_refused_and_untouched(live):
    muse, archive = live.join(), live.backup()
    later, names, journal = muse.remember(), set(live.data.rglob("*")), contents(live.authority)
    flags = ["--data", live.data, "--key", live.key, "--authority", live.authority]
    assert "in use" in sentence(Appliance.run(live, "restore", archive, *flags, exits=5))
    assert (set(live.data.rglob("*")), contents(live.authority)) == (names, journal)
    ok(muse.read(later))


def test_a_restore_cut_off_while_moving_into_place_is_simply_run_again(stopped, monkeypatch):
    rename = Path.rename

    def fail_on_the_database(path, target):
        if path.name == "musespace.db":
            raise OSError(5, "Input/output error")
        return rename(path, target)

    flags = ["--data", "restored", "--key", stopped.key, "--authority", stopped.authority]
    with monkeypatch.context() as failing:
        failing.setattr(Path, "rename", fail_on_the_database)
        assert "Input/output error" in sentence(stopped.run("restore", stopped.archive, *flags, exits=1))
    assert stopped.restored(stopped.archive).start().health() == "ok"


def test_discarding_memory_brings_back_a_replaced_master_key_and_says_so(live):
    old, archive = live.join().master, live.backup()
    heir = rotated(old)
    assert is_locked_out(old)
    live.stop()
    new = live.beside("second")
    flags = ["--data", new.data, "--key", live.key, "--authority", "new-journal", "--discard-memory"]
    assert "master key replaced since the backup works again" in live.run("restore", archive, *flags).stderr
    new.start()
    ok(old.get("/api/me"))
    assert is_locked_out(heir)


def test_discarding_memory_is_the_way_out_when_the_authority_is_lost(live):
    muse = live.join()
    record, archive = muse.remember("door code"), live.backup()
    live.stop()
    new = live.beside("second")
    command = ["restore", archive, "--data", new.data, "--key", live.key, "--authority", live.authority]
    assert "already holds a deletion journal" in sentence(live.run(*command, "--discard-memory", exits=4))

    shutil.rmtree(live.authority)
    assert "have returned" in live.run(*command, "--discard-memory").stderr
    assert [(line["seq"], line["reason"]) for line in new.start().burn_log()] == [(1, "memory_discarded")]
    assert refusal(muse.read(record)) == (401, "unknown_key")
    again = muse.master.with_scopes("memory:read", "memory:write")
    assert (again.read(record).status_code, again.find("door")) == (404, [])
    assert [again.remember("door again")["id"]] == again.find("door")
    new.stop()
    assert record["id"].encode() not in new.bytes_on_disk()
    assert "another instance's journal" in refused(live, archive, 4, data="third")
