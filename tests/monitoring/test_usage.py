import asyncio
import json

import pytest

from appliance.api.traffic import TrafficCounters
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.monitoring import usage
from appliance.monitoring.usage import SPANS, Usage
from appliance.protocol.encoding import DAY_MS
from appliance.server.instance import opened
from tests.operating import Operator


def test_samples_outlast_a_restart_and_leave_out_the_page_itself(with_workers):
    site = with_workers(change_log=False).start()
    site.join(scopes=None)
    Operator(site).html("health")
    site.health()
    site.stop()
    before = sum(sample[1] for sample in json.loads((site.data / "usage.json").read_text())["spans"]["day"])
    site.start()
    for _ in range(5):
        site.http.get("/muse.txt")
    shown = Operator(site).text("usage?span=year")
    assert 0 < before < 5
    assert f"{before + 5} answered 0 of them" in shown
    assert "Growth 1 muse" in shown


@pytest.mark.fast
def test_samples_are_bounded_whatever_the_clock_does(live, monkeypatch):
    live.stop()
    (live.data / "usage.json").write_text("damaged")

    async def run(data):
        async with opened(data, settings_file.load(data)) as services:
            for step in range(400):
                monkeypatch.setattr(usage, "now_ms", lambda step=step: DAY_MS + step * SPANS["day"].step_ms)
                services[TrafficCounters].requests["front_page", 500, 0] += 2
                day = services[Usage].samples("day")
            assert [(one.requests, one.failures) for one in day] == [(2, 2)] * SPANS["day"].steps
            assert sum(one.requests for one in services[Usage].samples("month")) == 800
            monkeypatch.setattr(usage, "now_ms", lambda: 0)
            assert len(services[Usage].samples("day")) == 1

    asyncio.run(run(DataDir(live.data)))
