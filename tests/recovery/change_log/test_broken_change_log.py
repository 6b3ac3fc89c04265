"""A piece of the change log that is in doubt is never applied, and is never passed over in silence."""

import re
import shutil
from types import SimpleNamespace

import msgspec
import pytest

from appliance.recovery.change_log import pieces
from tests.harness import ok
from tests.recovery.change_log.test_change_log import texts
from tests.recovery.change_logs import backups_of, in_pieces, moment, piece_files, piece_store
from tests.recovery.instances import Instance, flip_a_bit
from tests.recovery.restores.test_restore import refused
from tests.recovery.test_drill import failures


@pytest.fixture
def log(logged):
    """A stopped instance whose last three pieces each hold one record."""
    muse = logged.join()
    in_pieces(logged, muse, "one")
    before_two = moment()
    in_pieces(logged, muse, "two", "three")
    logged.stop()
    place = backups_of(logged)
    return SimpleNamespace(site=logged, muse=muse, place=place, before_two=before_two, files=piece_files(place)[-3:])


def rewritten(log, **changes):
    """The second record's piece, changed by someone who has the recovery key."""
    store = piece_store(log.site)
    stored = next(one for one in store.list() if one.name == log.files[1].name)
    (piece,) = store.read([stored])
    log.files[1].unlink()
    return store.write(stored.branch, msgspec.structs.replace(piece, **changes))[0]


def missing(log):
    log.files[1].unlink()
    return f"just before {log.files[2].name}, are missing"


def altered(log):
    flip_a_bit(log.files[1])
    return f"{log.files[1].name} has been altered"


def cut_short(log):
    log.files[1].write_bytes(b"")
    return f"{log.files[1].name} has been altered"


def reordered(log):
    two, three = (path.read_bytes() for path in log.files[1:])
    log.files[1].write_bytes(three)
    log.files[2].write_bytes(two)
    return f"{log.files[1].name} has been altered, or is another piece"


def of_another_instance(log):
    stranger = Instance(log.site.folder, "stranger", change_log=True).start()
    stranger.join()
    stranger.stop()
    shutil.copy(piece_files(stranger.data / "backups")[-1], log.files[1])
    return f"{log.files[1].name} has been altered, or is another piece"


def of_another_copy(log):
    return f"{rewritten(log, previous=b'another history')} is from another copy"


def of_another_schema(log):
    return f"{rewritten(log, schema='another')} was made for tables other than the archive's"


def of_a_newer_release(log):
    return f"{rewritten(log, version=pieces.FORMAT_VERSION + 1)} has format version 2"


def missing_its_end(log):
    for path in log.files[1:]:
        path.unlink()
    return "are missing"


DAMAGE = [
    missing,
    altered,
    cut_short,
    reordered,
    of_another_instance,
    of_another_copy,
    of_another_schema,
    of_a_newer_release,
    missing_its_end,
]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_piece_is_named_with_the_last_good_moment_and_at_goes_on_from_there(log, damage):
    named = damage(log)
    complaint = refused(log.site, log.place, 3)
    assert named in complaint
    last_good = re.search(r"add --at (\S+)$", complaint)[1]
    assert last_good <= log.before_two
    assert named in failures(log.site, exits=3)["database"]

    new = log.site.restored(log.place, "--at", last_good).start()
    assert (texts(log.muse), new.outcome["data_as_of"]) == (["one"], last_good)


@pytest.mark.parametrize("damage", [missing, altered])
def test_at_goes_no_further_than_the_damage(log, damage):
    damage(log)
    flags = ["--data", "new", "--key", log.site.key, "--authority", log.site.authority, "--at", moment()]
    assert "The last good moment" in log.site.run("restore", log.place, *flags, exits=3).stderr
    new = log.site.restored(log.place, "--at", log.before_two)
    assert bool(new.outcome["warnings"]) == (damage is missing)
    assert new.sql("SELECT count(*) FROM memory_record") == [(1,)]


def test_a_change_that_does_not_fit_the_database_stops_the_replay(logged):
    muse = logged.join()
    logged.saved().sql("INSERT INTO invite VALUES ('invite_x', 'x', 0, 1, 9e15)")  # Behind the log's back.
    in_pieces(logged, muse, "one")
    logged.run("invite", "revoke", "invite_x", "--data", logged.data)
    logged.stop()
    assert "does not fit the database (the table invite)" in refused(logged, backups_of(logged), 3)


def test_changes_whose_archive_is_gone_are_not_passed_over(logged):
    muse = logged.join()
    logged.stop()
    logged.sql("UPDATE change_log SET recording = 0")
    in_pieces(logged.start(), muse, "on the second branch")
    logged.stop()
    max(backups_of(logged).glob("*.age")).unlink()
    complaint = refused(logged, backups_of(logged), 3)
    assert "builds on is missing" in complaint
    logged.restored(backups_of(logged), "--at", complaint.rpartition(" ")[2]).start()
    assert texts(muse) == []


def test_the_drill_notices_a_log_that_lacks_what_the_live_database_shipped(logged):
    in_pieces(logged, logged.join(), "one", "two")
    piece_files(backups_of(logged))[-1].unlink()
    assert "the live database has shipped" in failures(logged, exits=3)["database"]


@pytest.mark.parametrize("witness", ["archive", "change log"])
def test_an_old_copy_of_the_authority_is_refused_if_the_backups_have_seen_more(logged, witness):
    muse, place = logged.join(), backups_of(logged)
    secret, first = muse.remember(), logged.backup()
    older = shutil.copytree(logged.authority, logged.folder / "older")
    ok(muse.forget(secret))
    logged.stop()
    if witness == "archive":
        logged.backup()
        shutil.rmtree(place / "changes")
    logged.authority = older

    for source in (first, place):
        alone = ["--archive-only"] if source == first else []
        away = ["--data", "absent", "--key", logged.key, "--authority", older]
        assert "truncated" in failures(logged, source, *alone, *away, exits=4)["authority"]
        assert "truncated" in refused(logged, source, 4, *alone)
    named = {"archive": ".age saw line 2", "change log": ".changes saw line 2"}[witness]
    assert named in refused(logged, first, 4, "--archive-only")


def test_with_no_witness_the_drill_and_the_restore_say_so(logged):
    logged.stop()
    flags = ["--key", logged.key, "--authority", logged.authority]
    assert "Nothing witnessed" not in logged.run("restore-drill").stdout
    assert "Nothing witnessed" in logged.run("restore-drill", backups_of(logged), "--data", "absent", *flags).stdout
    assert "Nothing witnessed" in logged.run("restore", backups_of(logged), "--data", "new", *flags).stdout
