"""`appliance muse remember --from`: progress, the question before a sync forgets, and the summary."""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice, repeat
from pathlib import Path
from typing import IO, Any

import click

from appliance.cli.acting import row
from appliance.cli.output import counted, json_text, printable, warn
from appliance.cli.record_lines import SUMMARY_CHARACTERS, record_line
from appliance.client import forgetting
from appliance.client.memory import Memory
from appliance.client.muse import Muse
from appliance.importer import formats
from appliance.importer import run as importing
from appliance.importer.raw_notes import Context, DateOrder
from appliance.importer.read import Reader, Reading
from appliance.importer.run import Imported
from appliance.protocol.errors import BadUsage, Failure
from appliance.protocol.records import text_of

SHOWN = 20  # Of the warnings, the forgotten notes, and the records that a sync would forget.


@dataclass
class Request:
    sources: Sequence[Path | IO[bytes]]
    labels: dict[str, Any]
    format_name: str | None
    encoding: str | None
    date_order: DateOrder | None
    sync: bool
    yes: bool
    dry_run: bool
    as_json: bool


@contextmanager
def read(request: Request) -> Iterator[tuple[Reading, Context]]:
    chosen = next((one for one in formats.FORMATS if one.name == request.format_name), None)
    if request.format_name and not chosen:
        raise BadUsage(f"--format {request.format_name} is none of {formats.NAMES}.")
    try:
        "a".encode(request.encoding or "utf-8")
    except LookupError:
        raise BadUsage(f"--encoding {request.encoding} is unknown; try utf-8 or windows-1252.") from None
    context = Context(request.encoding, request.date_order)
    with tempfile.TemporaryFile() as spool:
        with _bar("Reading", None) as bar:
            reader = Reader(context, request.labels, chosen, request.sync, on_note=lambda: bar.update(1))
            reading = reader.read(request.sources, spool)
        yield reading, context


def single_text(reading: Reading, is_required: bool) -> str | None:
    """Standard input that is one plain note stands for TEXT. Anything else in it is imported."""
    notes = [note for file in reading.files for note in islice(reading.notes_of(file), 2)]
    if not notes:
        raise BadUsage("Standard input has no note in it.")
    if len(notes) == 1 and reading.files[0].is_plain:
        return text_of(notes[0].content)
    if is_required:
        raise BadUsage("--supersedes needs one plain note, and standard input has more. Nothing was written.")
    return None


def _bar(label: str, length: int | None, *, hidden: bool = False) -> Any:
    """Without a length it only counts."""
    endless = repeat(None) if length is None else None
    hidden = hidden or not sys.stderr.isatty()
    return click.progressbar(endless, length, label, show_pos=True, file=sys.stderr, hidden=hidden)


def load(muse: Muse, identity: Path, reading: Reading, context: Context, request: Request) -> None:
    plan = importing.prepare(muse, identity, reading, context.warnings, sync=request.sync, dry_run=request.dry_run)
    for warning in _first(context.warnings, len(context.warnings)):
        warn(warning)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as items:
        summary = _Summary(request, items)
        with _bar("Loading", sum(file.count for file in reading.files), hidden=request.dry_run) as bar:
            try:
                for imported in importing.run(muse, reading, plan, dry_run=request.dry_run):
                    summary.add(imported)
                    bar.update(1)
            except (Failure, KeyboardInterrupt):
                if written := summary.counts["written"] * (not request.dry_run):
                    warn(f"The import stopped after writing {counted(written, 'record')}, which it keeps.")
                raise
        removed = _forget(Memory(muse), plan.removed, request) if request.sync and plan.removed else []
        stale = plan.outdated + len(set(plan.removed) - set(removed))
        summary.show(reading, context, removed, stale)


def _first(lines: list[str], total: int) -> list[str]:
    return lines[:SHOWN] + ([f"… and {total - SHOWN:,} more."] if total > SHOWN else [])


