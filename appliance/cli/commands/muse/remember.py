import sys
from collections import Counter
from pathlib import Path
from typing import Any, get_args

import click
import msgspec
from msgspec import UNSET

from appliance.cli import options
from appliance.cli.output import counted, printable, report
from appliance.cli.record_lines import hit_line
from appliance.client.local_time import moment_of
from appliance.client.memory import Memory
from appliance.client.muse import Muse
from appliance.protocol.records import Assertion, Content, Kind, Source, Status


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
@click.option("--occurred-at", metavar="WHEN", help="When it happened, as in 2026-03-04 or 2026-03-04T14:05.")
@click.option("--status", type=click.Choice(get_args(Status)), help="For an intention. Default: active.")
@click.option("--pin", is_flag=True, help="Put it first in the brief.")
@click.option("--supersedes", multiple=True, metavar="ID", help="An older record that this one replaces.")
@click.option("--dry-run", is_flag=True, help="Only show the records that are nearest to TEXT.")
@options.identity
@options.as_json
def command(
    text: str | None,
    files: tuple[Path, ...],
    sources: tuple[str, ...],
    occurred_at: str | None,
    pin: bool,
    supersedes: tuple[str, ...],
    dry_run: bool,
    identity: Path,
    as_json: bool,
    **labels: Any,
) -> None:
    """Write TEXT to hosted memory, and print the record's id.

    The nearest existing records go to standard error, in case TEXT repeats or replaces one. Loading a file again adds
    only what is new in it, and never what has been forgotten.
    """
    if bool(text and text.strip()) == bool(files):
        raise click.UsageError("Give either TEXT, or --from FILE.")
    if files and (supersedes or dry_run):
        raise click.UsageError("--supersedes and --dry-run go with TEXT.")
    labels |= ({"occurred_at": moment_of(occurred_at)} if occurred_at else {}) | ({"pinned": True} if pin else {})
    with Muse.load(identity) as muse:
        memory = Memory(muse)
        labels["sources"] = [Source(source, memory.read(source).revision) for source in sources]
        if text and not files:
            content = Content(payload={"text": text}, supersedes=list(supersedes) or UNSET, **labels)
            _write(memory, text, content, as_json, dry_run=dry_run)
        else:
            _load(muse, files, labels, as_json)


def _write(memory: Memory, text: str, content: Content, as_json: bool, *, dry_run: bool) -> None:
    nearest = memory.nearest(text, content.supersedes or ())
    lines = [hit_line(hit) for hit in nearest]
    if dry_run:
        report(as_json, {"nearest": nearest}, *(lines or ["No record is near it."]))
        return
    record = memory.write(content)
    report(as_json, msgspec.to_builtins(record) | {"nearest": nearest}, record.id)
    if nearest and not as_json:
        advice = f"If it replaces one: appliance muse memory correct {record.id} --supersedes ID"
        click.echo(printable("\n".join(["Nearest records:", *(f"  {line}" for line in lines), advice])), err=True)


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
