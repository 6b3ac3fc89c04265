import sys
from contextlib import nullcontext
from pathlib import Path

import click
import msgspec

from appliance import files
from appliance.cli import collection_options, options
from appliance.cli.output import counted, printable, prints_secret, report, warn
from appliance.cli.transfers import progress_bar
from appliance.client import exports, markdown
from appliance.client.api import Api
from appliance.client.muse import Muse
from appliance.protocol.errors import BadUsage


@click.command("export")
@click.option(
    "--format",
    "form",
    type=click.Choice(["archive", "jsonl", "markdown"]),
    default="archive",
    show_default=True,
    help="An archive has every revision and can be imported. The others have each record as it now stands.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A new folder for an archive (default: ./memory-export), or a new file (default: standard output).",
)
@collection_options.narrowing
@prints_secret
@options.identity
@options.as_json
def command(form: str, out: Path | None, collections: tuple[str, ...], identity: Path, as_json: bool) -> None:
    """Download your memory. An archive that was interrupted resumes."""
    out = out and out.expanduser()
    with Muse.load(identity) as muse:
        collection_options.point_out_slips(Api(muse), collections)
        if form == "archive":
            out = out or Path("memory-export")
            manifest = exports.export_to(muse, out, progress_bar, collections)
            records = manifest.records
            for record_id in manifest.damaged or ():
                _warn_of_damage(record_id)
        elif out and out.exists():
            raise BadUsage(f"{out} already exists; name a new file.")
        elif as_json and not out:
            raise BadUsage("With --json, the records need a file to go to; name one with --out.")
        else:
            records = _write_records(muse, form, out, collections)
    if out:
        summary = f"Exported {counted(records, 'record')} to {out}. Forgetting cannot reach that copy."
        report(as_json, {"path": str(out), "records": records}, summary)


def _write_records(muse: Muse, form: str, out: Path | None, collections: tuple[str, ...]) -> int:
    count, on_terminal = 0, not out and sys.stdout.isatty()
    with files.writing(out, replace=False) if out else nullcontext(sys.stdout.buffer) as file:
        for record in exports.current_records(muse, progress_bar if out else exports.quietly, collections):
            if record.damaged:
                _warn_of_damage(record.id)
            text = markdown.section_of(record) if form == "markdown" else msgspec.json.encode(record).decode() + "\n"
            file.write((printable(text) if on_terminal else text).encode())
            count += 1
    return count


def _warn_of_damage(record_id: str) -> None:
    warn(f"{record_id} is damaged on the server, so the export has no content for it. Tell the operator.")
