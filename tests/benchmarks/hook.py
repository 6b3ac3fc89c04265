"""How long the hook takes at 10,000 records: python -m tests.benchmarks.hook dist/appliance OLD_EXECUTABLE

Each executable serves its own instance with the same invented records. They take turns, so that both meet the same
load. A time is that of the whole process, as a host waits for it. Every prompt is in a conversation of its own, so
that nothing is left out as a repeat.
"""

import json
import random
import resource
import subprocess
import tempfile
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from statistics import median

import click

from tests.benchmarks.search_speed import invented
from tests.harness import Appliance
from tests.transcripts.samples import claude_code, jsonl


def serving(executable, folder, records, model, stack):
    folder.mkdir()
    env = {"HOME": str(folder), "APPLIANCE_IDENTITY": str(folder / "muse.json")}
    server = Appliance(folder, "--hosted-memory", "--embeddings", model or "off", program=[executable], env=env).start()
    stack.callback(server.stop)
    server.run("muse", "join", server.url, "--handle", "ada", "--memory")
    (folder / "notes.jsonl").write_text(jsonl(records))
    server.run("muse", "remember", "--from", "notes.jsonl", timeout=600)
    while model and json.loads(server.run("muse", "call", "GET", "/v1/me/memory").stdout)["unembedded"]:
        time.sleep(5)
    return server


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fire(server, name, number, **fields):
    event = json.dumps(
        {"hook_event_name": name, "session_id": str(number), "cwd": str(server.folder / "app"), **fields}
    )
    started, used = time.perf_counter(), children_seconds()
    done = subprocess.run(
        [*server.program, "muse", "hook"], input=event, env=server.env, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "") and "unavailable" not in done.stdout, done
    return (time.perf_counter() - started, children_seconds() - used), done.stdout.count("mem_")


def summary(times):
    waited, cpu = ([1000 * seconds for seconds in kind] for kind in zip(*times, strict=True))
    return f"median {median(waited):.0f} ms, at best {min(waited):.0f} ms, median CPU {median(cpu):.0f} ms"


@click.command()
@click.argument("executables", nargs=-1, required=True, type=click.Path(exists=True, resolve_path=True))
@click.option("--records", default=10_000)
@click.option("--rounds", default=40)
@click.option("--embeddings", type=click.Path(exists=True, resolve_path=True), help="A model's folder.")
def main(executables, records, rounds, embeddings):
    notes = list(islice(invented(random.Random(1))[0], records))
    prompts = [f"What about {note['payload']['text'][5:120]}?" for note in random.Random(2).sample(notes, rounds)]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        servers = [serving(one, Path(folder, str(n)), notes, embeddings, stack) for n, one in enumerate(executables)]
        for name in ("UserPromptSubmit", "SessionStart"):
            runs = [[fire(one, name, f"{name}{n}", prompt=text) for one in servers] for n, text in enumerate(prompts)]
            for executable, own in zip(executables, zip(*runs, strict=True), strict=True):
                times, lines = zip(*own, strict=True)
                print(f"{name}: {summary(times)}, {median(lines):.0f} records, {executable}")
        transcript, times = Path(folder, "transcript.jsonl"), []
        for prompt in prompts:
            with transcript.open("a") as file:
                file.write(jsonl(claude_code(prompt, "An answer. " * 100)))
            times.append(fire(servers[0], "Stop", 0, transcript_path=str(transcript))[0])
        print(f"Stop: {summary(times)}, {executables[0]}")


if __name__ == "__main__":
    main()
