"""Filling a stopped appliance with many rows, through its own rules but without a request for each."""

import asyncio

from appliance.config.datadir import DataDir
from appliance.identity import actors
from appliance.memory.records import writing
from appliance.memory.search import index
from appliance.protocol.records import Content, Source
from appliance.server.instance import opened_for_command
from appliance.storage.database import Database

PER_COMMIT = 500


def repeat(appliance, muse, rule, items):
    """Call `rule(tx, actor, item)` for each item, and return the results."""

    def some(tx, first):
        actor = actors.actor_of(tx, muse.id, muse.credentials.key_id)
        return [rule(tx, actor, item) for item in items[first : first + PER_COMMIT]]

    async def run():
        async with opened_for_command(DataDir(appliance.data)) as services:
            db, results = services[Database], []
            for first in range(0, len(items), PER_COMMIT):
                results += await db.write(some, first)
            while await db.write(index.FLUSH_INSERTS.rule):
                pass
            return results

    return asyncio.run(run())


def chain(appliance, muse, texts):
    """Write records of which each cites the one before, under the keys "key0", "key1" and so on. Returns their ids."""
    ids = []

    def write(tx, actor, text):
        sources, payload = [Source(id, 1) for id in ids[-1:]], {"text": text}
        content = Content(kind="episode", assertion="observed_fact", payload=payload, tags=["chain"], sources=sources)
        ids.append(writing.add_record(tx, actor, content, f"key{len(ids)}").id)

    repeat(appliance, muse, write, texts)
    return ids
