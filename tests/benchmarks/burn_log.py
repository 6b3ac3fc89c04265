"""Seconds to verify a long burn log, in a terminal and in Chromium, with rate limits on. Exits 1 if over 15.

python -m tests.benchmarks.burn_log [--lines 100000]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from tests.browser import chromium
from tests.harness import Appliance, eventually, ok

BUDGET_SECONDS = 15


def burn(site, lines):
    """Plants messages that are due, so that the server itself expires, journals and chains every line."""
    muse = site.join()
    site.sql(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?2)"
        " INSERT INTO message (id, copy_id, sender_id, recipient_id, sent_ms, expires_ms, sealed)"
        " SELECT 'msg_' || i, 'copy_' || i, ?1, ?1, 0, 0, x'00' FROM n",
        muse.id,
        lines,
    )
    eventually(lambda: time.sleep(0.5) or ok(site.http.get("/api/burn-log/head"))["seq"] > lines, 600)


def in_terminal(site):
    began = time.perf_counter()
    site.run("burn-log", "verify", site.url, "--heads", site.folder / "heads.json")
    return time.perf_counter() - began


def in_browser(site):
    with chromium() as browser:
        tab, began = browser.new_page(), time.perf_counter()
        tab.goto(f"{site.url}/burn-log")
        tab.locator("#verdict[data-state=intact]").wait_for(timeout=120_000)
        return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=100_000)
    lines = parser.parse_args().lines
    with tempfile.TemporaryDirectory() as folder:
        site = Appliance(Path(folder), env={"APPLIANCE_RATE_LIMITS": "on"}).start()
        try:
            burn(site, lines)
            seconds = {"terminal": in_terminal(site), "browser": in_browser(site)}
        finally:
            site.stop()
    for place, taken in seconds.items():
        print(f"{lines:,} lines, {place}: {taken:.1f} s")
    return max(seconds.values()) > BUDGET_SECONDS


if __name__ == "__main__":
    sys.exit(main())
