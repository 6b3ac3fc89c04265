"""Evidence recall through the HTTP API: python -m tests.benchmarks.recall CONVERSATIONS.json

The file is `[{turns: [{id, sitting, at, speaker, text}], questions: [{text, evidence: [turn ids]}]}]`. Each
conversation gets a muse, and each turn a record. Recall at k is the share of a question's evidence among the first k
results, averaged over all questions.
"""

import json
import tempfile
from pathlib import Path
from statistics import mean

import click

from tests.harness import Appliance

TARGETS = {8: 0.76, 24: 0.85}


def recalls(muse, conversation):
    """For each question, its recall at each limit."""
    turn_ids = {}
    for turn in conversation["turns"]:
        record = muse.remember(turn["text"], subject=turn["speaker"], thread=turn["sitting"], occurred_at=turn["at"])
        turn_ids[record["id"]] = turn["id"]
    for question in conversation["questions"]:
        evidence = set(question["evidence"])
        found = {limit: {turn_ids[hit] for hit in muse.find(question["text"], limit=limit)} for limit in TARGETS}
        yield {limit: len(evidence & turns) / len(evidence) for limit, turns in found.items()}


def report(name, results):
    means = {limit: mean(result[limit] for result in results) for limit in TARGETS}
    figures = "  ".join(f"recall@{limit} {value:.3f}" for limit, value in means.items())
    print(f"{name:<16}{len(results):>5} questions  {figures}", flush=True)
    return means


@click.command(help=__doc__)
@click.argument("conversations", type=click.File(encoding="utf-8"))
def main(conversations):
    everything = []
    with tempfile.TemporaryDirectory() as folder:
        appliance = Appliance(Path(folder), "--hosted-memory").start()
        try:
            for number, conversation in enumerate(json.load(conversations), 1):
                results = list(recalls(appliance.join(), conversation))
                report(f"conversation {number}", results)
                everything += results
        finally:
            appliance.stop()
    if any(value < TARGETS[limit] for limit, value in report("all", everything).items()):
        raise click.ClickException(f"Recall is below its targets, {TARGETS}.")


if __name__ == "__main__":
    main()
