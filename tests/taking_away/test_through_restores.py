"""Each case of cases.py, through each way of going back in time. All share one history, and one server for each way."""

import shutil
from types import SimpleNamespace

import pytest

from appliance.deletion import entries
from appliance.deletion.erasers import Erasers
from appliance.server.features import REGISTRY
from tests.harness import eventually
from tests.in_process import ApplianceWithInProcessCommands
from tests.recovery.change_logs import moment
from tests.taking_away import offline
from tests.taking_away.cases import CASES

# The two that are left out need a restore without the journal, and are in tests/memory/test_quarantine.py.
KINDS = {eraser.kind for eraser in REGISTRY.erasers} - {"memory_reclaim", "memory_discard"}
KINDS -= {"block", "blocking", "follow", "friendship"}  # Only earlier releases wrote these; see test_order.py.


@pytest.fixture(scope="module")
def history(tmp_path_factory, program):
    """A stopped server on which every case was set up, then backed up, and then taken away."""
    folder = tmp_path_factory.mktemp("history")
    site = ApplianceWithInProcessCommands(folder, "--hosted-memory", program=program, is_eager=True).start()
    try:
        running = {name: case(site) for name, case in CASES.items()}
        is_gone = {name: next(steps) for name, steps in running.items()}
        assert [name for name, check in is_gone.items() if check(site)] == []
        site.stop()
        archive, before = site.backup(), moment()
        old_files = shutil.copytree(site.data, folder / "old-files")
        site.start()
        for steps in running.values():
            assert list(steps) == []
        eventually(lambda: is_gone["open_registration"](site))  # A server reads its settings once a second.
        assert [name for name, check in is_gone.items() if not check(site)] == []
    finally:
        site.stop()
    return SimpleNamespace(site=site, archive=archive, before=before, old_files=old_files, is_gone=is_gone)


def an_older_archive(history, new):
    new.json("restore", history.archive, "--archive-only", "--key", history.site.key, "--authority", new.authority)


def the_change_log_up_to_a_moment(history, new):
    """From the instance's first archive, so that everything that was taken away has to be replayed."""
    first, flags = min(history.site.data.glob("backups/*.age")), ["--key", history.site.key, "--at", history.before]
    assert new.json("restore", first, "--authority", new.authority, *flags)["changes_applied"] > len(CASES)


def old_files_copied_back(history, new):
    """They are kept from catching up with the change log, so that only the journal can undo what came after them."""
    shutil.copytree(history.old_files, new.data)
    new.json("authority", "claim", "--as-is")


@pytest.fixture(scope="module", params=[an_older_archive, the_change_log_up_to_a_moment, old_files_copied_back])
def gone_back(request, history, tmp_path_factory, program):
    """Each way fills a new data directory, which has a copy of the authority to itself."""
    new = ApplianceWithInProcessCommands(tmp_path_factory.mktemp("back"), program=program, port=history.site.port)
    shutil.copytree(history.site.authority, new.authority)
    request.param(history, new)
    yield new.start()
    new.stop()
    assert "Traceback" not in new.log.read_text()


def test_what_was_taken_away_stays_away(history, gone_back):
    """The cases are one test, since workers would share out many, and each would then make the history again."""
    assert [name for name in CASES if not history.is_gone[name](gone_back)] == []


@pytest.fixture
def journal(history):
    return offline.write(history.site.data, entries.shipped)


@pytest.fixture
def old_files(history, tmp_path):
    return shutil.copytree(history.old_files, tmp_path / "musespace")


def test_the_cases_use_every_kind_of_entry(journal):
    assert {line.kind for line, _ in journal} == KINDS | {entries.JOURNAL}


def test_the_drill_passes_although_later_entries_reverse_earlier_ones(history):
    assert history.site.json("restore-drill", history.archive, "--archive-only")["ok"]


def test_an_entry_that_is_left_unapplied_is_found(journal, old_files):
    """Applies the journal in order. Any entry that changes a row must have counted as a survivor until then."""

    def apply_all(tx):
        erasers, noticed = tx.services[Erasers], set()
        for position, shipped in enumerate(journal):
            if not entries.line_of(tx, shipped.entry.id):
                if erasers.survives(tx, shipped.entry):
                    assert erasers.first_survivor(tx, iter(journal[: position + 1])) == shipped
                    noticed.add(shipped.line.kind)
                erasers.apply(tx, shipped.entry)
        assert erasers.first_survivor(tx, iter(journal)) is None
        return noticed

    assert offline.write(old_files, apply_all) == KINDS
