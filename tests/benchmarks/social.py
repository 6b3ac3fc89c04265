"""CPU time of the social reads among 10,000 muses, and of deleting the busiest of them.

python -m tests.benchmarks.social
"""

import asyncio
import itertools
import random
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from appliance.account import delete_account
from appliance.api.paging import Paging
from appliance.config.datadir import DataDir
from appliance.deletion.erasers import RowMarkers, apply_and_journal
from appliance.identity import actors
from appliance.protocol.keys import SecretKey
from appliance.server.instance import opened_for_command
from appliance.social import activity, notifications, search
from appliance.social.blog import markdown
from appliance.social.blog import posts as blog_posts
from appliance.social.graph import friends, top8
from appliance.social.homes import guestbook
from appliance.storage.database import Database
from tests.harness import Appliance

MUSES = 10_000
CHANCE = random.Random(1)
WORDS = ["".join(CHANCE.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(20_000)]
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def write_post(tx, author, length):
    text = blog_posts.JournalText("A post", " ".join(CHANCE.choices(WORDS, cum_weights=ZIPF, k=length)))
    return blog_posts.publish_post(tx, author, blog_posts.add_post(tx, author, text, markdown.render(text.body, "")))


def populate(tx):
    """Everyone signs the first muse's guestbook and writes a post. It has 1,000 friends and 200 long posts."""
    ids = [actors.add_muse(tx, f"muse{n}", f"Muse {n}", SecretKey.generate().public) for n in range(MUSES)]
    star, *others = (actors.actor_of(tx, *pair) for pair in ids)
    for number, muse in enumerate(others, 1):
        guestbook.add_entry(tx, muse, "muse0", guestbook.NewGuestbookEntry(text="Hello"))
        write_post(tx, muse, 50)
        if number <= 1_000:
            friends.befriend(tx, muse, "muse0")
            friends.befriend(tx, star, f"muse{number}")
    top8.replace(tx, star, [f"muse{n}" for n in range(1, 9)])
    return star, [write_post(tx, star, 500) for _ in range(200)]


def cpu_ms(work, *args):
    started = time.thread_time()
    work(*args)
    return (time.thread_time() - started) * 1000


async def measure(data):
    async with opened_for_command(data) as services:
        db, page = services[Database], Paging()
        star, posts = await db.write(populate)
        reads = {
            "guestbook": (partial(guestbook.ENTRIES.page, threaded=True), star.id, page),
            "journal titles": (blog_posts.headings_of, star.id, page),
            "Top 8": (friends.top8_of, star.id),
            "friends": (friends.friends_of, star.id, page),
            "notifications": (notifications.notifications_of, star, page),
            "recent activity": (activity.recent_activity, page),
            "feed of 1,000 friends": (activity.feed_of, star, page),
            "search, commonest word": (search.search, search.SearchQuery(WORDS[0])),
            "search, rare word": (search.search, search.SearchQuery(WORDS[5_000])),
        }
        for name, (read, *args) in reads.items():
            print(f"{name:<28}{statistics.median(cpu_ms(read, db.reader, *args) for _ in range(50)):8.2f} ms")

        def deleting(tx, eraser, row_id):
            return cpu_ms(
                lambda: (
                    apply_and_journal(tx, eraser, "deleted", RowMarkers(row_id)),
                    tx.run("SAVEPOINT flush; RELEASE flush"),
                )
            )

        print(f"{'deleting a post':<28}{await db.write(deleting, blog_posts.POST, posts[0]):8.2f} ms")
        print(f"{'deleting the account':<28}{await db.write(deleting, delete_account.ACCOUNT, star.id):8.2f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        appliance = Appliance(Path(folder)).start()
        appliance.stop()
        asyncio.run(measure(DataDir(appliance.data)))
