import json
import socket
import ssl
import stat
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest

from appliance.client.transport import sign
from appliance.config import certificate_files
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from tests.harness import eventually, free_port, require_program
from tests.server.wire import connect, presented, running, self_signed


def trusting(**roots):
    return httpx.Client(verify=ssl.create_default_context(**roots), trust_env=False, timeout=30)


def serving(appliance, *flags):
    command = [*appliance.program, "serve", "--listen", f"127.0.0.1:{appliance.port}", *flags]
    return running(command, appliance.port, appliance.log, env=appliance.env, cwd=appliance.folder)


@pytest.fixture(scope="module")
def pebble(tmp_path_factory, system_programs):
    with running_pebble(tmp_path_factory.mktemp("pebble"), free_port()) as issuer:
        yield issuer


@contextmanager
def running_pebble(folder, http_port):
    """An ACME authority that really validates: it fetches the challenge from the domain, on `http_port`."""
    chain, key = self_signed(folder)
    port, management = free_port(), free_port()
    config = {
        "listenAddress": f"127.0.0.1:{port}",
        "managementListenAddress": f"127.0.0.1:{management}",
        "certificate": str(chain),
        "privateKey": str(key),
        "httpPort": http_port,
        "tlsPort": free_port(),
    }
    (folder / "pebble.json").write_text(json.dumps({"pebble": config}))
    command = [require_program("pebble"), "-config", folder / "pebble.json"]
    env = {"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "0"}
    with running(command, management, folder / "log", env=env), trusting(cafile=chain) as http:
        yield SimpleNamespace(
            root=http.get(f"https://localhost:{management}/roots/0").text,
            http_port=http_port,
            env={
                "APPLIANCE_ACME_DIRECTORY": f"https://localhost:{port}/dir",
                "APPLIANCE_ACME_CA_FILE": str(chain),
                "APPLIANCE_HTTP_LISTEN": f"127.0.0.1:{http_port}",
            },
        )


def test_a_domain_gets_a_certificate_keeps_it_and_renews_it_when_it_is_old(new_appliance, pebble, tmp_path):
    site = new_appliance(env=pebble.env)
    origin, stored = f"https://localhost:{site.port}", site.data / "tls" / "localhost" / "localhost.pem"
    with serving(site, "--domain", "localhost") as process, trusting(cadata=pebble.root) as http:
        first = eventually(lambda: presented(site.port), 60)
        assert http.get(f"{origin}/.well-known/agent.json").json()["url"] == origin
        moved = http.get(f"http://127.0.0.1:{pebble.http_port}/u/a%20b?x=1", headers={"host": "elsewhere.example"})
        assert (moved.status_code, moved.headers["location"]) == (308, f"{origin}/u/a%20b?x=1")
    assert process.returncode == 0
    assert {stat.S_IMODE(path.stat().st_mode) for path in stored.parent.iterdir()} == {0o600}

    with serving(site):
        assert presented(site.port) == first
    assert site.log.read_text().count("Got a certificate") == 1

    chain, key = self_signed(tmp_path, days_old=61, days_left=29)
    stored.write_bytes(key.read_bytes() + chain.read_bytes())
    with serving(site), trusting(cadata=pebble.root) as http:
        eventually(lambda: "Pebble" in presented(site.port).issuer.rfc4514_string(), 60)
        assert presented(site.port) != first
        assert http.get(f"{origin}/healthz").is_success


def test_a_failed_validation_is_explained_and_the_old_certificate_stays(new_appliance, pebble, tmp_path):
    site = new_appliance(env=pebble.env | {"APPLIANCE_HTTP_LISTEN": f"127.0.0.1:{free_port()}"})
    site.env["APPLIANCE_ACME_EMAIL"] = "operator@muses.example"
    chain, key = self_signed(tmp_path, days_old=80, days_left=10)
    new_appliance().start().stop()
    (site.data / "tls" / "localhost").mkdir(parents=True)
    (site.data / "tls" / "localhost" / "localhost.pem").write_bytes(key.read_bytes() + chain.read_bytes())
    with serving(site, "--domain", "localhost"), trusting(cafile=chain) as http:
        eventually(lambda: "port 80 is open" in site.log.read_text(), 60)
        assert http.get(f"https://localhost:{site.port}/healthz").is_success
    assert "Traceback" not in site.log.read_text()


def test_a_silent_authority_does_not_hold_up_a_stop(new_appliance):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        directory = f"https://127.0.0.1:{silent.getsockname()[1]}/dir"
        site = new_appliance(env={"APPLIANCE_ACME_DIRECTORY": directory, "APPLIANCE_HTTP_LISTEN": "127.0.0.1:0"})
        silent.settimeout(60)
        with serving(site, "--domain", "localhost") as process, silent.accept()[0]:
            assert presented(site.port) is None
            process.terminate()
            assert process.wait(30) == 0


def test_an_own_certificate_serves_signed_requests_and_is_followed_when_replaced(new_appliance, tmp_path):
    chain, key = self_signed(tmp_path)
    site = new_appliance(env={"APPLIANCE_HEADER_SECONDS": "2"})
    origin = f"https://localhost:{site.port}"
    muse = site.start().join()
    site.stop()
    with serving(site, "--origin", origin, "--tls-certificate", chain.name, "--tls-key", key.name):
        with trusting(cafile=chain) as http:
            assert http.get(f"{origin}/api/me", headers=sign(muse.credentials, origin, "GET", "/api/me")).is_success
        first = presented(site.port)
        assert (
            certificate_files.expiry(DataDir(site.data), Settings(tls_certificate=str(chain)))
            == first.not_valid_after_utc
        )

        new_chain, new_key = self_signed(tmp_path, "new")
        new_chain.replace(chain)
        assert presented(site.port) == first
        new_key.replace(key)
        assert presented(site.port) not in (first, None)

        with connect(site.port) as plain, connect(site.port) as silent:
            plain.sendall(b"GET / HTTP/1.1\r\n\r\n")
            assert not plain.recv(100).startswith(b"HTTP")
            assert silent.recv(100) == b""
    assert "Traceback" not in site.log.read_text()


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--tls-certificate site.crt --tls-key other.key", "not a PEM chain and its key"),
        ("--tls-certificate missing.crt", "No such file"),
        ("--tls-certificate locked.crt --tls-key locked.key", "passphrase"),
        ("--tls-key site.key", "needs tls_certificate"),
        ("--tls-certificate site.crt --tls-key site.key --origin http://localhost", "origin"),
    ],
)
def test_unusable_https_settings_stop_the_start_before_anything_is_made(new_appliance, tmp_path, flags, complaint):
    self_signed(tmp_path), self_signed(tmp_path, "other"), self_signed(tmp_path, "locked", passphrase=b"secret")
    site = new_appliance()
    assert complaint in site.run("serve", "--listen", "127.0.0.1:0", *flags.split(), exits=2).stderr
    assert not site.data.exists()
