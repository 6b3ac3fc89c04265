import pytest

from tests.homes import Home


@pytest.fixture
def new_home(tmp_path, program):
    homes = []

    def make(name="home"):
        homes.append(Home(tmp_path / name, program))
        return homes[-1]

    yield make
    for home in homes:
        home.stop()


@pytest.fixture
def home(new_home):
    return new_home()
