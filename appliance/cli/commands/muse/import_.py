from pathlib import Path
from typing import Any

import click

from appliance.cli import asking, options, transfers
from appliance.cli.output import counted, report
from appliance.client import exports
from appliance.client.muse import Muse


@click.command("import")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--source-identity", help="If the export is another muse's on this server, its file.", **options.FILE)
@asking.yes
@options.identity
@options.as_json
def command(folder: Path, source_identity: Path | None, yes: bool, identity: Path, as_json: bool) -> None:
    """Import an archive that `export` made on this same server. Between servers, use `handoff`.

    It is refused if anything has been forgotten since the export. An import that was interrupted resumes.
    """

    def approve(preview: Any) -> None:
        new = preview["records"] - preview["already_present"]
        asking.confirm(f"Import {counted(new, 'record')}, keeping the {preview['already_present']:,} here?", yes=yes)

    with Muse.load(identity) as muse, Muse.load(source_identity or identity) as source:
        applied = exports.import_from(muse, source, folder.expanduser(), approve, transfers.progress_bar)
    report(as_json, applied, f"Imported {counted(applied['imported'], 'record')}, marked untrusted.")
