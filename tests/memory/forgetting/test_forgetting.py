import asyncio
import json
import re
from contextlib import closing

import apsw
import pytest

from appliance.config.datadir import DataDir
from appliance.identity import actors
from appliance.memory.forgetting import routes as forget_routes
from appliance.memory.records import revising, writing
from appliance.protocol.keys import SecretKey
from appliance.protocol.records import Content, Source
from appliance.server.instance import opened_for_command
from appliance.storage.database import Database
from tests.harness import RECORDS, citing, eventually, note, ok, refusal

SEVERAL = "/v1/me/memory/forget"
EVERYTHING = "/v1/me/memory/forget-everything"


def test_forgetting_takes_every_revision_of_everything_derived(server, muse):
    a = muse.remember("first")
    b = muse.remember("second", sources=citing(a))
    c = muse.remember("third", sources=citing(b))
    muse.correct(a, "first again")
    muse.correct(c, "third, with its old revision still derived")
    kept = muse.remember("first of its kind")
    ids = {record["id"] for record in (a, b, c)}
    rows = [row for (row,) in server.sql("SELECT row FROM memory_record WHERE id IN (?, ?, ?)", *ids)]
    revisions = "SELECT count(*) FROM memory_revision WHERE row IN (?, ?, ?)"

    assert set(ok(muse.delete(f"{RECORDS}/{a['id']}?dry_run=true"))["forgotten"]) == ids
    assert server.sql(revisions, *rows) == [(2,)]
    forgotten = ok(muse.forget(a))

    assert set(forgotten["forgotten"]) == ids
    for record_id in ids:
        for path in ("", "/revisions"):
            assert refusal(muse.get(f"{RECORDS}/{record_id}{path}")) == (410, "memory_forgotten")
    assert server.sql(revisions, *rows) == [(0,)]
    assert muse.find("first second third") == [kept["id"]]
    assert forgotten["receipt"] in server.burn_log()
    assert not any(name in str(forgotten["receipt"]) for name in (muse.id, *ids))


def test_forgetting_a_derivative_leaves_its_source(muse):
    source = muse.remember()
    derived = muse.remember(sources=citing(source))
    assert ok(muse.forget(derived))["forgotten"] == [derived["id"]]
    assert ok(muse.read(source)) == source


def test_several_records_are_forgotten_with_their_derivatives_under_one_receipt(server, muse):
    a, b, earlier, kept = (muse.remember() for _ in range(4))
    derived = muse.remember(sources=citing(a, b))
    before = ok(muse.forget(earlier))["receipt"]
    asked, gone = {"ids": [a["id"], b["id"], a["id"], earlier["id"]]}, [a["id"], b["id"], derived["id"]]

    assert ok(muse.post(f"{SEVERAL}?dry_run=true", asked))["forgotten"] == gone
    forgotten = ok(muse.post(SEVERAL, asked, key="k"))

    assert forgotten["forgotten"] == gone
    assert [line for line in server.burn_log() if line["seq"] > before["seq"]] == [forgotten["receipt"]]
    assert ok(muse.get(RECORDS))["items"] == [kept]
    assert ok(muse.post(SEVERAL, asked, key="k"))["receipt"] == forgotten["receipt"]
    assert refusal(muse.post(SEVERAL, asked)) == (410, "memory_forgotten")


def test_a_list_with_an_id_that_is_not_yours_forgets_nothing(server, muse):
    mine, theirs = muse.remember(), server.join().remember()
    answer = muse.post(SEVERAL, {"ids": [mine["id"], theirs["id"]]})
    assert refusal(answer) == (404, "not_found")
    assert theirs["id"] in answer.text
    for ids in ([], [mine["id"]] * 1_001):
        assert refusal(muse.post(SEVERAL, {"ids": ids})) == (400, "invalid_request")
    assert ok(muse.read(mine)) == mine


def test_suppression_is_by_id_and_key_so_the_same_words_can_be_written_anew(muse):
    record = muse.remember("words", key="create")
    derived = muse.remember("more", key="derive", sources=citing(record))
    first = ok(muse.forget(record, key="forget"))
    assert ok(muse.forget(record, key="forget")) | {"scrubbed": None} == first | {"scrubbed": None}
    assert refusal(muse.forget(record)) == (410, "memory_forgotten")
    assert refusal(muse.post(RECORDS, note("words"), key="create")) == (410, "memory_forgotten")
    assert refusal(muse.post(RECORDS, note("more"), key="derive")) == (410, "memory_forgotten")
    assert refusal(muse.put(f"{RECORDS}/{derived['id']}", note(expected_revision=1))) == (410, "memory_forgotten")
    assert muse.remember("words")["id"] != record["id"]


def test_forgetting_everything_needs_the_handle_and_touches_nobody_else(server, muse):
    records, other = [muse.remember("word") for _ in range(3)], server.join()
    theirs = other.remember("word")
    assert refusal(muse.post(EVERYTHING, {"confirm": "yes"})) == (400, "invalid_request")
    assert ok(muse.post(EVERYTHING, {"confirm": muse.handle}))["forgotten"] == [record["id"] for record in records]
    usage = ok(muse.get("/v1/me/memory"))
    assert (usage["records"], usage["used_bytes"]) == (0, 0)
    assert (muse.find("word"), other.find("word")) == ([], [theirs["id"]])


