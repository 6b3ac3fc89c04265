"""A copy of the data directory is never production, and old files never displace later writes."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import ANY, patch

import pytest

from appliance.config.datadir import DataDir
from appliance.config.home import IsCopy
from appliance.deletion import earlier_release, looks, presence
from appliance.storage.objects.places import open_store
from tests.harness import RECORDS, eventually, note, ok, refusal
from tests.recovery.instances import sentence
from tests.social.doings import publish

CLAIM = "appliance authority claim"


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.system_program)])
def production(request, new_instance, tmp_path, monkeypatch):
    """It runs, with its journal and its backups outside its data directory."""
    monkeypatch.setattr(presence, "RENEW_SECONDS", 0.2)
    monkeypatch.setattr(presence, "LATE_SECONDS", 1.5)
    monkeypatch.setattr(presence, "ANSWER_SECONDS", 1.5)
    monkeypatch.setattr(presence, "REMOTE_PAUSE_SECONDS", 0.1)
    monkeypatch.setattr("appliance.recovery.change_log.shipping.RETRY_SECONDS", [0.02])
    bucket = request.getfixturevalue("bucket") if request.param == "s3" else None
    place = bucket.url if bucket else tmp_path / "offsite"
    places = {"authority": f"{place}/authority", "backups": f"{place}/backups"}
    instance = new_instance(env=bucket and bucket.env, change_log=True, continuous_seconds=0.05, **places)
    instance.bucket, instance.backups = bucket, places["backups"]
    return instance.start()


on_a_folder = pytest.mark.parametrize("production", ["folder"], indirect=True)


def cases(name, *values):
    """Every value on a folder, and the first on S3 too."""
    on_s3 = pytest.param("s3", values[0], marks=pytest.mark.system_program)
    every = [on_s3, *(("folder", value) for value in values)]
    return pytest.mark.parametrize(("production", name), every, indirect=["production"])


def copy_of(instance, name="copy"):
    copy = instance.beside(name)
    subprocess.run(["/bin/cp", "-a", instance.data, copy.data], check=True)
    return copy


def put_back(instance, copy):
    instance.stop()
    shutil.rmtree(instance.data)
    subprocess.run(["/bin/cp", "-a", copy.data, instance.data], check=True)


def go_to_another_machine(monkeypatch, name="another"):
    """From here on, nothing of the first machine can be seen but what is in the stores."""
    monkeypatch.setattr("appliance.config.home._machine", lambda: name)
    monkeypatch.setattr("appliance.config.home._has_twin_at", lambda *_: False)
    monkeypatch.setattr(presence, "_boot", lambda: name)


@contextmanager
def as_if_killed(monkeypatch):
    """A server that stops in this block does not say so."""

    async def end(note):
        note._task.cancel()

    with monkeypatch.context() as patch:
        patch.setattr("appliance.server.presence_note.PresenceNote.end", end)
        yield


@contextmanager
def away(instance, place):
    if instance.bucket:
        name = place.rpartition("/")[2]
        instance.bucket.refusal = lambda _method, path, _headers: name in path and (403, "AccessDenied")
        yield
        instance.bucket.refusal = None
    else:
        elsewhere = Path(place).rename(f"{place}.away")
        yield
        elsewhere.rename(place)


def stored(instance):
    places = (instance.authority, instance.backups, f"{instance.backups}/changes")
    return [listed for place in places for listed in open_store(place).list() if listed.name != "head.json"]


def refused_start(copy):
    with pytest.raises(IsCopy, match=CLAIM) as refused:
        copy.start()
    copy.stop()
    return str(refused.value)


def texts(muse):
    return sorted(record["payload"]["text"] for record in muse.muse.pages(RECORDS))


def restored_texts(instance, muse):
    instance.stop()
    instance.restored(instance.json("config", "show")["backups"]).start()
    return texts(muse)


def claims(instance):
    return [line["reason"] for line in instance.burn_log() if line["kind"] == "journal"]


@cases("elsewhere", True, False)
def test_a_copy_of_a_running_server_ships_nothing_and_a_restore_has_all_16_writes(production, elsewhere, monkeypatch):
    muse = production.join()
    copy = copy_of(production.saved())
    written = sorted(muse.remember(f"write {number}")["payload"]["text"] for number in range(16))
    before = stored(production.saved())
    with monkeypatch.context() as patch:
        if elsewhere:
            go_to_another_machine(patch)
        assert f"the original is running, at {production.data}" in refused_start(copy)
        for command in (
            ("moderate", "delete-account", muse.handle, "--yes"),
            ("backup",),
            ("authority", "move", production.folder / "moved"),
            ("offsite", production.folder / "moved"),
        ):
            assert CLAIM in sentence(copy.run(*command, "--data", copy.data, exits=5))
    assert stored(production) == before
    assert texts(muse) == restored_texts(production, muse) == written


def test_a_command_on_a_copy_is_refused_while_the_original_is_stopped_too(production):
    muse = production.join()
    production.stop()
    copy = copy_of(production)
    copy.run("moderate", "delete-account", muse.handle, "--yes", "--data", copy.data, exits=5)
    production.start()
    ok(muse.get("/api/me"))


@on_a_folder
def test_a_forgotten_copy_stays_a_copy_after_the_original_has_been_moved_away(production):
    muse = production.join()
    production.stop()
    copy, moved = copy_of(production), production.beside("moved")
    production.data.rename(moved.data)
    moved.start().stop()
    copy.run("moderate", "delete-account", muse.handle, "--yes", "--data", copy.data, exits=5)
    moved.start()
    ok(muse.get("/api/me"))


def test_a_cloned_disk_is_refused_though_its_files_are_the_very_same(production, monkeypatch):
    clone = copy_of(production.saved())
    go_to_another_machine(monkeypatch)
    monkeypatch.setattr("appliance.config.home.standing", lambda _data: "home")
    assert "the original is running" in refused_start(clone)


def test_the_command_that_a_copy_names_makes_it_the_instance_with_every_write(production, monkeypatch):
    if production.bucket:  # An idle server there does not answer, and has nothing to ship.
        monkeypatch.setattr("appliance.recovery.restores.staging.LAST_CHANGES_SECONDS", 0)
        monkeypatch.setattr(looks, "ON_AN_OBJECT_STORE", looks.Lease(0.3, 0.5))
    muse = production.join()
    copy = copy_of(production.saved())
    muse.remember("after the copy")
    production.saved()
    copy.json("authority", "claim")
    assert eventually(lambda: muse.get("/api/me").is_error)
    assert refusal(muse.get("/api/me")) == (503, "instance_superseded")
    copy.start()
    muse.remember("on the copy")
    assert texts(muse) == restored_texts(copy, muse) == ["after the copy", "on the copy"]


@cases("elsewhere", True, False)
def test_a_move_by_copying_with_the_old_server_stopped_needs_no_command(production, elsewhere, monkeypatch):
    muse = production.join()
    muse.remember("before")
    production.stop()
    moved = copy_of(production)
    with monkeypatch.context() as patch:
        if elsewhere:
            go_to_another_machine(patch)
        moved.start()
        muse.remember("after")
        assert ok(muse.get("/v1/me/brief")).get("restored") is None
    assert production.start().health() == "superseded"
    production.stop()
    assert restored_texts(moved, muse) == ["after", "before"]


@cases("change", "power cut", "reboot", "new container", "mv", "chown")
def test_the_same_directory_needs_no_command_and_makes_no_claim_after_a(production, change, monkeypatch):
    muse = production.join()
    muse.remember("before")
    if change == "reboot":
        production.stop()
    with as_if_killed(monkeypatch):
        production.stop()
    if change in ("reboot", "power cut"):
        monkeypatch.setattr(presence, "_boot", lambda: "the next boot")
    elif change == "mv":
        moved = production.beside("moved")
        production.data.rename(moved.data)
        production = moved
    else:
        monkeypatch.setattr("appliance.config.home._machine", lambda: "a new container")
        if change == "chown":
            (production.data / "writer.id").chmod(0o640)
    production.start()
    assert (texts(muse), claims(production)) == (["before"], ["opened"])


def test_a_copy_does_not_take_over_from_a_server_that_is_only_silent(production, monkeypatch):
    with as_if_killed(monkeypatch):
        production.stop()
    copy = copy_of(production)
    go_to_another_machine(monkeypatch)
    assert "does not answer" in refused_start(copy)


@cases("since", "a kill", "a stop", "a new branch")
def test_old_files_that_are_put_back_replay_the_later_writes(production, since, monkeypatch):
    muse = production.join()
    forgotten = muse.remember("forgotten later")
    old = copy_of(production.saved())
    if since == "a new branch":
        production.stop()
        production.sql("UPDATE change_log SET branch = NULL, recording = 0")  # As an upgrade does.
        production.start()
    muse.remember("later")
    ok(muse.forget(forgotten))
    if since == "a kill":
        with as_if_killed(monkeypatch):
            production.saved().stop()
    put_back(production, old)
    production.start()
    muse.remember("latest")
    assert texts(muse) == restored_texts(production, muse) == ["later", "latest"]


@on_a_folder
def test_old_files_get_the_later_settings_and_keep_the_operators_own_edits(production):
    production.stop()
    old = copy_of(production.start().saved())
    production.run("config", "set", "registration", "closed", "--data", production.data)
    put_back(production, old)
    production.run("config", "set", "backup_days", "9", "--data", production.data)
    settings = production.start().json("config", "show")
    assert (settings["registration"], settings["backup_days"]) == ("closed", 9)


def test_old_files_stay_closed_while_the_later_writes_cannot_be_read(production):
    muse = production.join()
    old = copy_of(production.saved())
    muse.remember("later")
    put_back(production, old)
    with away(production, production.backups):
        production.start()
        assert refusal(muse.post(RECORDS, note())) == (503, "memory_closed")
    production.becomes("ok")
    assert texts(muse) == ["later"]


@on_a_folder
def test_current_files_are_served_while_the_backups_are_away(production, monkeypatch):
    muse = production.join()
    with as_if_killed(monkeypatch):
        production.saved().stop()
    with away(production, production.backups):
        production.start()
        muse.remember()


@on_a_folder
def test_only_a_flag_gives_up_the_later_writes(production):
    muse = production.join()
    old = copy_of(production.saved())
    muse.remember("later")
    put_back(production, old)
    with away(production, production.backups):
        assert "--as-is" in sentence(production.run("authority", "claim", "--data", production.data, exits=3))
        production.json("authority", "claim", "--as-is")
    production.start()
    muse.remember("instead")
    production.saved().stop()
    production.start()
    assert texts(muse) == restored_texts(production, muse) == ["instead"]


@on_a_folder
def test_a_backup_of_old_files_is_not_the_one_that_a_restore_follows(production):
    muse = production.join()
    old = copy_of(production.saved())
    production.stop()
    production.sql("UPDATE change_log SET branch = NULL, recording = 0")
    production.start()
    muse.remember("later")
    put_back(production, old)
    production.backup()
    assert restored_texts(production, muse) == ["later"]


def test_an_old_copy_that_holds_its_own_backups_catches_up_from_the_originals_or_is_refused(logged):
    muse = logged.join()
    near, far = copy_of(logged.saved(), "near"), copy_of(logged, "far")
    muse.remember("later")
    logged.stop()
    hidden = (logged.data / "backups").rename(logged.folder / "out of reach")
    assert "later writes" in refused_start(far)
    hidden.rename(logged.data / "backups")
    near.start()
    assert texts(muse) == ["later"]


@pytest.mark.parametrize("places", [(), ("authority", "backups")], ids=["default places", "elsewhere"])
def test_a_copy_of_a_stopped_server_of_an_earlier_release_is_refused_once_that_runs_again(
    new_instance, tmp_path, places
):
    original = new_instance(change_log=True, **{name: tmp_path / name for name in places}).start()
    original.join()
    original.saved().stop()
    copy = copy_of(original)
    (copy.data / "writer.home").unlink()
    with patch("appliance.deletion.presence.write"):
        next(original.authority.glob(".server-*")).unlink()
        original.start()
        assert "an earlier release" in refused_start(copy)
        original.stop()
    assert copy.start().health() == "ok"


@on_a_folder
@pytest.mark.parametrize("times", ["-a", "-r"], ids=["with their times", "without"])
def test_a_copy_of_a_running_server_of_an_earlier_release_is_refused_though_that_wrote_meanwhile(production, times):
    muse, copy = production.join(), production.beside("copy")
    subprocess.run(["/bin/cp", times, production.saved().data, copy.data], check=True)
    muse.remember("written during the copy")
    subprocess.run(["/bin/cp", times, *production.saved().data.glob("musespace.db*"), copy.data], check=True)
    production.stop()
    for made_by_this_release in (copy.data / "writer.home", *Path(production.authority).glob(".server-*")):
        made_by_this_release.unlink()
    copy.run("status", "--data", copy.data, exits=ANY)  # Any command closes the database, which removes the evidence.
    assert "an earlier release" in refused_start(copy)
    (production.data / "writer.home").unlink()
    assert production.start().health() == "ok"
    copy.json("authority", "claim")
    assert copy.start().health() == "ok"


@pytest.mark.parametrize("history", ["new", "restored", "given to another user while it runs"])
def test_the_original_of_an_earlier_release_is_not_taken_for_a_copy(logged, history):
    site = logged
    if history == "restored":
        logged.stop()
        site = logged.restored(logged.data / "backups").start()
    site.join()
    (site.saved().data / "writer.home").unlink()
    if history.startswith("given"):
        (site.data / "writer.id").chmod(0o640)
        site.run("status", "--data", site.data, exits=ANY)
        assert not (site.data / "writer.home").exists()
    else:  # As after a kill, which leaves the WAL.
        assert not earlier_release.was_copied(DataDir(site.data), site.data / "musespace.db-wal")


def test_old_files_serve_and_authorise_nothing_while_the_authority_is_away(production):
    muse = production.join()
    post = publish(muse, "Regretted")
    thief, doomed = muse.master, muse.credentials.key_id
    old = copy_of(production.saved())
    ok(muse.delete(f"/api/me/journals/{post['id']}"))
    put_back(production, old)
    with away(production, production.authority):
        production.start()
        for path in (f"/api/journals/{post['id']}", f"/api/muses/{muse.handle}", "/muse.txt", "/api/burn-log"):
            assert refusal(production.http.get(path)) == (503, "memory_closed")
        page = production.http.get(f"/journals/{post['id']}", headers={"accept": "text/html"})
        assert (page.status_code, "One moment" in page.text, "Regretted" in page.text) == (503, True, False)
        assert refusal(thief.delete("/api/me", {"confirm": muse.handle})) == (503, "memory_closed")
        assert (production.health(), production.http.get("/admin").status_code) == ("memory_closed", 200)
        assert refusal(thief.delete(f"/api/me/keys/{doomed}")) == (503, "authority_unavailable")
    production.becomes("ok")
    assert production.http.get(f"/api/journals/{post['id']}").status_code == 404
    assert refusal(muse.get("/api/me")) == (401, "unknown_key")
    assert ok(muse.master.delete(f"/api/me/keys/{doomed}"))["receipt"]["reason"] == "revoked"


def test_new_folders_ignore_themselves_in_git(new_instance, tmp_path, system_programs):
    instance = new_instance(change_log=True, backups=tmp_path / "backups").start()
    instance.saved().stop()
    instance.restored(tmp_path / "backups")
    (tmp_path / "mine.txt").write_text("The operator's own.")
    git = ["git", "-c", "safe.directory=*", "-c", "core.excludesFile=/dev/null", "-C", tmp_path]
    subprocess.run([*git, "init", "-q"], check=True)
    added = subprocess.run([*git, "add", "--dry-run", "."], check=True, capture_output=True, text=True).stdout
    assert added.splitlines() == ["add 'mine.txt'"]
