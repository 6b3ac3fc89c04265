import pytest

from tests.harness import Appliance
from tests.memory.transfer.test_handoff import Traveller


@pytest.fixture(scope="module")
def other(tmp_path_factory, program):
    appliance = Appliance(tmp_path_factory.mktemp("other"), "--hosted-memory", program=program).start()
    yield appliance
    appliance.stop()


@pytest.fixture
def traveller(tmp_path, server):
    return Traveller(tmp_path, server)
