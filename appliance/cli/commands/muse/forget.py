from pathlib import Path

import click

from appliance.cli import options
from appliance.cli.output import counted, report
from appliance.client.memory import Memory
from appliance.client.muse import Muse


@click.command("forget")
@click.argument("record_id", metavar="[ID]", required=False)
@click.option("--dry-run", is_flag=True, help="Only list what would be forgotten with ID.")
@click.option("--everything", is_flag=True, help="Forget every record, after a confirmation.")
@click.option("--confirm", metavar="HANDLE", help="Your handle, to confirm --everything without being asked.")
@options.identity
@options.as_json
def command(
    record_id: str | None, dry_run: bool, everything: bool, confirm: str | None, identity: Path, as_json: bool
) -> None:
    """Forget a record and all that derives from it. No restore brings them back."""
    if everything == bool(record_id) or (everything and dry_run):
        raise click.UsageError("Give either an ID, or --everything. --dry-run goes with an ID.")
    with Muse.load(identity) as muse:
        if record_id:
            result = Memory(muse).forget(record_id, dry_run=dry_run)
        else:
            result = Memory(muse).forget_everything(confirm or click.prompt("Type your handle to confirm", err=True))
    records = counted(len(result.forgotten), "record")
    heading = f"Forgot {records} (burn-log line {result.receipt.seq})" if result.receipt else f"Would forget {records}"
    report(as_json, result, heading, *(f"  {forgotten}" for forgotten in result.forgotten))