def traces_of(appliance, muse, count=1):
    """Writes records, and returns the first with the stored bytes and index tokens that only they have."""
    vocabulary = "SELECT term FROM temp.words"
    with closing(apsw.Connection(str(appliance.database))) as connection:
        connection.set_busy_timeout(10_000)
        connection.execute("CREATE VIRTUAL TABLE temp.words USING fts5vocab (main, memory_index, row)")

        def indexed():
            eventually(lambda: appliance.sql("SELECT count(*) FROM memory_index_queue") == [(0,)])
            return {term for (term,) in connection.execute(vocabulary)}

        muse.remember("a neighbour")
        before = indexed()
        first = muse.remember(" ".join(f"old{word}" for word in range(30)) + " long" * 2000, tags=["label"])
        tokens = indexed() - before
        first = muse.correct(first, " ".join(f"new{word}" for word in range(30)))
        for number in range(count - 1):
            muse.remember(f"derived{number}", sources=citing(first))
        tokens |= indexed() - before
    sealed = appliance.sql(
        "SELECT sealed FROM memory_record WHERE id = ? UNION SELECT sealed FROM memory_revision", first["id"]
    )
    pieces = [blob[start : start + 16] for (blob,) in sealed for start in range(0, len(blob) - 16, 200)]
    # FTS5 leaves out what a token shares with the one before it, which is never much of a keyed one.
    return first, pieces + [token[4:].encode() for token in tokens]


def found(appliance, traces):
    return set(re.findall(b"|".join(map(re.escape, traces)), appliance.bytes_on_disk()))


def test_a_forgotten_records_stored_bytes_and_index_tokens_leave_the_files(own):
    muse = own.join()
    record, traces = traces_of(own, muse)
    assert len(found(own, traces)) > 80
    assert ok(muse.forget(record))["scrubbed"] is True
    assert found(own, traces) == set()


def test_a_reader_that_pins_the_wal_delays_the_scrub_and_the_answer_says_so(own):
    muse = own.join()
    record, traces = traces_of(own, muse, count=60)
    with closing(apsw.Connection(str(own.database))) as reader:
        reader.execute("BEGIN; SELECT count(*) FROM memory_record").fetchall()
        assert ok(muse.forget(record))["scrubbed"] is False
        assert refusal(muse.read(record)) == (410, "memory_forgotten")
        assert found(own, traces)
    eventually(lambda: not found(own, traces))


def test_scrubbed_is_false_while_a_snapshot_is_on_disk(own):
    muse = own.join()
    record = muse.remember()
    with DataDir(own.data).scratch_folder():
        assert ok(muse.forget(record, key="k"))["scrubbed"] is False
    assert ok(muse.forget(record, key="k"))["scrubbed"] is True


def test_a_chain_of_ten_thousand_is_corrected_and_forgotten_in_linear_work(own):
    """Work is counted in SQLite's instructions, which unlike seconds do not depend on the machine."""
    own.stop()

    def content(*cited, **payload):
        sources = [Source(id, 1) for id in cited]
        return Content(kind="episode", assertion="observed_fact", payload=payload, sources=sources)

    def work_for(tx, length):
        actor = actors.actor_of(tx, *actors.add_muse(tx, f"chain{length}", "", SecretKey.generate().public))
        chain = [writing.add_record(tx, actor, content(), "first").id]
        while len(chain) < length:
            chain.append(writing.add_record(tx, actor, content(chain[-1]), chain[-1]).id)
        ticks = []
        tx.connection.set_progress_handler(lambda: bool(ticks.append(1)), 100)
        revising.add_revision(tx, actor, chain[0], content(corrected=True), 1)
        assert tx.value("SELECT count(*) FROM memory_record WHERE state = 'invalidated'") == length - 1
        assert forget_routes.forget(tx, actor, forget_routes.RecordIds([chain[0]])).forgotten == chain
        tx.connection.set_progress_handler(None)
        return len(ticks)

    async def measure():
        async with opened_for_command(DataDir(own.data)) as services:
            return [await services[Database].write(work_for, length) for length in (1_000, 10_000)]

    short, long = asyncio.run(measure())
    assert 8 * short < long < 12 * short


def test_the_journal_names_a_forgotten_record_only_by_hmacs(server, muse):
    record = muse.remember("private words", key="creating-key")
    seq = ok(muse.forget(record))["receipt"]["seq"]
    ((markers,),) = server.sql("SELECT markers FROM journal_entry WHERE seq = ?", seq)
    assert [len(json.loads(markers)[name]) for name in ("ids", "keys")] == [1, 1]
    assert not any(text in markers.decode() for text in ("private", "creating-key", record["id"]))
    assert muse.id.encode() not in b"".join(path.read_bytes() for path in server.authority.glob("*.segment"))


@pytest.mark.fast
def test_a_forget_reaches_the_record_that_the_same_key_made_before_a_restore_lost_it(live):
    muse = live.join()
    without, first = live.backup(), muse.remember(key="note")
    with_it = live.backup()
    live.stop()
    second = live.restored(without, "--archive-only", name="second").start()
    ok(muse.forget(muse.remember(key="note")))
    second.stop()
    live.restored(with_it, "--archive-only", name="third").start()
    assert refusal(muse.read(first)) == (410, "memory_forgotten")
