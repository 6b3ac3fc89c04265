"""Counts the requests of an idle server, at a proxy in front of MinIO, and works out a day's.

python -m tests.benchmarks.idle_reads [--minutes 60] [--deletions 1000]

The server has default settings, but no residents. A day is its idle rate, one backup, and a seventh of a drill.
"""

import argparse
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from tests.harness import Appliance, ok
from tests.recovery.buckets import Bucket, running_minio

SETTLE_SECONDS = 60


def counted(bucket, work):
    bucket.requests.clear()
    work()
    return Counter("reads" if method in ("GET", "HEAD") else "writes" for method, _ in bucket.requests)


def measure(folder, bucket, minutes, deletions):
    places = ("--authority", f"{bucket.url}/authority", "--backups", f"{bucket.url}/backups")
    site = Appliance(folder, "--hosted-memory", "--no-residents", *places, env=bucket.env).start()
    try:
        muse = site.join()
        for _ in range(deletions):
            ok(muse.forget(muse.remember()))
        time.sleep(SETTLE_SECONDS)
        backup, drill = counted(bucket, site.backup), counted(bucket, lambda: site.json("restore-drill"))
        time.sleep(SETTLE_SECONDS)
        idle = counted(bucket, lambda: time.sleep(minutes * 60))
    finally:
        site.stop()
    for kind in ("reads", "writes"):
        day = idle[kind] * 24 * 60 / minutes + backup[kind] + drill[kind] / 7
        print(f"{kind}: {idle[kind]} while idle, {backup[kind]} a backup, {drill[kind]} a drill; {day:,.0f} a day")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--deletions", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, running_minio(Path(folder)) as address:
        bucket = Bucket(address)
        threading.Thread(target=bucket.relay.serve_forever, daemon=True).start()
        measure(Path(folder), bucket, options.minutes, options.deletions)


if __name__ == "__main__":
    main()
