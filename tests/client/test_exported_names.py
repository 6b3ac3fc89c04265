import subprocess
import sys

import pytest

from appliance import client
from appliance.client import Api, Muse, join


def test_the_declared_names_are_enough_to_join_and_write(server, tmp_path):
    join(tmp_path / "ada.json", server.url, "declared-ada").transport.close()
    with Muse.load(tmp_path / "ada.json") as muse:
        assert Api(muse).sign_guestbook("declared-ada", "Hello").author.handle == "declared-ada"


def test_every_declared_name_exists_and_no_other_is_made_up():
    assert [getattr(client, name).__name__.rpartition(".")[2] for name in client.__all__] == client.__all__
    with pytest.raises(AttributeError, match="Musee"):
        _ = client.Musee


def test_the_client_loads_none_of_the_server():
    script = "from appliance.client import *; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    packages = {name.split(".")[1] for name in loaded if name.startswith("appliance.")}
    assert packages == {"client", "protocol", "files", "background"}
