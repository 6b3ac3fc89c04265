"""What `appliance muse remember --from` shows and asks: progress, its two questions, and the summary."""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice, repeat
from pathlib import Path
from typing import IO, Any, get_args

import click

from appliance.cli import asking
from appliance.cli.acting import row
from appliance.cli.output import counted, json_text, printable, report, warn
from appliance.cli.record_lines import SUMMARY_CHARACTERS, record_line
from appliance.client.api import Api
from appliance.client.muse import Muse
from appliance.importer import formats
from appliance.importer.notes import Note
from appliance.importer.plan import Outcome
from appliance.importer.raw_notes import Context, DateOrder
from appliance.importer.read import FileReader, Reading
from appliance.importer.remote import RemoteMemory
from appliance.importer.run import Missing, Options, run
from appliance.importer.undoing import records_from
from appliance.importer.write import Imported
from appliance.protocol.errors import BadUsage, Failure
from appliance.protocol.records import text_of

SHOWN = 20  # Of the warnings, the notes that were kept out, and the records that a sync would send to the trash.

_WHY_KEPT_OUT = {
    "forgotten": "was forgotten, and stays so; --again loads it.",
    "trashed": "is in the trash; `appliance muse trash restore` brings it back.",
}


@dataclass
class Request:
    sources: Sequence[Path | IO[bytes]]
    labels: dict[str, Any]
    format_name: str | None
    encoding: str | None
    date_order: DateOrder | None
    options: Options
    yes: bool
    as_json: bool
    exclude: Sequence[str]
    strict: bool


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
    sync, force = request.options.sync, request.options.force
    with tempfile.TemporaryFile() as spool:
        with _bar("Reading", None) as bar:
            reader = FileReader(
                context, request.labels, chosen, sync, lambda: bar.update(1), force, request.exclude, request.strict
            )
            reading = reader.read(request.sources, spool)
        yield reading, context


def single_text(reading: Reading, is_required: bool) -> str | None:
    """Standard input that is one plain note stands for TEXT. Anything else in it is imported."""
    notes = [note for file in reading.files for note in islice(reading.notes_of(file), 2)]
    if not notes:
        raise BadUsage("Standard input has no note in it.")
    if len(notes) == 1 and reading.files[0].is_plain:
        return reading.files[0].first_text
    if is_required:
        raise BadUsage("--supersedes needs one plain note, and standard input has more. Nothing was written.")
    return None


def _bar(label: str, length: int | None, *, hidden: bool = False) -> Any:
    """Without a length it only counts."""
    endless = repeat(None) if length is None else None
    hidden = hidden or not sys.stderr.isatty()
    return click.progressbar(endless, length, label, show_pos=True, file=sys.stderr, hidden=hidden)


def load(muse: Muse, identity: Path, reading: Reading, context: Context, request: Request) -> None:
    with tempfile.TemporaryFile("w+", encoding="utf-8") as items:
        terminal = _Terminal(
            Api(muse), request, sum(file.count for file in reading.files) - len(reading.withdrawn), items
        )
        try:
            missing = run(muse, identity, reading, request.options, terminal, context.warnings)
        except (Failure, KeyboardInterrupt):
            if written := terminal.counts["written"] * (not request.options.dry_run):
                warn(f"The import stopped after writing {counted(written, 'record')}, which it keeps.")
            raise
        finally:
            terminal.progress.close()
            warnings = context.warnings[:] = list(dict.fromkeys(context.warnings))
            for warning in _first(warnings, len(warnings)):
                warn(warning)
        terminal.summarise(reading, context, missing)
    if problems := reading.passed_over.problems:
        raise Failure("\n".join([*problems, f"{counted(len(problems), 'path')} could not be read. The rest was."]))


