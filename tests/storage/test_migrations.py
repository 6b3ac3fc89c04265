import re
import sys

import pytest

from appliance.storage import migrations
from tests.harness import ok

NEXT = migrations.current_version() + 1


def later_release(step):
    """This appliance with one more migration."""
    script = f"from appliance.storage.migrations import STEPS; STEPS[{NEXT}] = {step!r}"
    return [sys.executable, "-c", f"{script}; from appliance.cli.main import main; main()"]


@pytest.fixture
def stopped(own):
    muse = own.join()
    own.kept = muse, muse.remember("kept")
    own.stop()
    return own


def test_an_upgrade_takes_an_archive_first_which_the_older_release_restores(stopped, restored):
    muse, record = stopped.kept
    this_release, stopped.program = stopped.program, later_release("CREATE TABLE added (x TEXT) STRICT")
    stopped.start()
    assert ok(muse.read(record)) == record
    assert stopped.sql("PRAGMA user_version") == [(NEXT,)]
    archive = re.search(r'The way back is the archive ([^"]+)', stopped.log.read_text())[1]
    assert len(list((stopped.data / "backups").glob("*.age"))) == 3  # One more for each branch of the change log.
    assert stopped.json("restore-drill")["ok"]
    assert stopped.json("restore-drill", archive, "--archive-only")[
        "ok"
    ]  # The later release migrates what it restores.
    stopped.stop()

    stopped.program = this_release
    before = stopped.bytes_on_disk()
    assert "newer" in stopped.run("serve", exits=1).stderr
    assert stopped.bytes_on_disk() == before
    restored(stopped, archive)
    assert ok(muse.read(record)) == record


@pytest.mark.parametrize(
    "step", ["CREATE TABLE added (x); SELECT nonsense", "CREATE TABLE added (x); DELETE FROM muse"]
)
def test_a_migration_that_fails_or_breaks_foreign_keys_changes_nothing(stopped, step):
    muse, record = stopped.kept
    this_release, stopped.program = stopped.program, later_release(step)
    assert "unchanged" in stopped.run("serve", exits=1).stderr
    stopped.program = this_release
    stopped.start()
    assert stopped.sql("SELECT name FROM sqlite_schema WHERE name = 'added'") == []
    assert ok(muse.read(record)) == record


def test_every_table_is_strict(server):
    assert (
        server.sql("SELECT name FROM pragma_table_list WHERE type = 'table' AND NOT strict AND name NOT LIKE 'sqlite%'")
        == []
    )
