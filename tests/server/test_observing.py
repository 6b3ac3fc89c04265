import json
import logging
import shlex
import sys

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from appliance.server.logs import Formatter
from tests.harness import RECORDS, free_port


def test_metrics_have_a_port_of_their_own_and_show_traffic_and_a_failed_backup(new_appliance, tmp_path):
    port = free_port()
    site = new_appliance(env={"APPLIANCE_METRICS_LISTEN": f"127.0.0.1:{port}"}).start()

    def scrape():
        text = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False, verify=False).text
        assert "private-path" not in text
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return {" ".join((s.name.removeprefix("musespace_"), *s.labels.values())): s.value for s in samples}

    site.join()
    assert [site.http.get(path).status_code for path in ("/metrics", "/private-path")] == [404, 404]
    expected = {
        "requests_total register 201": 1,
        "requests_total unrouted 404": 2,
        "request_seconds_count unrouted": 2,
        "muses": 1,
        "authority_up": 1,
        "drill_success_timestamp_seconds": 0,
        "backup_failed": 0,
    }
    assert expected.items() <= scrape().items()

    first_archive = scrape()["backup_success_timestamp_seconds"]
    site.backup()
    (tmp_path / "a-file").touch()
    site.run("backup", exits=1, env={"APPLIANCE_BACKUPS": "a-file/backups"})
    metrics = scrape()
    assert metrics["backup_failed"] == 1
    assert metrics["backup_success_timestamp_seconds"] > first_archive

    (site.data / "operations.db").write_text("not a database, and long enough to be read as one" * 50)
    assert scrape()["history_readable"] == 0


def test_the_log_is_structured_and_holds_no_body_query_path_or_key(new_appliance):
    site = new_appliance("--hosted-memory", env={"APPLIANCE_ACCESS_LOG": "on", "APPLIANCE_LOG_FORMAT": "json"}).start()
    muse = site.join("hushhandle")
    muse.remember("hushbody", key="hushidempotency")
    muse.find("hushsearch")
    signature = muse.get(f"{RECORDS}?tag=hushquery").request.headers["musespace-signature"]
    muse.get("/v1/me/memory/operations/hushidempotency")
    site.http.get("/hushpath?hushquery")
    site.stop()
    log = site.log.read_text()
    for secret in ("hush", signature, muse.credentials.key.public.text, site.key.read_text().split()[-1]):
        assert secret not in log
    events = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    (registered,) = (event for event in events if event.get("operation") == "register")
    assert {"level": "info", "method": "POST", "status": 201, "address": "127.0.0.1"}.items() <= registered.items()


@pytest.mark.parametrize("as_json", [True, False])
def test_an_event_is_one_line_and_a_crash_never_quotes_the_value_that_caused_it(as_json):
    try:
        int("hush" + "body")
    except ValueError:
        record = logging.LogRecord("appliance", logging.ERROR, "", 0, "a\nb \x1b[2J\x9b level=info", (), sys.exc_info())
    line = Formatter(as_json).format(record)
    assert line.isprintable()
    assert "hushbody" not in line
    fields = json.loads(line) if as_json else dict(pair.split("=", 1) for pair in shlex.split(line))
    assert (fields["level"], fields["error"]) == ("error", "ValueError")
    assert "test_observing.py:" in fields["stack"]
