import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.harness")

from tests.harness import FROM_SOURCE, Appliance  # noqa: E402

RECURSION_LIMIT = sys.getrecursionlimit()


def pytest_collection_finish():
    """Importing eth-account raises the limit so far that deeply nested JSON overflows the C stack instead."""
    sys.setrecursionlimit(RECURSION_LIMIT)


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

    def make(*flags, **options):
        made.append(Appliance(tmp_path, *flags, program=program, **options))
        return made[-1]

    yield make
    for appliance in made:
        appliance.stop()


@pytest.fixture
def own(new_appliance):
    """A running appliance that the test may stop, break or restore."""
    return new_appliance("--hosted-memory").start()


@pytest.fixture
def restored(new_appliance):
    """Stops an appliance, restores an archive of it, and serves that at the same address."""

    def restore(old, archive, name="restored"):
        old.stop()
        new = new_appliance(name=name, port=old.port, env=old.env)
        new.authority = old.authority
        new.json("restore", archive, "--key", old.key, "--authority", old.authority)
        return new.start()

    return restore


@pytest.fixture(scope="session")
def server(tmp_path_factory, program):
    """A running appliance that tests share, each with muses of its own."""
    appliance = Appliance(tmp_path_factory.mktemp("shared"), "--hosted-memory", program=program).start()
    yield appliance
    appliance.stop()
    assert "Traceback" not in appliance.log.read_text()


@pytest.fixture
def muse(server):
    return server.join()


@pytest.fixture(scope="module")
def browser():
    """For a module at a time: Playwright keeps an event loop running, which other tests must not inherit."""
    from tests.browser import chromium

    with chromium() as launched:
        yield launched
