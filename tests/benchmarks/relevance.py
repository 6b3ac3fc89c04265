"""Whether the hook's search is silent when it should be, and keeps its answers.

    python -m tests.benchmarks.relevance [--embeddings FOLDER | --service MODEL [--query-prefix …] [--record-prefix …]]

The memory is assistant_notes.toml, and the prompts are its questions and those of prompts.toml. An answer is a labelled
note among the hook's hits. It counts as kept if it is still there with `relevant_only`.
"""

import tempfile
import tomllib
from contextlib import ExitStack
from pathlib import Path

import click

from appliance.cli.commands.muse.hook import HITS
from tests.benchmarks.recall import write_notes
from tests.harness import Appliance
from tests.memory.meaning import service_of

PROMPTS = tomllib.loads(Path(__file__).with_name("prompts.toml").read_text(encoding="utf-8"))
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
        "asked in another language": (sum(note in found(text) for text, note in OTHER_LANGUAGES.items()), 6),
        "no hit at all for nonsense": (sum(not found(text) for text in ("zzqx vrrp", "asdf qwer")), 2),
    }


def transformer_service(name):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, device="cpu")
    return service_of(lambda texts: model.encode(texts).tolist())


@click.command(help=__doc__)
@click.option("--embeddings", default="off", help="As for `serve`. A folder's path must be absolute.")
@click.option("--service", metavar="MODEL", help="Serve it on loopback. It needs `pip install sentence-transformers`.")
@click.option("--query-prefix", default="")
@click.option("--record-prefix", default="")
def main(embeddings, service, query_prefix, record_prefix):
    with ExitStack() as stack:
        flags = ["--embeddings-query-prefix", query_prefix, "--embeddings-record-prefix", record_prefix]
        if service:
            embeddings = stack.enter_context(transformer_service(service)).url + "/v1"
            flags += ["--embeddings-model", service]
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        appliance = Appliance(folder, "--hosted-memory", "--embeddings", embeddings, *flags).start()
        stack.callback(appliance.stop)
        for name, (right, count) in measure(appliance.join()).items():
            print(f"{name:<28}{right:>4} of {count:<4} {right / count:.0%}")


if __name__ == "__main__":
    main()
