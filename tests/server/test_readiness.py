import resource
import shutil

import pytest

from tests.faults import faulty
from tests.harness import FROM_SOURCE, ROOT, eventually, ok, refusal


def cause(site):
    answer = site.http.get("/readyz", headers={"accept": "text/html"})
    return None if answer.is_success else answer.json()["error"]["details"]["cause"]


def test_ready_only_while_a_write_would_be_committed_and_journaled_and_asking_ships_nothing(own):
    position = own.saved().sql("SELECT shipped FROM change_log")
    assert ok(own.http.get("/readyz")) == {"status": "ready"}
    assert own.saved().sql("SELECT shipped FROM change_log") == position
    with own.authority_away():
        eventually(lambda: cause(own) == "authority_unavailable")
        assert refusal(own.http.get("/readyz")) == (503, "not_ready")
    eventually(lambda: cause(own) is None)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Only Linux can change another process's limits.")
def test_not_ready_while_the_database_cannot_be_written(own):
    resource.prlimit(own.saved().process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    assert cause(own) == "storage_unavailable"
    resource.prlimit(own.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    eventually(lambda: cause(own) is None)


def test_not_ready_while_a_template_or_a_static_file_is_missing(new_appliance, tmp_path):
    site = new_appliance()
    site.program = FROM_SOURCE  # It runs in tmp_path, and so from this copy.
    web = shutil.copytree(ROOT / "appliance", tmp_path / "appliance") / "web"
    assert cause(site.start()) is None
    for file in (web / "templates/front.html", web / "static/site/site.css", web / "templates"):
        away = file.rename(tmp_path / "away")
        assert cause(site) == "program_files_missing"
        away.rename(file)
        assert cause(site) is None


@pytest.mark.parametrize("part", ["writer", "journal"])
def test_the_death_of_a_vital_task_ends_the_process_with_an_error_and_loses_nothing(new_appliance, tmp_path, part):
    site = new_appliance("--hosted-memory")
    site.program = faulty.program("die", part)
    muse = site.start().join()
    record = muse.remember()
    (tmp_path / "die").touch()
    assert site.process.wait(30) == 1
    assert "died (MemoryError())" in site.log.read_text().splitlines()[-1]
    (tmp_path / "die").unlink()
    site.start()
    assert ok(muse.read(record)) == record
