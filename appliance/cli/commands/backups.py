"""`appliance backups`: lists the archives."""

import click

from appliance.cli import options
from appliance.cli.output import report
from appliance.config import settings_file
from appliance.config.datadir import DataDir


@click.command("backups")
@options.data
@options.as_json
def command(data: DataDir, as_json: bool) -> None:
    """List the archives, newest first, with their expiry and their last drill."""
    from appliance.recovery.archives.listing import list_archives

    settings = settings_file.load(data)
    archives = list_archives(data, settings)
    lines = [f"In {settings.backups}:" if archives else f"{settings.backups} has none; `appliance backup` makes one."]
    for one in archives:
        expiry = f"{'OVERDUE since' if one.overdue else 'expires'} {one.expires_at[:10]}"
        drill = one.last_drill
        drilled = f"drill {'passed' if drill.ok else 'FAILED'} {drill.at[:10]}" if drill else "not drilled"
        lines.append(f"  {one.archive.rpartition('/')[2]}  {one.bytes / 1e6:9,.1f} MB  {expiry}  {drilled}")
        lines[-1] += "  DAMAGED" if one.damaged else ""
    if any(one.branch for one in archives):
        lines.append("`appliance restore --at TIME` reaches the moments between them, through the change log.")
    report(as_json, {"place": settings.backups, "archives": archives}, *lines)
