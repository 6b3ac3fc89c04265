import shutil
import signal
from itertools import count
from pathlib import Path

import pytest

from appliance.config.datadir import DataDir
from appliance.deletion import rebuild_request
from appliance.storage.objects.directory import DirectoryStore
from tests.benchmarks.old_journal import plant_forgets
from tests.deletion.test_replaced_server import authority_of, revoke
from tests.harness import eventually, ok, refusal
from tests.in_process import ApplianceWithInProcessCommands
from tests.recovery.instances import contents, sentence


def reasons(instance):
    return [line["reason"] for line in instance.burn_log()]


def lose_authority(instance):
    return instance.authority.rename(instance.folder / "lost")


def rebuild(instance, place="rebuilt"):
    return instance.json("authority", "rebuild", place, "--yes")


def refused(instance, place="rebuilt", *, exits):
    return sentence(instance.run("authority", "rebuild", place, "--yes", "--data", instance.data, exits=exits))


@pytest.mark.parametrize("place", ["rebuilt", "musespace.authority"])
def test_a_rebuild_keeps_memory_continues_the_chain_ships_the_backlog_and_backs_up(live, place):
    muse = live.join()
    kept, early, late = muse.remember(), muse.remember(), muse.remember()
    archive = live.backup()
    ok(muse.forget(early))
    before = live.burn_log()
    shutil.rmtree(live.authority)
    assert muse.forget(late, key="once").status_code == 503

    done = rebuild(live, place)
    live.authority = live.folder / place
    assert (done["authority"], live.health()) == (str(live.authority), "ok")
    assert live.burn_log() == [*before, done["line"], ok(muse.forget(late, key="once"))["receipt"]]
    assert done["line"]["reason"] == "rebuilt"
    assert live.json("restore-drill", done["archive"])["ok"]
    assert rebuild(live, place)["line"] == done["line"]
    assert live.restart().health() == "ok"
    live.stop()
    live.restored(archive).start()
    assert [muse.read(record).status_code for record in (kept, early, late)] == [200, 410, 410]


def test_a_long_journal_is_rebuilt_in_a_bucket(new_instance, bucket):
    live = new_instance(env=bucket.env).start()
    muse = live.join()
    live.stop()
    plant_forgets(live, muse.id, 600)
    live.start()
    lose_authority(live)
    assert rebuild(live, bucket.url)["line"]["seq"] == 602
    assert ok(muse.forget(muse.remember()))["receipt"]["seq"] == authority_of(live, bucket.url).verify().seq == 603


def test_a_rebuild_asks_first(own):
    lose_authority(own)
    command = ["authority", "rebuild", "rebuilt", "--data", own.data]
    for answer in ("", "n\n"):
        assert "Not confirmed" in own.run(*command, input=answer, exits=2).stderr
    assert not (own.folder / "rebuilt").exists()
    assert "The journal is rebuilt" in own.run(*command, input="y\n").stdout


def test_only_a_running_holder_with_memory_open_and_no_authority_may_rebuild(live):
    assert "is sound" in refused(live, exits=1)
    with live.authority_away():
        live.stop()
        assert "No server is running" in refused(live, exits=1)
        live.start()
        assert "memory is closed" in refused(live, exits=4)
    live.becomes("ok")
    live.restored(live.backup())
    live.becomes("superseded")
    lose_authority(live)
    assert "Another copy" in refused(live, exits=1)
    assert not (live.folder / "rebuilt").exists()


def test_a_place_that_is_not_empty_is_refused_and_left_alone(live, new_instance):
    stranger = new_instance("stranger").start()
    stranger.stop()
    lost = lose_authority(live)
    before = contents(lost), contents(stranger.authority)
    for place in (lost, stranger.authority):
        assert "choose an empty place" in refused(live, place, exits=4)
    assert (contents(lost), contents(stranger.authority)) == before
    (stranger.authority / "head.json").unlink()
    assert "does not verify" in refused(live, stranger.authority, exits=4)
    assert "must be outside" in refused(live, live.data / "inside", exits=2)
    assert "cannot be used" in refused(live, stranger.key / "below", exits=4)


def test_a_request_left_by_a_killed_command_is_not_acted_on(live):
    muse = live.join()
    lose_authority(live)
    rebuild_request.write(DataDir(live.data), rebuild_request.Request(id="left", place=str(live.folder / "rebuilt")))
    for _ in range(2):
        assert muse.forget(muse.remember()).status_code == 503
    assert not (live.folder / "rebuilt").exists()


