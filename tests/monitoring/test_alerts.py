import base64
import json
import logging
import shutil
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from appliance.config.datadir import DataDir
from appliance.monitoring import alert_delivery, alert_state, alerts
from appliance.monitoring.alert_topics import TOPICS
from appliance.ops import libraries
from appliance.protocol.encoding import DAY_MS, MINUTE_MS, now_ms
from appliance.recovery.backups import history
from tests.harness import eventually, free_port, ok
from tests.operating import Operator
from tests.server.wire import self_signed
from tests.social import doings

SECRET = "secret-topic"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver, body = self.server, self.rfile.read(int(self.headers["content-length"])).decode()
        receiver.requests.append((self.path, self.headers))
        if (status := receiver.status) is None:
            receiver.released.wait()
            return
        if status == 200:
            receiver.lines.append(body)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """Answers with `status`, or never if that is None."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.lines, self.requests, self.released = 200, [], [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/{SECRET}"

    def count(self, text):
        return sum(text in line for line in self.lines)


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setattr(alerts, "CHECK_SECONDS", 0.03)
    monkeypatch.setattr(alerts, "RETRY_SECONDS", [0.02])
    monkeypatch.setattr("appliance.monitoring.survey.FOLDER_SECONDS", 0.2)
    monkeypatch.setattr(libraries, "CHECKS", {})
    for name, topic in TOPICS.items():
        monkeypatch.setitem(TOPICS, name, topic._replace(steady_seconds=topic.steady_seconds / 50))
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def site(with_workers, receiver, tmp_path):
    started = with_workers(alert_url=receiver.url, backups=tmp_path / "backups").start()
    eventually((started.data / "alerts.json").exists)
    yield started
    started.stop()


def waiting(site):
    return json.loads((site.data / "alerts.json").read_text())["waiting"]


@contextmanager
def unusable(folder):
    away = folder.rename(folder.with_name("away"))
    folder.touch()
    yield
    folder.unlink()
    away.rename(folder)


@contextmanager
def backup(site, _patch):
    with unusable(site.folder / "backups"):
        site.run("backup", exits=1)
    yield
    site.backup()


@contextmanager
def drill(site, _patch):
    with site.authority_away():
        site.run("restore-drill", exits=4)
    yield
    history.record(DataDir(site.data), history.Run("drill", now_ms(), 1, True, None, "All checks passed."))


@contextmanager
def change_log(site, _patch):
    with unusable(site.folder / "backups"):
        site.join()
        yield


@contextmanager
def restore(site, _patch):
    (archive,) = (site.folder / "backups").glob("*.age")
    archive.unlink()
    yield
    site.backup()


@contextmanager
def authority(site, _patch):
    with site.authority_away():
        yield


@contextmanager
def disk(site, patch):
    usage = shutil.disk_usage(site.data)
    with patch.context() as low:  # More than the reserve, so the alert comes before anything is refused.
        low.setattr(shutil, "disk_usage", lambda _: usage._replace(free=300_000_000))
        site.join()
        yield


@contextmanager
def certificate(site, _patch):
    site.stop()
    chain, _ = self_signed(site.folder, days_old=85, days_left=5)
    site.env["APPLIANCE_TLS_CERTIFICATE"] = str(chain)
    site.start()
    yield
    self_signed(site.folder, days_left=90)


@pytest.mark.parametrize("trouble", [backup, drill, restore, change_log, authority, disk, certificate])
def test_a_problem_is_told_once_when_it_begins_and_once_when_it_ends(site, receiver, monkeypatch, trouble):
    topic = TOPICS[trouble.__name__]
    with trouble(site, monkeypatch):
        eventually(lambda: receiver.count(topic.began))
        assert not receiver.count(topic.ended)
    eventually(lambda: receiver.count(topic.ended))
    assert (receiver.count(topic.began), receiver.count(topic.ended)) == (1, 1)
    assert not any("\n" in line or str(site.folder) in line for line in receiver.lines)
    path, headers = receiver.requests[0]
    assert (path, headers["content-type"]) == (f"/{SECRET}", "text/plain; charset=utf-8")


def test_a_restart_repeats_nothing_and_forgets_nothing(site, receiver):
    muse, topic = site.join(), TOPICS["authority"]
    with site.authority_away():
        eventually(lambda: receiver.lines and not waiting(site))
        receiver.status = 503
        ok(doings.report(muse.master, "muse", muse.handle), 201)
        eventually(lambda: waiting(site))
        site.stop()
        tried = len(receiver.requests)
        site.start()  # It stays closed without its authority, and still sends alerts.
        eventually(lambda: len(receiver.requests) > tried + 10)
        site.stop()
    receiver.status = 200
    site.start()
    eventually(lambda: receiver.count(topic.ended))
    said = [line.split(": ", 1)[1].partition(" /admin")[0].partition(" Would you")[0] for line in receiver.lines]
    assert said == [topic.began, "A new report waits for you.", topic.ended]


def test_a_report_is_told_without_its_text_and_a_flood_is_held_back(site, receiver, monkeypatch):
    muse, term = site.join(), doings.word()
    for number in range(alerts.MAX_REPORT_ALERTS + 3):
        ok(doings.report(muse, "muse", muse.handle, f"{term} {number}"), 201)
        eventually(lambda number=number: len(receiver.lines) == min(number + 1, alerts.MAX_REPORT_ALERTS))
    monkeypatch.setattr(alerts, "REPORT_WINDOW_SECONDS", 0)
    eventually(lambda: receiver.count("3 new reports wait"))
    assert receiver.count(term) == receiver.count(muse.handle) == 0


def test_a_hanging_address_delays_neither_requests_nor_stopping(site, receiver, monkeypatch):
    monkeypatch.setattr(alert_delivery, "TIMEOUT_SECONDS", 600)
    receiver.status, muse = None, site.join()
    ok(doings.report(muse, "muse", muse.handle), 201)
    eventually(lambda: receiver.requests)
    with site.authority_away():
        muse.remember()
        eventually(lambda: len(waiting(site)) == 2)
    began = time.monotonic()
    site.stop()
    assert time.monotonic() - began < 60
    assert len(receiver.requests) == 1


def test_a_failing_address_is_retried_and_reported_but_never_named(site, receiver, monkeypatch, caplog):
    monkeypatch.setattr(alert_delivery, "TIMEOUT_SECONDS", 0.2)
    caplog.set_level(logging.INFO, "appliance")
    receiver.status, muse, operator = None, site.join(), Operator(site)
    ok(doings.report(muse, "muse", muse.handle), 201)
    eventually(lambda: "An alert could not be sent: the address did not answer" in operator.text("health"))
    monkeypatch.setattr(alert_delivery, "TIMEOUT_SECONDS", 10)
    receiver.status = 403
    eventually(lambda: "token is missing or wrong" in operator.text("health"))
    assert SECRET not in operator.html("health") + site.run("status").stdout + caplog.text
    assert "An alert could not be sent" in caplog.text
    receiver.status = 200
    eventually(lambda: "could not be sent" not in operator.text("health"))
    assert len(receiver.lines) == 1


@pytest.mark.parametrize("tested_from", ["the page", "the terminal, at a corrected address"])
def test_a_test_that_gets_through_sends_what_waits_and_ends_the_warning(site, receiver, monkeypatch, tested_from):
    monkeypatch.setattr(alerts, "RETRY_SECONDS", [900])
    receiver.status, muse, operator = 503, site.join(), Operator(site)
    ok(doings.report(muse, "muse", muse.handle), 201)
    eventually(lambda: "could not be sent" in operator.text("health"))
    receiver.status, path = 200, f"/{SECRET}"
    if tested_from == "the page":
        ok(operator.act("test-alert"))
    else:
        site.run("config", "set", "alert_url", f"{receiver.url}-corrected")
        path += "-corrected"
        assert "could not be sent" not in site.run("doctor", "--test-alert").stdout
    eventually(lambda: receiver.count("A new report") and "could not be sent" not in operator.text("health"))
    assert receiver.requests[-1][0] == path


def test_alerts_carry_the_verdict_of_the_page_and_tell_each_change_of_it(receiver, offsite, monkeypatch):
    offsite.stop()
    offsite.env["APPLIANCE_ALERT_URL"] = receiver.url
    with monkeypatch.context() as hasty:
        hasty.setattr("appliance.monitoring.alert_topics.VERDICT_STEADY_SECONDS", 0.5)
        offsite.start()
        eventually(lambda: alert_state.load(DataDir(offsite.data)).survives == "yes")
    receiver.lines.clear()  # On a slow machine the first answer is that nothing has been checked yet.
    next(offsite.backups.glob("*.age")).unlink()
    eventually(lambda: receiver.lines)
    verdict = offsite.json("status")["dead_disk"]
    assert receiver.lines[0].endswith(f"dead disk? No. {verdict['summary']} {verdict['evidence']}")
    offsite.backup()
    eventually(lambda: receiver.count("dead disk? Yes."))

    monkeypatch.setattr("appliance.monitoring.alert_topics.VERDICT_STEADY_SECONDS", 0.1)
    monkeypatch.setattr("appliance.storage.objects.disks.disks_under", lambda _: {"sda"})  # Only a warning by itself.
    eventually(lambda: receiver.count("has changed. Would you survive a dead disk? No. The backups are on the same"))
    assert len(receiver.lines) == 3


def test_what_waits_is_bounded_in_number_and_age_and_says_when_it_happened(site, receiver, monkeypatch):
    monkeypatch.setattr(alerts, "MAX_WAITING", 4)
    muse = site.join()
    site.stop()
    ages = {"crowded out": 0, "too old": DAY_MS, "late": 5 * MINUTE_MS, "fresh": 0}
    queue = [{"text": text, "tag": "warning", "at_ms": now_ms() - age} for text, age in ages.items()]
    queue.insert(0, queue[0])
    (site.data / "alerts.json").write_text(json.dumps({"version": 1, "waiting": queue}))
    receiver.status = 500
    site.start()
    eventually(lambda: len(waiting(site)) == 4)
    for count in (1, 2):
        ok(doings.report(muse, "muse", muse.handle, f"Reason {count}"), 201)
        eventually(lambda count=count: str(waiting(site)).count("A new report") == count)
    assert [alert["text"] for alert in waiting(site)[:2]] == ["late", "fresh"]
    receiver.status = 200
    eventually(lambda: receiver.count("A new report") == 2)
    assert (receiver.count("late (This was at"), receiver.count("too old")) == (1, 0)


def test_doctor_sends_a_test_with_the_credentials_in_the_address(live, receiver):
    def doctor(url, exits):
        return live.run("doctor", "--test-alert", exits=exits, env={"APPLIANCE_ALERT_URL": url}).stdout

    assert "Test alert   sent" in doctor(receiver.url.replace("//", "//:tk_a%40b@") + "?priority=4", 0)
    ((path, headers),) = receiver.requests
    assert (path, headers["authorization"]) == (
        f"/{SECRET}?priority=4",
        f"Basic {base64.b64encode(b':tk_a@b').decode()}",
    )
    assert receiver.count("This is a test") == 1

    receiver.status = 301
    failures = {
        receiver.url: "a redirect",
        f"http://127.0.0.1:{free_port()}/{SECRET}": "could not be reached",
        "": "is not set",
    }
    for url, said in failures.items():
        assert said in (printed := doctor(url, 1))
        assert SECRET not in printed
