import asyncio

import msgspec

from appliance.config.datadir import DataDir
from appliance.identity import actors
from appliance.memory.records import writing
from appliance.memory.space import space_of
from appliance.memory.transfer import copying, exports, imports, parts, planning, staging
from appliance.protocol.keys import SecretKey
from appliance.protocol.records import Content, Source
from appliance.server.instance import opened_for_command
from appliance.storage.database import Database


def new_muse(tx, handle):
    return actors.actor_of(tx, *actors.add_muse(tx, handle, "", SecretKey.generate().public))


def work_to_import(tx, length):
    """In SQLite's instructions, which unlike seconds do not depend on the machine."""
    author, reader, sources = new_muse(tx, f"author{length}"), new_muse(tx, f"reader{length}"), []
    for number in range(length):
        content = Content(kind="episode", assertion="observed_fact", payload={}, tags=["chain"], sources=sources)
        sources = [Source(writing.add_record(tx, author, content, str(number)).id, 1)]
    export_id = exports.open_export(tx, author)
    manifest = exports.finish(tx, author, export_id, exports.build(tx, author, export_id))
    lines = [msgspec.json.encode(line) + b"\n" for line in parts.revisions_of(tx, space_of(tx, author.id))]
    import_id = imports.open_import(tx, reader, manifest)
    space, ticks = space_of(tx, reader.id), []
    staged = imports.require(tx, space, import_id)
    tx.connection.set_progress_handler(lambda: bool(ticks.append(1)), 100)
    staging.add_slice(tx, reader, import_id, staging.prepare_slice(tx, reader, staged, 0, lines))
    copying.start(tx, space, staged, planning.select(tx, staged).skipped)
    assert space_of(tx, reader.id).records == length
    tx.connection.set_progress_handler(None)
    return len(ticks)


def test_ten_times_the_records_are_imported_in_ten_times_the_work(own):
    own.stop()

    async def measure():
        async with opened_for_command(DataDir(own.data)) as services:
            return [await services[Database].write(work_to_import, length) for length in (200, 2_000)]

    short, long = asyncio.run(measure())
    assert 8 * short < long < 12 * short
