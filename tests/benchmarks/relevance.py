"""Whether the hook's search is silent when it should be, and keeps its answers.

    python -m tests.benchmarks.relevance [--embeddings FOLDER | --service PYTHON MODEL]

The memory is assistant_notes.toml, and the prompts are its questions and those of prompts.toml. An answer is a labelled
note among the hook's hits. It counts as kept if it is still there with `relevant_only`.
"""

import json
import subprocess
import tempfile
import threading
import tomllib
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import PIPE

import click

from appliance.cli.commands.muse.hook import HITS
from tests.benchmarks.recall import write_notes
from tests.harness import Appliance
from tests.memory.search.meaning import service_of

PROMPTS = tomllib.loads(Path(__file__).with_name("prompts.toml").read_text(encoding="utf-8"))
TRANSFORMER = """
import json, sys, sentence_transformers
model = sentence_transformers.SentenceTransformer(sys.argv[1], device="cpu")
for line in sys.stdin:
    print(json.dumps(model.encode(json.loads(line)).tolist()), flush=True)
"""
OTHER_LANGUAGES = {
    "Welches Instrument spielt sie?": "cello",
    "¿A qué es alérgica?": "allergy",
    "Quelle voiture possède-t-elle ?": "car",
    "Как зовут собаку?": "dog",
    "护照什么时候过期？": "passport",
    "Gdzie jest router?": "wifi",
}


def measure(muse):
    """By kind of prompt, (how many were right, how many there were)."""
    names, by_kind = write_notes(muse)

    def found(prompt, **options):
        return {names[hit] for hit in muse.find(prompt, limit=HITS, **options)}

    results = {
        f"silent on {kind}": (sum(not found(prompt, relevant_only=True) for prompt in prompts), len(prompts))
        for kind, prompts in PROMPTS["silent"].items()
    }
    answered = PROMPTS["answered"] | {text: notes for kind in by_kind.values() for text, notes in kind.items()}
    given = {prompt: found(prompt).intersection(notes) for prompt, notes in answered.items()}
    kept = sum(len(found(prompt, relevant_only=True) & notes) for prompt, notes in given.items())
    return results | {
        "answers found": (sum(map(len, given.values())), sum(map(len, answered.values()))),
        "answers kept": (kept, sum(map(len, given.values()))),
        "asked in another language": (
            sum(note in found(text) for text, note in OTHER_LANGUAGES.items()),
            len(OTHER_LANGUAGES),
        ),
        "no hit at all for nonsense": (sum(not found(text) for text in ("zzqx vrrp", "asdf qwer")), 2),
    }


@contextmanager
def transformer_service(python, name):
    """The model runs in another environment, since sentence-transformers needs an older `tokenizers` than we do."""
    one_at_a_time = threading.Lock()
    with subprocess.Popen([python, "-c", TRANSFORMER, name], stdin=PIPE, stdout=PIPE, text=True) as model:

        def vectors_of(texts):
            with one_at_a_time:
                print(json.dumps(texts), file=model.stdin, flush=True)
                return json.loads(model.stdout.readline())

        vectors_of(["Wait until it has loaded."])
        with service_of(vectors_of) as service:
            yield service


@click.command(help=__doc__)
@click.option("--embeddings", default="off", help="As for `serve`. A folder's path must be absolute.")
@click.option(
    "--service", nargs=2, metavar="PYTHON MODEL", help="Serve it from a Python that has sentence-transformers."
)
@click.option("--query-prefix", default="")
@click.option("--record-prefix", default="")
def main(embeddings, service, query_prefix, record_prefix):
    with ExitStack() as stack:
        flags = ["--embeddings-query-prefix", query_prefix, "--embeddings-record-prefix", record_prefix]
        if service:
            embeddings = stack.enter_context(transformer_service(*service)).url + "/v1"
            flags += ["--embeddings-model", service[1]]
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        appliance = Appliance(folder, "--hosted-memory", "--embeddings", embeddings, *flags).start()
        stack.callback(appliance.stop)
        for name, (right, count) in measure(appliance.join()).items():
            print(f"{name:<28}{right:>4} of {count:<4} {right / count:.0%}")


if __name__ == "__main__":
    main()
