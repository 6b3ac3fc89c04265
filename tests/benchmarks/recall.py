"""How much of the evidence a search finds, through the HTTP API.

    python -m tests.benchmarks.recall [FILE.json[.gz] ...] [--embeddings FOLDER] [--mem0]

A file is a list of conversations, each with `questions: [{text, evidence: [ids], until?}]` and one of

\b
    turns: [{id, sitting, at, speaker, text}]
    facts: [{covers: [ids], at, speaker, text}]

Each conversation gets a muse, and each turn or fact a record. Recall at k is the share of a question's evidence that
the first k results cover, averaged over the questions. assistant_notes.toml is always measured, by kind of question.
"""

import gzip
import json
import secrets
import tempfile
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean

import click

from appliance.protocol.records import BATCH_RECORDS
from tests.harness import Appliance, note, ok
from tests.memory.search.meaning import embedded

LIMITS = (8, 24)
NOTES = Path(__file__).with_name("assistant_notes.toml")


def conversations_in(file):
    return json.loads(gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes())


def write_all(muse, records):
    """Returns their ids."""
    ids = []
    for start in range(0, len(records), BATCH_RECORDS):
        items = [{"key": secrets.token_hex(8), "record": one} for one in records[start : start + BATCH_RECORDS]]
        ids += [outcome["id"] for outcome in ok(muse.post("/v1/me/memory/batch", {"items": items}))["items"]]
    return ids


def remembered(muse, items):
    """Store the items. Returns a function that takes a question and a limit, and gives the numbers of those found."""
    records = [note(x["text"], subject=x["speaker"], thread=x.get("sitting"), occurred_at=x["at"]) for x in items]
    numbers = {record_id: number for number, record_id in enumerate(write_all(muse, records))}
    embedded(muse, 3600)
    return lambda asked, limit: map(numbers.get, muse.find(asked["text"], limit=limit, until=asked.get("until")))


def recall(covered, evidence):
    evidence = set(map(str, evidence))
    return len(evidence.intersection(map(str, covered))) / len(evidence)


def file_results(file, store):
    """For each question, its recall at each limit. `store` is like `remembered`."""
    for conversation in conversations_in(file):
        items = conversation.get("turns") or conversation["facts"]
        search, covers = store(items), [item.get("covers", [item.get("id")]) for item in items]
        for question in conversation["questions"]:
            found = list(search(question, max(LIMITS)))
            yield [recall((one for at in found[:k] for one in covers[at]), question["evidence"]) for k in LIMITS]


def write_notes(muse):
    """Store assistant_notes.toml. Returns each note's name by its id, and the questions by kind."""
    labelled, now, ids = tomllib.loads(NOTES.read_text(encoding="utf-8")), datetime.now(UTC), {}
    for name, fields in labelled["notes"].items():
        ago = fields.pop("ago")
        at = now - timedelta(days=now.weekday() + 4 if ago == "last week" else ago)
        if "supersedes" in fields:
            fields["supersedes"] = [ids[fields["supersedes"]]]
        ids[name] = muse.remember(occurred_at=at.isoformat(), **fields)["id"]
    embedded(muse, 600)
    return {record_id: name for name, record_id in ids.items()}, labelled["questions"]


def notes_results(muse):
    """By kind of question."""
    names, by_kind = write_notes(muse)
    return {
        kind: [
            [recall(map(names.get, muse.find(question, limit=limit)), evidence) for limit in LIMITS]
            for question, evidence in questions.items()
        ]
        for kind, questions in by_kind.items()
    }


def report(name, results):
    figures = "  ".join(f"recall@{limit} {mean(at):.3f}" for limit, *at in zip(LIMITS, *results, strict=True))
    print(f"{name:<28}{len(results):>5} questions  {figures}", flush=True)


@click.command(help=__doc__)
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--embeddings", default="off", help="As for `serve`. A folder's path must be absolute.")
@click.option("--mem0", is_flag=True, help="Measure Mem0 instead, with the same model. It needs `pip install mem0ai`.")
def main(files, embeddings, mem0):
    with tempfile.TemporaryDirectory() as folder:
        if mem0:
            from tests.benchmarks.mem0_peer import mem0_store

            with mem0_store(Path(folder), Path(embeddings)) as store:
                for file in files:
                    report(file.name, list(file_results(file, store)))
            return
        appliance = Appliance(Path(folder), "--hosted-memory", "--embeddings", embeddings).start()
        try:
            for file in files:
                report(file.name, list(file_results(file, lambda items: remembered(appliance.join(), items))))
            by_kind = notes_results(appliance.join())
            report(NOTES.name, [result for results in by_kind.values() for result in results])
            for kind, results in by_kind.items():
                report(f"  {kind}", results)
        finally:
            appliance.stop()


if __name__ == "__main__":
    main()
