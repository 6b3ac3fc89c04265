import sys
from collections import Counter
from pathlib import Path
from typing import Any, get_args

import click

from appliance.cli import options
from appliance.cli.output import counted, report
from appliance.client.memory import Memory
from appliance.client.muse import Muse
from appliance.protocol.records import Assertion, Content, Kind, Source


@click.command("remember")
@click.argument("text", required=False)
@click.option(
    "--from",
    "files",
    type=click.Path(dir_okay=False, path_type=Path),
    multiple=True,
    help="Load JSON Lines or Markdown notes instead. The other options label the notes that have no label.",
)
@click.option("--kind", type=click.Choice(get_args(Kind)), default="episode", show_default=True)
@click.option("--assertion", type=click.Choice(get_args(Assertion)), default="observed_fact", show_default=True)
@click.option("--subject", help="Whom or what it is about.")
@click.option("--tag", "tags", multiple=True)
@click.option("--thread", help="Groups consecutive records.")
@click.option("--source", "sources", multiple=True, metavar="ID", help="A record that this one derives from.")
@options.identity
@options.as_json
def command(
    text: str | None, files: tuple[Path, ...], sources: tuple[str, ...], identity: Path, as_json: bool, **labels: Any
) -> None:
    """Write TEXT to hosted memory, and print the record's id.

    Loading a file again adds only what is new in it, and never what has been forgotten.
    """
    if bool(text and text.strip()) == bool(files):
        raise click.UsageError("Give either TEXT, or --from FILE.")
    with Muse.load(identity) as muse:
        memory = Memory(muse)
        cited = [Source(source, memory.read(source).revision) for source in sources]
        if files:
            _load(muse, files, labels | {"sources": cited}, as_json)
        else:
            record = memory.write(Content(payload={"text": text}, sources=cited, **labels))
            report(as_json, record, record.id)


def _load(muse: Muse, files: tuple[Path, ...], defaults: dict[str, Any], as_json: bool) -> None:
    from appliance.client import loading, notes

    found = [note for file in files for note in notes.read_notes(file.expanduser(), defaults)]
    hidden = not sys.stderr.isatty()
    steps = loading.load(muse, found)
    with click.progressbar(steps, len(found), "Loading", show_pos=True, file=sys.stderr, hidden=hidden) as progress:
        loaded = list(progress)
    counts = Counter(item.outcome for item in loaded)
    items = [{"place": item.place, "outcome": item.outcome, "id": item.record and item.record.id} for item in loaded]
    report(
        as_json,
        {outcome: counts[outcome] for outcome in ("written", "already_present", "forgotten")} | {"items": items},
        f"Wrote {counted(counts['written'], 'record')}; {counts['already_present']:,} already there.",
        *(f"{item.place} was forgotten, and stays so." for item in loaded if item.outcome == "forgotten"),
    )