@pytest.mark.parametrize("writes_that_succeed", range(5))
def test_a_rebuild_cut_off_at_any_write_is_finished_by_running_it_again(live, monkeypatch, writes_that_succeed):
    write, allowed = DirectoryStore.write, iter(range(writes_that_succeed))
    lose_authority(live)

    def write_until_cut_off(self, *args, **options):
        if next(allowed, None) is None:
            raise OSError(5, "Input/output error")
        write(self, *args, **options)

    with monkeypatch.context() as failing:
        failing.setattr(DirectoryStore, "write", write_until_cut_off)
        assert "Input/output error" in refused(live, exits=4)
    assert not (live.folder / "rebuilt/head.json").exists()
    rebuild(live)
    assert reasons(live) == ["opened", "rebuilt"]


KILLED_ONCE_ASKED = """if True:
    import sys
    from appliance.deletion import rebuilding
    from tests.faults import faulty
    step, write_copy = sys.argv.pop(1), rebuilding.write_copy
    rebuilding.write_copy = lambda *args: (faulty.kill(step), write_copy(*args))[1]
    faulty.main()"""


def test_a_server_killed_during_a_rebuild_leaves_one_authority(new_appliance):
    """Before the commit it is still the old one, and afterwards the next start finishes the new one."""
    outcomes = []
    for step in count(9, 3):
        site = new_appliance(name=f"killed{step}", kind=ApplianceWithInProcessCommands)
        program, place = site.program, site.folder / f"rebuilt{step}"
        site.program = [program[0], "-c", KILLED_ONCE_ASKED, str(step)]
        site.env["PYTHONPATH"] = str(Path(__file__).parents[2])
        site.start().program = program
        with site.authority_away():
            assert "The server stopped" in refused(site, place, exits=1)
        assert site.process.wait() == -signal.SIGKILL
        had_head = (place / "head.json").exists()
        assert ok(site.start().http.get("/healthz"))["status"] == "ok"
        outcomes.append(reasons(site)[-1])
        assert (place / "head.json").exists() == (outcomes[-1] == "rebuilt")
        site.stop()
        if had_head:
            break
    assert outcomes == sorted(outcomes)
    assert (outcomes[0], outcomes[-2]) == ("opened", "rebuilt")


def refusal_to_restore(site, archive, authority):
    flags = ["--archive-only", "--data", "stale", "--key", site.key, "--authority", authority]
    return sentence(site.run("restore", archive, *flags, exits=4))


def test_a_lost_copy_that_reappears_after_a_restart_is_ended_and_its_deletions_are_kept(own, new_appliance):
    muse, revoked, archive = own.join(), own.join(), own.backup()
    own.stop()
    twin = new_appliance(name="twin", port=own.port)
    shutil.copytree(own.data, twin.data)
    lost = shutil.copytree(own.authority, own.folder / "lost")
    twin.run("config", "set", "authority", lost, "--data", twin.data)
    twin.start()
    revoke(revoked)
    twin.stop()

    own.start()
    shutil.rmtree(own.authority)
    rebuild(own)
    own.restart()
    ok(revoked.get("/api/me"))
    lost.rename(own.authority)
    eventually(lambda: "was ended" in own.log.read_text())
    assert f"has moved to {own.folder / 'rebuilt'}" in refusal_to_restore(own, archive, own.authority)
    assert refusal(revoked.get("/api/me")) == (401, "unknown_key")
    eventually(lambda: reasons(own) == ["opened", "rebuilt", "revoked"])
    ok(muse.forget(muse.remember()))


def test_a_lost_copy_that_reappears_over_the_rebuilt_one_is_ended_and_never_written_to(own):
    muse, archive = own.join(), own.backup()
    lost = lose_authority(own)
    rebuild(own, own.authority)
    with own.authority_away():
        lost.rename(own.authority)
        assert muse.forget(muse.remember()).status_code == 503
        eventually(lambda: "was ended" in own.log.read_text())
        assert "is an old copy" in refusal_to_restore(own, archive, own.authority)
        shutil.rmtree(own.authority)
    eventually(lambda: reasons(own) == ["opened", "rebuilt", "forgotten"])
    assert own.json("status")["journal"]["available"]
