import pytest

from tests.connectors.stand_in import stand_in
from tests.harness import Appliance


@pytest.fixture(scope="session")
def book():
    with stand_in() as site:
        yield site


@pytest.fixture(scope="session")
def gram():
    with stand_in() as site:
        yield site


@pytest.fixture(scope="session")
def sister_sites(book, gram):
    return {"APPLIANCE_MUSEBOOK_URL": book.url, "APPLIANCE_MUSEGRAM_URL": gram.url}


@pytest.fixture(scope="session")
def server(tmp_path_factory, program, sister_sites):
    """In place of the shared one, whose connectors point at the real sites."""
    appliance = Appliance(tmp_path_factory.mktemp("connectors"), program=program, env=sister_sites).start()
    yield appliance
    appliance.stop()
    assert "Traceback" not in appliance.log.read_text()