def _forget(memory: Memory, ids: list[str], request: Request) -> list[str]:
    """The records that went, or in a dry run would."""
    going = [*ids, *forgetting.consequences_of(memory, ids).derived]
    if request.dry_run or not request.yes:
        lines = _first([record_line(memory.read(record_id)) for record_id in going[:SHOWN]], len(going))
        heading = "These are no longer in the files, or derive from a note that is not:"
        click.echo(printable("\n  ".join([heading, *lines])), err=True)
    if request.dry_run:
        return going
    with suppress(click.Abort):
        if request.yes or click.confirm(f"Forget {counted(len(going), 'record')} for good?", err=True):
            return [record_id for result in forgetting.forget(memory, ids) for record_id in result.forgotten]
    warn("Not confirmed, so nothing was forgotten; --yes goes ahead without asking.")
    return []


class _Summary:
    """Counts outcomes. JSON has an item for each note, so those wait in a file until the import has succeeded."""

    def __init__(self, request: Request, items: IO[str]) -> None:
        self._request, self._items = request, items
        self.counts: Counter[str] = Counter(written=0, already_present=0, forgotten=0)
        self._forgotten: list[str] = []
        self._superseded: set[str] = set()

    def add(self, imported: Imported) -> None:
        self.counts[imported.outcome] += 1
        self._superseded.update(imported.supersedes)
        if self._request.as_json:
            item = {"place": imported.place, "outcome": imported.outcome, "id": imported.id}
            more = {"supersedes": imported.supersedes, "record": imported.content}
            text = json_text(item | {name: value for name, value in more.items() if value})
            self._items.write("," * (self.counts.total() > 1) + f"\n{text}".replace("\n", "\n    "))
        elif imported.content:
            click.echo(printable(_preview_line(imported)))
        elif imported.outcome == "forgotten" and len(self._forgotten) < SHOWN:
            self._forgotten.append(f"{imported.place} was forgotten, and stays so.")

    def show(self, reading: Reading, context: Context, removed: list[str], stale: int) -> None:
        counts, dry_run = self.counts, self._request.dry_run
        files = Counter(file.format for file in reading.files)
        if self._request.as_json:
            totals = {"superseded": len(self._superseded), "removed": len(removed), "stale": stale}
            self._show_json(
                {**counts, **totals, "files": files, "skipped": context.skipped, "warnings": context.warnings}
            )
            return
        lines = [
            f"{'Would write' if dry_run else 'Wrote'} {counted(counts['written'], 'record')};"
            f" {counts['already_present']:,} already there.",
            *_first(self._forgotten, counts["forgotten"]),
        ]
        if self._superseded:
            lines.append(
                f"{'Would supersede' if dry_run else 'Superseded'} {counted(len(self._superseded), 'record')}."
            )
        if removed:
            lines.append(f"{'Would forget' if dry_run else 'Forgot'} {counted(len(removed), 'record')}.")
        if stale:
            advice = "--yes forgets them" if self._request.sync else "--sync follows the files"
            lines.append(f"Kept {counted(stale, 'record')} of notes since edited or removed; {advice}.")
        lines += (f"Read {counted(count, 'file')} as {name}." for name, count in files.items())
        lines += (f"Skipped {reason}: {count:,}." for reason, count in context.skipped.most_common())
        click.echo(printable("\n".join(lines)))

    def _show_json(self, totals: dict[str, Any]) -> None:
        click.echo((json_text(totals).removesuffix("\n}") + ',\n  "items": [').encode(), nl=False)
        self._items.seek(0)
        while text := self._items.read(1 << 16):
            click.echo(text.encode(), nl=False)
        click.echo(b"\n  ]\n}")


def _preview_line(imported: Imported) -> str:
    content = imported.content
    assert content
    text = " ".join(text_of(content).split())
    return row(
        f"{imported.place}:",
        content.occurred_at and content.occurred_at.date(),
        content.kind + (f" ({content.status})" if content.status else ""),
        content.subject and f"{content.subject}:",
        text[:SUMMARY_CHARACTERS] + "…" * (len(text) > SUMMARY_CHARACTERS),
        " ".join(f"#{tag}" for tag in content.tags),
        imported.supersedes and f"(supersedes {', '.join(imported.supersedes)})",
    )
