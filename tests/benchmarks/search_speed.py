"""Search latency through the HTTP API: python -m tests.benchmarks.search_speed

Records are made of invented words with Zipf's frequencies, in interleaved threads, or else of the turns of a file in
the format that recall.py reads. Requests are signed before the clock starts, and sent on one kept-alive connection.
"""

import json
import random
import secrets
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from itertools import accumulate, count, cycle, islice
from pathlib import Path
from statistics import median, quantiles
from threading import Event

import click

from appliance.client.transport import sign
from tests.benchmarks.processes import cpu_seconds, peak_mb
from tests.benchmarks.recall import write_all
from tests.harness import RECORDS, Appliance, note, ok
from tests.memory.search.meaning import embedded, invented_vectors, service_of

SEARCH = "/v1/me/memory/search"
SETTLE_SECONDS = 35  # By then the server has stored its segments, and refilled a catalogue that a forget spoiled.
VOCABULARY = [f"w{rank}x" for rank in range(30, 20_000)]  # The commonest would be stop words.
FREQUENCIES = list(accumulate(1 / rank for rank in range(30, 20_000)))


def invented(dice):
    def words(how_many):
        return " ".join(dice.choices(VOCABULARY, cum_weights=FREQUENCIES, k=how_many))

    def notes():
        for number in count():
            at = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=10 * number)
            labels = {"subject": f"person{dice.randrange(10)}", "thread": f"t{number // 60}-{number % 3}"}
            yield note(f"note {words(dice.randint(5, 45))}", occurred_at=at.isoformat(), **labels)

    return notes(), [f"What did person{dice.randrange(10)} say about {words(3)}?" for _ in range(300)]


def repeated(dice, conversations):
    notes = (
        note(turn["text"], subject=turn["speaker"], thread=f"{lap}/{turn['sitting']}", occurred_at=turn["at"])
        for lap, conversation in enumerate(cycle(conversations))
        for turn in conversation["turns"]
    )
    return notes, dice.sample([question["text"] for each in conversations[:2] for question in each["questions"]], 200)


def exchange(connection, muse, method, target, body=None):
    """The milliseconds that one request takes once it is signed, and its answer's body."""
    content = json.dumps(body).encode() if body else b""
    headers = {"Content-Type": "application/json", "Idempotency-Key": secrets.token_hex(8)}
    headers |= sign(muse.credentials, muse.muse.transport.audience, method, target, content, headers)
    start = time.perf_counter()
    connection.request(method, target, content, headers)
    answer = connection.getresponse()
    text = answer.read()
    assert answer.status < 300, text
    return 1000 * (time.perf_counter() - start), text


def timed(appliance, muse, requests):
    """Milliseconds for each (method, target, body)."""
    with closing(HTTPConnection("127.0.0.1", appliance.port)) as connection:
        return [exchange(connection, muse, *request)[0] for request in requests]


def report(name, times):
    print(f"  {name:<44} median {median(times):6.2f} ms   p95 {quantiles(times, n=20)[-1]:6.2f} ms", flush=True)


def measure_cold(appliance, muse, small, queries):
    """The server's CPU time for one search, after each thing that could leave it cold. `small` has 2,000 records."""

    def report_cpu(name):
        before = cpu_seconds(appliance.process.pid)
        muse.find(queries[0])
        print(f"  {name:<44} CPU    {1000 * (cpu_seconds(appliance.process.pid) - before):6.0f} ms", flush=True)

    time.sleep(SETTLE_SECONDS)
    appliance.restart()
    time.sleep(10)  # The model loads.
    report_cpu("first search after a start")
    report_cpu("the next")
    small.find(queries[0])
    report_cpu("after another muse's search")
    ok(muse.forget({"id": muse.find(queries[1])[0]}))
    report_cpu("straight after a forget")
    time.sleep(62)
    report_cpu("a minute after it")


def measure(appliance, muse, bystander, queries):
    def search(texts, **filters):
        return timed(appliance, muse, (("POST", SEARCH, {"query": text, **filters}) for text in texts))

    report("search", search(queries))
    report("search with filters", search(queries, kinds=["episode"], since="2020-01-01T00:00:00Z"))
    report("search with a date", search(f"{query} in January 2024" for query in queries[:50]))
    report("search for `note`", search(["note"] * 50))
    pairs = (step for query in queries[:50] for step in (("POST", RECORDS, note()), ("POST", SEARCH, {"query": query})))
    report("search straight after a write", timed(appliance, muse, pairs)[1::2])
    reads = [("GET", "/api/me", None)] * 200
    report("another muse's signed read, alone", timed(appliance, bystander, reads))
    done = Event()
    with ThreadPoolExecutor(1) as pool:
        flood = pool.submit(search, (next(texts) for texts in [cycle(queries)] for _ in iter(done.is_set, True)))
        try:
            report("the same, during constant searches", timed(appliance, bystander, reads))
        finally:
            done.set()
        flood.result()


@click.command(help=__doc__)
@click.option("--records", type=click.IntRange(1), multiple=True, default=[1_000, 50_000], show_default=True)
@click.option("--conversations", type=click.File(encoding="utf-8"), help="Take the text from this file.")
@click.option("--embeddings", default="off", help="As for `serve`, or `invented` for random vectors, which are quick.")
def main(records, conversations, embeddings):
    conversations = conversations and json.load(conversations)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        flags = ["--embeddings", embeddings]
        if embeddings == "invented":
            flags = ["--embeddings", stack.enter_context(service_of(invented_vectors)).url + "/v1"]
        appliance = Appliance(Path(folder), "--hosted-memory", *flags).start()
        try:
            for size in records:
                dice = random.Random(size)
                notes, queries = repeated(dice, conversations) if conversations else invented(dice)
                muse, small = appliance.join(), appliance.join()
                write_all(small, list(islice(notes, 2_000)))
                embedded(small, 3600)
                began = time.perf_counter()
                write_all(muse, list(islice(notes, size)))
                written = time.perf_counter() - began
                embedded(muse, 3600)
                print(f"{size:,} records: written in {written:.0f} s, ready in {time.perf_counter() - began:.0f} s")
                measure_cold(appliance, muse, small, queries)
                measure(appliance, muse, small, queries)
                print(f"  the server's peak memory is {peak_mb(appliance.process.pid):.0f} MB")
        finally:
            appliance.stop()


if __name__ == "__main__":
    main()
