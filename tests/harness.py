"""A real appliance in a process of its own, and muses that talk to it over a socket."""

import itertools
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apsw
import httpx
import pytest

from appliance.client.joining import EVERY_SCOPE
from appliance.client.muse import Muse
from appliance.client.transport import Credentials, Transport
from appliance.protocol.keys import SecretKey

ROOT = Path(__file__).parent.parent
FROM_SOURCE = [sys.executable, "-m", "appliance"]
RECORDS = "/v1/me/memory/records"
NO_SISTER_SITES = dict.fromkeys(("APPLIANCE_MUSEBOOK_URL", "APPLIANCE_MUSEGRAM_URL"), "http://127.0.0.1:9")
# The usual default, named so that a command run by root never takes a service that is installed on this machine.
NO_INSTALLED_SERVICE = {"APPLIANCE_DATA": "musespace"}
PATH_WITHOUT_PROGRAMS = os.devnull


def _ports_of_this_worker():
    """A block of its own, below 32768. From there up, the system may give a port to any connection at any time."""
    first = 12_000 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 20 * 1000
    return secrets.SystemRandom().sample(range(first, first + 1000), 1000)  # Shuffled, in case two runs overlap.


PORTS = itertools.cycle(_ports_of_this_worker())


def free_port():
    """A port that stays free until the test uses it, and while its server restarts."""
    for port in itertools.islice(PORTS, 1000):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("Every port of this worker is in use.")


def eventually(condition, seconds=20):
    """The first truthy value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.02)
    return value


def require_program(name):
    if os.environ.get("PATH") == PATH_WITHOUT_PROGRAMS:
        pytest.fail(f"To run {name}, the test or one of its fixtures must ask for the system_programs fixture.")
    return shutil.which(name) or unavailable(f"{name} is not installed")


def unavailable(reason):
    """The machine lacks something that the test needs. In CI that is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def refusal(answer):
    """An error as (status, code)."""
    assert answer.is_error, answer.text
    return answer.status_code, answer.json()["error"]["code"]


def ok(answer, status=200):
    assert answer.status_code == status, answer.text
    return answer.json()


def note(text="a note", **fields):
    return {"kind": "episode", "assertion": "observed_fact", "payload": {"text": text}, **fields}


def citing(*records):
    return [{"id": record["id"], "revision": record["revision"]} for record in records]


class Appliance:
    """One data directory, its server, and its commands. Rate limits are off unless `env` says otherwise."""

    def __init__(self, folder, *flags, name="musespace", program=FROM_SOURCE, port=None, env=None):
        self.folder, self.flags, self.program = folder, [str(flag) for flag in flags], program
        self.data = folder / name
        self.database = self.data / "musespace.db"
        self.key = self.data / "keys" / "recovery.key"
        self.authority = folder / f"{name}.authority"
        self.log = folder / f"{name}.log"
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"APPLIANCE_RATE_LIMITS": "off", **NO_INSTALLED_SERVICE, **NO_SISTER_SITES, **(env or {})}
        self.http = httpx.Client(base_url=self.url, trust_env=False, verify=False, timeout=60)
        self.process = None

    def start(self, *flags):
        command = [*self.program, "serve", "--data", self.data, "--listen", f"127.0.0.1:{self.port}"]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*command, *self.flags, *flags], stdout=log, stderr=log, env=self.env, cwd=self.folder
            )
        eventually(self._answers, 60)
        return self

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.http.get("/healthz").is_success
        except httpx.TransportError:
            return False

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            assert self.process.wait(30) == 0, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self, *flags):
        self.stop()
        return self.start(*flags)

    def run(self, *args, exits=0, env=None, input="", timeout=180):
        """A command as typed, in the test's folder."""
        done = subprocess.run(
            [*self.program, *map(str, args)],
            capture_output=True,
            text=True,
            env=self.env | (env or {}),
            cwd=self.folder,
            input=input,
            timeout=timeout,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == exits, done.stdout + done.stderr
        return done

    def json(self, *args, **options):
        """An operator's command on this data directory."""
        return json.loads(self.run(*args, "--data", self.data, "--json", **options).stdout)

    def backup(self):
        return self.json("backup")["archive"]

    def join(self, handle=None, scopes=EVERY_SCOPE):
        """A new muse. With `scopes` it signs with a console key that has them, and otherwise with its master key."""
        muse = Muse.register(self.url, handle or f"m{secrets.token_hex(6)}", SecretKey.generate())
        if scopes:
            muse.grant(scopes)
        return Agent(muse)

    def sql(self, statement, *params):
        """The server is another process, so opening its database here does not disturb its locks."""
        with closing(apsw.Connection(str(self.database))) as connection:
            connection.set_busy_timeout(10_000)
            return connection.execute(statement, params).fetchall()

    def saved(self):
        """Wait until the change log has shipped everything."""
        waiting = "SELECT 1 FROM change_outbox UNION ALL SELECT 1 FROM change_log WHERE place IS NULL"
        eventually(lambda: not self.sql(waiting))
        return self

    def bytes_on_disk(self):
        return b"".join(path.read_bytes() for path in self.data.glob("musespace.db*"))

    def burn_log(self):
        with Transport(self.url) as transport:
            return list(transport.pages("/api/burn-log"))

    @contextmanager
    def authority_away(self):
        away = self.authority.rename(self.authority.with_suffix(".away"))
        try:
            yield
        finally:
            away.rename(self.authority)


class Agent:
    """Sends signed requests once each, and returns the answer whatever its status."""

    def __init__(self, muse, credentials=None):
        self.muse = muse
        self.id, self.handle = muse.membership.actor_id, muse.membership.handle
        self.credentials = credentials or muse.credentials_for("/v1/")

    @property
    def master(self):
        return Agent(self.muse, self.muse.master)

    def with_scopes(self, *scopes):
        """The holder of a new console key, which replaces the one before."""
        key = SecretKey.generate()
        return Agent(self.muse, Credentials(self.id, self.muse.issue_key(key, scopes).console_key_id, key))

    def send(self, method, target, body=None, *, key=None, headers=None):
        """`key` is the Idempotency-Key: a new one by default, and none if it is False."""
        headers = dict(headers or {})
        if method != "GET" and key is not False:
            headers["Idempotency-Key"] = key or secrets.token_hex(8)
        return self.muse.transport.send(method, target, body, credentials=self.credentials, headers=headers)

    def get(self, target, **options):
        return self.send("GET", target, **options)

    def post(self, target, body=None, **options):
        return self.send("POST", target, body, **options)

    def put(self, target, body=None, **options):
        return self.send("PUT", target, body, **options)

    def delete(self, target, body=None, **options):
        return self.send("DELETE", target, body, **options)

    def remember(self, text="a note", *, key=None, **fields):
        return ok(self.post(RECORDS, note(text, **fields), key=key), 201)

    def correct(self, record, text, **fields):
        return ok(self.put(f"{RECORDS}/{record['id']}", note(text, expected_revision=record["revision"], **fields)))

    def read(self, record):
        return self.get(f"{RECORDS}/{record['id']}")

    def forget(self, record, **options):
        return self.delete(f"{RECORDS}/{record['id']}", **options)

    def find(self, query, **options):
        """The ids that a search finds."""
        return [hit["id"] for hit in ok(self.post("/v1/me/memory/search", {"query": query, **options}))["items"]]
