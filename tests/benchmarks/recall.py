"""How much of the evidence a search finds, through the HTTP API.

    python -m tests.benchmarks.recall [FILE.json ...] [--embeddings FOLDER]

A file is a list of conversations, each with `questions: [{text, evidence: [turn ids]}]` and one of

\b
    turns: [{id, sitting, at, speaker, text}]
    facts: [{covers: [turn ids], at, speaker, text}]

Each conversation gets a muse, and each turn or fact a record. Recall at k is the share of a question's evidence that
the first k results cover, averaged over the questions. assistant_notes.toml is always measured, by kind of question.
"""

import json
import tempfile
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean

import click

from tests.harness import Appliance
from tests.memory.meaning import embedded

LIMITS = (8, 24)
NOTES = Path(__file__).with_name("assistant_notes.toml")


def recall(muse, covers, question, evidence):
    """At each limit. `covers` has the evidence that each record holds, by its id."""
    found = ({item for hit in muse.find(question, limit=limit) for item in covers[hit]} for limit in LIMITS)
    return [len(items & set(evidence)) / len(set(evidence)) for items in found]


def conversation_results(muse, conversation):
    covers = {}
    for item in conversation.get("turns") or conversation["facts"]:
        record = muse.remember(
            item["text"], subject=item["speaker"], thread=item.get("sitting"), occurred_at=item["at"]
        )
        covers[record["id"]] = item["covers"] if "covers" in item else [item["id"]]
    embedded(muse, 600)
    return [recall(muse, covers, question["text"], question["evidence"]) for question in conversation["questions"]]


def notes_results(muse):
    """By kind of question."""
    labelled, now, ids = tomllib.loads(NOTES.read_text(encoding="utf-8")), datetime.now(UTC), {}
    for name, fields in labelled["notes"].items():
        ago = fields.pop("ago")
        at = now - timedelta(days=now.weekday() + 4 if ago == "last week" else ago)
        if "supersedes" in fields:
            fields["supersedes"] = [ids[fields["supersedes"]]]
        ids[name] = muse.remember(occurred_at=at.isoformat(), **fields)["id"]
    embedded(muse, 600)
    covers = {record_id: [name] for name, record_id in ids.items()}
    return {
        kind: [recall(muse, covers, *question) for question in questions.items()]
        for kind, questions in labelled["questions"].items()
    }


def report(name, results):
    figures = "  ".join(f"recall@{limit} {mean(at):.3f}" for limit, *at in zip(LIMITS, *results, strict=True))
    print(f"{name:<28}{len(results):>5} questions  {figures}", flush=True)


@click.command(help=__doc__)
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--embeddings", default="off", help="As for `serve`. A folder's path must be absolute.")
def main(files, embeddings):
    with tempfile.TemporaryDirectory() as folder:
        appliance = Appliance(Path(folder), "--hosted-memory", "--embeddings", embeddings).start()
        try:
            for file in files:
                each = (conversation_results(appliance.join(), one) for one in json.loads(file.read_bytes()))
                report(file.name, [result for results in each for result in results])
            by_kind = notes_results(appliance.join())
            report(NOTES.name, [result for results in by_kind.values() for result in results])
            for kind, results in by_kind.items():
                report(f"  {kind}", results)
        finally:
            appliance.stop()


if __name__ == "__main__":
    main()
