import signal
import socket
import stat

import pytest

from appliance import files
from tests.harness import eventually, free_port
from tests.server.wire import answer_on, connect, is_listening


def one_sentence(done):
    assert done.stderr.startswith("Error: ")
    assert done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def test_a_first_run_says_what_to_do_next_and_keeps_its_secrets_private(new_appliance):
    site = new_appliance().start()
    site.stop()
    banner = site.log.read_text()
    for expected in (site.url, "only agents on this machine", f"{site.url}/muse.txt", str(site.key), "Please copy it"):
        assert expected in banner
    assert "AGE-SECRET" not in banner
    keys = {path.name: path.read_bytes() for path in site.key.parent.iterdir()}
    assert set(keys) == {"recovery.key", "signing.key", "continuity.key"}
    for path in (site.data, site.authority, *site.data.rglob("*"), *site.authority.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path

    site.log.unlink()
    site.start().stop()
    assert site.url in site.log.read_text()
    assert "Please copy it" not in site.log.read_text()
    assert {path.name: path.read_bytes() for path in site.key.parent.iterdir()} == keys


def test_a_data_directory_has_one_server_and_a_killed_one_leaves_no_lock(own):
    second = own.run("serve", "--listen", f"127.0.0.1:{free_port()}", exits=5)
    assert "in use by another appliance" in one_sentence(second)
    own.kill()
    with files.locked(own.data, wait=True):  # The executable's child takes a moment to follow its bootloader.
        assert not is_listening(own.port)
    own.start()


def test_a_first_run_saves_its_flags_and_later_ones_are_only_warned_about(new_appliance):
    site = new_appliance().start("--hosted-memory")
    assert site.restart().http.get("/api/memory-policy").json()["hosted"] is True
    assert site.restart("--no-hosted-memory").http.get("/api/memory-policy").json()["hosted"] is False
    assert "appliance config set hosted_memory" in site.log.read_text()
    site.stop()
    assert site.json("config", "show")["hosted_memory"] is True
    assert "an instance has only one" in one_sentence(site.run("serve", "--authority", "elsewhere", exits=2))


@pytest.mark.parametrize("variable", ["APPLIANCE_LISTEN", "APPLIANCE_METRICS_LISTEN"])
def test_a_busy_port_gets_one_sentence_and_nothing_is_made(new_appliance, variable):
    site = new_appliance(env={"APPLIANCE_LISTEN": "127.0.0.1:0"})
    with socket.create_server(("127.0.0.1", 0)) as busy:
        listen = f"127.0.0.1:{busy.getsockname()[1]}"
        assert f"Cannot listen on {listen}" in one_sentence(site.run("serve", exits=1, env={variable: listen}))
    assert not list(site.folder.iterdir())


def test_a_folder_that_cannot_be_made_or_is_someone_elses_gets_one_sentence(new_appliance, tmp_path):
    site = new_appliance(env={"APPLIANCE_LISTEN": "127.0.0.1:0"})
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "cat.jpg").write_text("a file")
    assert "has files but no musespace.db" in one_sentence(site.run("serve", "--data", "photos", exits=5))
    assert "cat.jpg" in one_sentence(site.run("serve", "--data", "photos/cat.jpg/data", exits=1))
    assert [path.name for path in (tmp_path / "photos").iterdir()] == ["cat.jpg"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_a_request_in_flight_finish_and_exits_0(new_appliance, number):
    site = new_appliance().start()
    with connect(site.port) as connection:
        connection.sendall(b"POST /api/auth/challenges HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: 2\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        site.process.send_signal(number)
        eventually(lambda: not is_listening(site.port))
        connection.sendall(b"{}")
        assert answer_on(connection)[1]["error"]["details"] == {"field": "intent"}
    assert site.process.wait(30) == 0
