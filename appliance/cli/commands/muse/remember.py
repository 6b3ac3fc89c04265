import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, get_args

import click
import msgspec
from click.core import ParameterSource
from msgspec import UNSET

from appliance.cli import collection_options, durations, options
from appliance.cli.output import printable, report
from appliance.cli.record_lines import hit_line
from appliance.client.api import Api
from appliance.client.collection_names import collection_of_first
from appliance.client.local_time import moment_of
from appliance.client.muse import Muse
from appliance.client.repeats import already_there
from appliance.protocol.encoding import now_ms
from appliance.protocol.records import GENERAL, Assertion, Content, Kind, Source, Status


@click.command("remember")
@click.argument("text", required=False)
@click.option(
    "--from",
    "files",
    type=click.Path(path_type=Path),
    multiple=True,
    help="Import a file, a folder or a zip instead. The other options label the notes that have no label.",
)
@click.option(
    "--format",
    "format_name",
    metavar="NAME",
    help="markdown, csv, json, mcp-memory, mem0, letta, chatgpt, claude, claude-code or codex."
    " Default: told from the content.",
)
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out the paths that match, as in .gitignore.")
@click.option("--strict", is_flag=True, help="Write nothing if any file is unreadable.")
@click.option("--encoding", metavar="NAME", help="Such as windows-1252. Default: UTF-8 or UTF-16.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read a date such as 03/04/2026.")
@click.option("--sync", is_flag=True, help="Also send to the trash the notes that are no longer in the files.")
@click.option("--force", is_flag=True, help="Let --sync go on though PATH is empty, or has lost over half its notes.")
@click.option("--again", is_flag=True, help="List the notes that were forgotten, ask, and load them as new records.")
@click.option("--yes", is_flag=True, help="Let --sync and --again go ahead without asking.")
@click.option(
    "--collection", type=collection_options.NAME, help="Default: that of the record which it supersedes, or general."
)
@click.option("--kind", type=click.Choice(get_args(Kind)), default="episode", show_default=True)
@click.option("--assertion", type=click.Choice(get_args(Assertion)), default="observed_fact", show_default=True)
@click.option("--subject", help="Whom or what it is about.")
@click.option("--tag", "tags", multiple=True)
@click.option("--thread", help="Groups consecutive records.")
@click.option("--source", "sources", multiple=True, metavar="ID", help="A record that this one derives from.")
@click.option("--occurred-at", metavar="WHEN", help="When it happened, as in 2026-03-04 or 2026-03-04T14:05.")
@click.option("--status", type=click.Choice(get_args(Status)), help="For an intention. Default: active.")
@click.option("--expires-in", help="Send it to the trash after this long: 90m, 12h or 7d.", **durations.SECONDS)
@click.option("--pin", is_flag=True, help="Put it first in the brief.")
@click.option("--supersedes", multiple=True, metavar="ID", help="An older record that this one replaces.")
@click.option("--dry-run", is_flag=True, help="Only show what would be written, or the records nearest to TEXT.")
@options.identity
@options.as_json
def command(
    text: str | None,
    files: tuple[Path, ...],
    collection: str | None,
    sources: tuple[str, ...],
    occurred_at: str | None,
    expires_in: int | None,
    pin: bool,
    supersedes: tuple[str, ...],
    format_name: str | None,
    exclude: tuple[str, ...],
    strict: bool,
    encoding: str | None,
    date_order: Literal["dmy", "mdy"] | None,
    sync: bool,
    force: bool,
    again: bool,
    yes: bool,
    dry_run: bool,
    identity: Path,
    as_json: bool,
    **labels: Any,
) -> None:
    """Write TEXT to hosted memory, and print the record's id. With - as TEXT, read standard input.

    The nearest existing records go to standard error, in case TEXT repeats or replaces one. Importing a file again adds
    only what is new in it, and never what has been forgotten. An edited note supersedes its old record.
    """
    if bool(text and text.strip()) == bool(files):
        raise click.UsageError("Give either TEXT, or --from PATH.")
    if files and supersedes:
        raise click.UsageError("--supersedes goes with TEXT.")
    if text not in (None, "", "-") and not files and (format_name or encoding or date_order or sync or again):
        raise click.UsageError("--format, --encoding, --date-order, --sync and --again go with --from.")
    if (exclude or strict) and not (files or text == "-"):
        raise click.UsageError("--exclude and --strict go with --from.")
    if force and not sync:
        raise click.UsageError("--force goes with --sync.")
    if expires_in:
        labels["expires_at"] = datetime.fromtimestamp(now_ms() // 1000 + expires_in, UTC)
    labels |= ({"occurred_at": moment_of(occurred_at)} if occurred_at else {}) | ({"pinned": True} if pin else {})
    with Muse.load(identity) as muse:
        api = Api(muse)
        collection_options.point_out_slips(Api(muse), [collection] if collection else [])
        if collection := collection or collection_of_first(Api(muse), supersedes):
            labels["collection"] = collection
        labels["sources"] = [Source(source, api.read_record(source).revision) for source in sources]
        if files or text == "-":
            from appliance.cli import importing
            from appliance.importer.run import Options

            paths = [sys.stdin.buffer if str(file) == "-" else file.expanduser() for file in files or [Path("-")]]
            asked = Options(sync, force, again, dry_run, collection)
            request = importing.Request(
                paths, _given(labels), format_name, encoding, date_order, asked, yes, as_json, exclude, strict
            )
            with importing.read(request) as (reading, context):
                text = (
                    None if files or format_name or sync or again else importing.single_text(reading, bool(supersedes))
                )
                if text is None:
                    importing.load(muse, identity, reading, context, request)
        if text:
            content = Content(payload={"text": text}, supersedes=list(supersedes) or UNSET, **labels)
            _write(api, text, content, as_json, dry_run=dry_run)


def _given(labels: dict[str, Any]) -> dict[str, Any]:
    """Without the options' own defaults, which would overrule what a format says of its notes."""
    source_of = click.get_current_context().get_parameter_source
    defaulted = [name for name in ("kind", "assertion") if source_of(name) == ParameterSource.DEFAULT]
    return {name: value for name, value in labels.items() if name not in defaulted}


def _write(api: Api, text: str, content: Content, as_json: bool, *, dry_run: bool) -> None:
    nearest = api.nearest_records(
        text, content.supersedes or (), [content.collection, GENERAL] if content.collection else []
    )
    lines = [hit_line(hit) for hit in nearest]
    if dry_run:
        report(as_json, {"nearest": nearest}, *(lines or ["No record is near it."]))
        return
    if there := already_there(Api(api.muse), content):
        report(as_json, msgspec.to_builtins(there) | {"nearest": nearest, "already_there": True}, there.id)
        if not as_json:
            click.echo("That is already there, so nothing was written.", err=True)
        return
    record = api.write_content(content)
    report(as_json, msgspec.to_builtins(record) | {"nearest": nearest}, record.id)
    if nearest and not as_json:
        advice = f"If it replaces one: appliance muse memory correct {record.id} --supersedes ID"
        click.echo(printable("\n".join(["Nearest records:", *(f"  {line}" for line in lines), advice])), err=True)
