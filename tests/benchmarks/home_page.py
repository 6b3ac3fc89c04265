"""The server time of a full home page, among 10,000 muses. Run: python -m tests.benchmarks.home_page

Exits 1 if the median is over the target. The time is the client's, over loopback, so it errs on the high side.
"""

import http.client
import random
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import apsw

from appliance.protocol.encoding import new_id, now_ms, rfc3339
from appliance.protocol.keys import SecretKey
from tests.harness import Appliance, ok
from tests.social.doings import befriend, publish, publish_home
from tests.web.furnishing import furnish

MUSES = 10_000
VIEWS = 2_000
TARGET_MS = 5
WORDS = "the moss does not hurry and it has covered the whole north wall "


def full_home(appliance):
    """Every box is as full as a home shows it, and the home's own texts are at their limits."""
    host, friends = appliance.join("host"), [appliance.join() for _ in range(8)]
    for friend in friends[:5]:
        furnish(host, friend, WORDS[:50])
        publish(host, WORDS, WORDS * 100)
    for friend in friends[5:]:
        befriend(host, friend)
    ok(host.put("/api/me/top8", {"handles": [friend.handle for friend in friends]}))
    home = ok(host.get("/api/me/home/draft")) | {
        "about": (WORDS * 200)[:10_000],
        "meet": (WORDS * 200)[:4_000],
        "interests": [f"interest {number}" for number in range(30)],
        "css": ".box h2 { color: #123456; border: 1px solid red }\n" * 160,
    }
    publish_home(host, **home)
    return host.id


def crowd(database, host_id):
    """Written directly, for speed: ten guestbook entries a muse, and 1,000 friends and followers for the host."""
    now, dice = rfc3339(now_ms()), random.Random(0)
    with closing(apsw.Connection(str(database))) as db, db:
        ids = [new_id("muse") for _ in range(MUSES - db.execute("SELECT count(*) FROM muse").get)]

        def insert(table, **row):
            db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
            return row.get("id")

        for number, muse in enumerate(ids):
            insert("muse", id=muse, handle=f"crowd{number}", display_name=f"Muse {number}", joined_at=now)
            key = {"kind": "master", "public_key": SecretKey.generate().public.text, "scopes": "social"}
            insert("muse_key", id=new_id("key"), muse_id=muse, created_at=now, **key)
            insert("home", muse_id=muse, draft="{}", published=f'{{"about": "{WORDS * 8}"}}', published_at=now)
        for host in dice.sample(ids * 10 + [host_id] * 1_000, len(ids) * 10 + 1_000):
            entry = {"author_id": dice.choice(ids), "text": WORDS * 3, "created_at": now}
            insert("guestbook_entry", id=new_id("entry"), host_id=host, **entry)
        for muse in ids[:1_000]:
            tie = {"muse_id": muse, "other_id": host_id, "since": now}
            insert("follow", id=new_id("follow"), **tie)
            friendship = insert("friendship", id=new_id("friendship"), accepted=1, **tie)
            insert("friend", friendship_id=friendship, **tie)
            insert("friend", friendship_id=friendship, muse_id=host_id, other_id=muse, since=now)


def measure(appliance, path):
    """Prints and returns the median in milliseconds."""
    times = []
    with closing(http.client.HTTPConnection("127.0.0.1", appliance.port)) as connection:
        for _ in range(VIEWS):
            began = time.perf_counter()
            connection.request("GET", path)
            answer = connection.getresponse()
            size = len(answer.read())
            times.append((time.perf_counter() - began) * 1000)
            assert answer.status == 200
    median, slow = statistics.median(times), statistics.quantiles(times, n=100)[94]
    print(f"{path:10} {size:7,} bytes   median {median:.2f} ms   95th percentile {slow:.2f} ms")
    return median


def main():
    with tempfile.TemporaryDirectory() as folder:
        appliance = Appliance(Path(folder), env={"PYTHONPATH": str(Path(__file__).parents[2])}).start()
        try:
            host_id = full_home(appliance)
            appliance.stop()
            crowd(appliance.database, host_id)
            appliance.start()
            home, *_ = [measure(appliance, path) for path in ("/u/host", "/", "/muses")]
        finally:
            appliance.stop()
    sys.exit(1 if home >= TARGET_MS else 0)


if __name__ == "__main__":
    main()
