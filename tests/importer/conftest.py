import pytest

from tests.importer.owners import Owner


@pytest.fixture
def owner(server, tmp_path):
    return Owner(server.url, tmp_path)