def undo(
    muse: Muse, identity: Path, path: Path, collections: tuple[str, ...], *, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """`muse forget --from`."""
    records = list(records_from(muse, identity, path, collections))
    if not records:
        raise BadUsage(f"No record came from {path}. `appliance muse recall` shows the file of each that it finds.")
    remote, ids = RemoteMemory(muse, None, [], []), [record.id for record in records]
    going = list(dict.fromkeys(remote.trash(ids, "note_missing", dry_run=True)))
    derived = f", with {len(going) - len(ids):,} more that derive from them" * (len(going) > len(ids))
    what = f"{counted(len(ids), 'record')} to the trash{derived}"
    if dry_run or not yes:
        lines = _first([record_line(record) for record in records[:SHOWN]], len(records))
        click.echo(printable("\n  ".join([f"These came from {path}:", *lines])), err=True)
    if dry_run:
        return report(as_json, {"trashed": going}, f"Would send {what}.")
    asking.confirm(f"Send {what}?", yes=yes)
    going = list(dict.fromkeys(remote.trash(ids, "note_missing")))
    advice = "Importing the path again brings them back, and `appliance muse trash empty` forgets them for good."
    return report(as_json, {"trashed": going}, f"Sent {what}, for 30 days.", advice)


def _first(lines: list[str], total: int) -> list[str]:
    return lines[:SHOWN] + ([f"… and {total - SHOWN:,} more."] if total > SHOWN else [])


class _Terminal:
    """The import's `Owner`. JSON has an item for each note, so those wait in a file until the import has succeeded."""

    def __init__(self, api: Api, request: Request, notes: int, items: IO[str]) -> None:
        self._api, self._request, self._notes, self._items = api, request, notes, items
        self._dry_run = request.options.dry_run
        self.counts: Counter[str] = Counter(dict.fromkeys(get_args(Outcome), 0))
        self.progress = ExitStack()
        self._kept_out: list[str] = []
        self._superseded: set[str] = set()

    def agrees_to_load(self, forgotten: list[Note]) -> bool:
        heading = "These notes were forgotten, or may have been:"
        click.echo(printable("\n  ".join([heading, *map(_note_line, forgotten)])), err=True)
        return self._confirms(f"Load {counted(len(forgotten), 'note')} again, as new records?", "they stay forgotten")

    def agrees_to_trash(self, ids: list[str]) -> bool:
        self.progress.close()
        if self._dry_run or not self._request.yes:
            lines = _first([record_line(self._api.read_record(record_id)) for record_id in ids[:SHOWN]], len(ids))
            heading = "These are no longer in the files, or derive from a note that is not:"
            click.echo(printable("\n  ".join([heading, *lines])), err=True)
        return self._confirms(f"Send {counted(len(ids), 'record')} to the trash?", "they stay in memory")

    def _confirms(self, question: str, otherwise: str) -> bool:
        if self._dry_run or self._request.yes or asking.agrees(question):
            return True
        warn(f"Not confirmed, so {otherwise}; --yes goes ahead without asking.")
        return False

    def see(self, imported: Imported) -> None:
        note, outcome, record_id, supersedes = imported
        if not self.counts.total():
            self._bar = self.progress.enter_context(_bar("Loading", self._notes, hidden=self._dry_run))
        self._bar.update(1)
        self.counts[outcome] += 1
        self._superseded.update(supersedes)
        is_previewed = self._dry_run and outcome == "written"
        if self._request.as_json:
            item = {"place": note.place, "outcome": outcome, "id": record_id}
            more = {"supersedes": supersedes, "record": is_previewed and note.content}
            text = json_text(item | {name: value for name, value in more.items() if value})
            self._items.write("," * (self.counts.total() > 1) + f"\n{text}".replace("\n", "\n    "))
        elif is_previewed:
            click.echo(printable(_note_line(note, supersedes)))
        elif outcome in _WHY_KEPT_OUT and len(self._kept_out) < SHOWN:
            self._kept_out.append(f"{note.place} {_WHY_KEPT_OUT[outcome]}")

    def summarise(self, reading: Reading, context: Context, missing: Missing) -> None:
        counts, files = self.counts, Counter({file.name: file.format for file in reading.files}.values())
        if self._request.as_json:
            totals = {"superseded": len(self._superseded), "removed": missing.trashed, "stale": missing.kept}
            left_out = {"skipped": context.skipped, "not_understood": context.unknown}
            notices = {"unreadable": reading.passed_over.problems, "warnings": context.warnings}
            self._show_json({**counts, **totals, "files": files, **left_out, **notices})
            return

        def did(done: str, would: str, count: int, rest: str = ".") -> str:
            return f"{f'Would {would}' if self._dry_run else done} {counted(count, 'record')}{rest}" if count else ""

        unknown = [f"Not understood, and left out: {what}: {count:,}." for what, count in context.unknown.most_common()]
        advice = "--yes" if self._request.options.sync else "--sync"
        lines = [
            f"{'Would write' if self._dry_run else 'Wrote'} {counted(counts['written'], 'record')};"
            f" {counts['already_present']:,} already there.",
            *_first(self._kept_out, counts["forgotten"] + counts["trashed"]),
            did("Relabelled", "relabel", counts["revised"]),
            did("Superseded", "supersede", len(self._superseded)),
            did(
                "Brought back",
                "bring back",
                counts["restored"],
                " from the trash. `appliance muse forget` keeps a note out.",
            ),
            did(
                "Sent", "send", missing.trashed, " to the trash, for 30 days. A note that returns gets its record back."
            ),
            did("Kept", "keep", missing.kept, f" of notes since removed; {advice} sends them to the trash."),
            *(f"Read {counted(count, 'file')} as {name}." for name, count in files.items()),
            *(f"Skipped {reason}: {count:,}." for reason, count in context.skipped.most_common()),
            *_first(unknown, len(unknown)),
            "To look through them: appliance muse open" if counts["written"] and not self._dry_run else "",
        ]
        click.echo(printable("\n".join(filter(None, lines))))

    def _show_json(self, totals: dict[str, Any]) -> None:
        click.echo((json_text(totals).removesuffix("\n}") + ',\n  "items": [').encode(), nl=False)
        self._items.seek(0)
        while text := self._items.read(1 << 16):
            click.echo(text.encode(), nl=False)
        click.echo(b"\n  ]\n}")


def _note_line(note: Note, supersedes: tuple[str, ...] = ()) -> str:
    content = note.content
    text = " ".join(text_of(content).split())
    return row(
        f"{note.place}:",
        content.occurred_at and content.occurred_at.date(),
        content.kind + (f" ({content.status})" if content.status else ""),
        content.subject and f"{content.subject}:",
        text[:SUMMARY_CHARACTERS] + "…" * (len(text) > SUMMARY_CHARACTERS),
        " ".join(f"#{tag}" for tag in content.tags),
        supersedes and f"(supersedes {', '.join(supersedes)})",
    )
