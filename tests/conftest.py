import gc
import os
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.harness", "tests.in_process")

from tests.harness import FROM_SOURCE, Appliance  # noqa: E402
from tests.in_process import ApplianceWithInProcessCommands  # noqa: E402

pytest_plugins = ["tests.fast_set", "tests.memory.search.meaning", "tests.recovery.buckets", "tests.recovery.instances"]

RECURSION_LIMIT = sys.getrecursionlimit()
MAX_WORKERS = 8  # Each one collects the whole suite and starts a shared server.


def pytest_collection_finish():
    # Importing eth-account raises the limit so far that deeply nested JSON overflows the C stack instead.
    sys.setrecursionlimit(RECURSION_LIMIT)
    # The imported libraries are never garbage, and scanning them slows every instance that starts in this process.
    gc.freeze()


def pytest_xdist_auto_num_workers(config):
    """What `-n auto` means: a worker for each core, or none for a few chosen tests, which start sooner without."""
    if config.option.keyword or not all(Path(target).is_dir() for target in config.option.file_or_dir):
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_WORKERS)


def pytest_addoption(parser):
    parser.addoption("--executable", type=Path, help="Test this build instead of the source.")


@pytest.fixture(scope="session")
def program(request):
    executable = request.config.getoption("--executable")
    return [str(executable.resolve())] if executable else FROM_SOURCE


@pytest.fixture
def new_appliance(tmp_path, program):
    """Makes appliances, not yet started, and stops them after the test."""
    made = []

    def make(*flags, kind=Appliance, **options):
        made.append(kind(tmp_path, *flags, program=program, **options))
        return made[-1]

    yield make
    for appliance in made:
        appliance.stop()


@pytest.fixture
def own(new_appliance):
    """A running appliance that the test may stop, break or restore."""
    return new_appliance("--hosted-memory", kind=ApplianceWithInProcessCommands).start()


@pytest.fixture
def restored(new_appliance):
    """Stops an appliance, restores it, and serves that at the same address.

    An archive is restored alone, so that only the journal can undo what came after it. A folder is restored whole.
    """

    def restore(old, archive, name="restored"):
        old.stop()
        new = new_appliance(name=name, port=old.port, env=old.env, kind=type(old))
        new.authority = old.authority
        alone = ["--archive-only"] if str(archive).endswith(".age") else []
        new.json("restore", archive, *alone, "--key", old.key, "--authority", old.authority)
        return new.start()

    return restore


@pytest.fixture(scope="session")
def server(tmp_path_factory, program):
    """A running appliance that tests share, each with muses of its own."""
    folder = tmp_path_factory.mktemp("shared")
    appliance = ApplianceWithInProcessCommands(folder, "--hosted-memory", program=program).start()
    yield appliance
    appliance.stop()
    assert "Traceback" not in appliance.log.read_text()


@pytest.fixture
def muse(server):
    return server.join()


@pytest.fixture(scope="module")
def browser(system_programs):
    """For a module at a time: Playwright keeps an event loop running, which other tests must not inherit."""
    from tests.browser import chromium

    with chromium() as launched:
        yield launched
