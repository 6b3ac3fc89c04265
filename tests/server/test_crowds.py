"""A crowded server hands signatures and words to a helper process, and must answer just as it would without it."""

import json
import os
import secrets
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from appliance.client.transport import Credentials
from appliance.protocol.keys import SecretKey
from tests.benchmarks import load
from tests.harness import RECORDS, Agent, eventually, note, refusal
from tests.social.doings import word

pytestmark = pytest.mark.skipif(sys.platform != "linux" or os.cpu_count() < 2, reason="needs /proc and two cores")


def helpers_under(pid):
    found = []
    with suppress(OSError):
        for child in map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()):
            found += [child] if is_a_helper(child) else helpers_under(child)
    return found


def is_a_helper(pid):
    with suppress(OSError):
        return b"second-core" in Path(f"/proc/{pid}/cmdline").read_bytes()


def has_answered(pid):
    """It has written far more than its greeting."""
    return int(dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())["wchar"]) > 50_000


class Crowd:
    """Writes on 32 connections until it is told to leave. Any refusal ends it with an error."""

    def __init__(self, site, pool):
        self.site, self.muses, self.bursts = site, [site.join() for _ in range(16)], 0
        self._leaving = threading.Event()
        self._writing = pool.submit(self._write)

    def _write(self):
        while not self._leaving.is_set():
            body = json.dumps(note("one of a crowd")).encode()
            requests = [
                load.signed_request(muse.credentials, self.site.url, "POST", RECORDS, body, secrets.token_hex(8))
                for muse in self.muses * 40
            ]
            load.run(self.site.port, requests)
            self.bursts += 1

    def goes_on(self):
        target = self.bursts + 2
        eventually(lambda: self._writing.done() or self.bursts >= target, 60)
        return not self._writing.done()

    def leave(self):
        self._leaving.set()
        self._writing.result()


@pytest.fixture
def crowd(own):
    with ThreadPoolExecutor(1) as pool:
        crowd = Crowd(own, pool)
        try:
            [crowd.helper] = eventually(lambda: helpers_under(own.process.pid), 60)
            eventually(lambda: has_answered(crowd.helper), 60)
            yield crowd
        finally:
            crowd.leave()


def test_in_a_crowd_a_forgery_is_refused_and_every_write_is_found(own, crowd):
    muse = own.join()
    forger = Agent(muse.muse, Credentials(muse.id, muse.credentials.key_id, SecretKey.generate()))
    for _ in range(30):
        assert refusal(forger.post(RECORDS, note("forged"))) == (401, "bad_signature")
        text = word()
        assert [muse.remember(text)["id"]] == muse.find(text)
    assert muse.find("forged") == []


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stuck"])
def test_no_request_is_lost_with_the_helper(crowd, fate):
    os.kill(crowd.helper, fate)
    assert crowd.goes_on()
    eventually(lambda: not is_a_helper(crowd.helper))


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_the_helper_does_not_outlive_the_server(own, crowd, end):
    crowd.leave()
    getattr(own, end)()
    eventually(lambda: not is_a_helper(crowd.helper))
