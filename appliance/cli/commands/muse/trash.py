import click

from appliance.cli import forget_choice
from appliance.cli.acting import CommandOutput, lines, muse_command
from appliance.cli.output import counted, printable
from appliance.cli.record_lines import trashed_line
from appliance.client import forgetting
from appliance.client.api import Api
from appliance.client.shapes import TrashedRecord
from appliance.protocol.errors import ApiError

SHOWN_BEFORE_EMPTYING = 100


@click.group("trash")
def command() -> None:
    """See, bring back or forget what programs have removed from memory. It is forgotten after 30 days."""


@command.command("list")
@muse_command
def list_(api: Api) -> CommandOutput:
    """List the trash, with why each record is there and when it goes."""
    records = _everything(api)
    advice = "`appliance muse trash restore ID` brings one back, and --all all of them."
    return CommandOutput(
        {"items": records}, lines([*map(trashed_line, records), advice if records else "The trash is empty."])
    )


@command.command("restore")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Restore all that is in the trash.")
@muse_command
def restore(api: Api, ids: tuple[str, ...], everything: bool) -> CommandOutput:
    """Bring records back whole, with what went to the trash along with them."""
    if bool(ids) == everything:
        raise click.UsageError("Give either the IDs from `appliance muse trash list`, or --all.")
    done = api.restore_records(everything=True) if everything else api.restore_records(ids=ids)
    stayed = [f"{record_id} was not in the trash." for record_id in ids if record_id not in done.restored]
    listed = (f"  {record_id}" for record_id in done.restored)
    return CommandOutput(done, lines([f"Restored {counted(len(done.restored), 'record')}", *listed, *stayed]))


@command.command("empty")
@click.option("--yes", is_flag=True, help="Do not ask.")
@muse_command
def empty(api: Api, yes: bool) -> CommandOutput:
    """Forget all that is in the trash, now and for good. A note that is forgotten so is not imported again."""
    writable = api.muse.membership.writable_collections
    records = [record for record in _everything(api) if writable is None or record.collection in writable]
    if records and not yes:
        more = len(records) - SHOWN_BEFORE_EMPTYING
        shown = [*map(trashed_line, records[:SHOWN_BEFORE_EMPTYING]), f"and {more:,} more" * (more > 0)]
        click.echo(printable(lines(shown)), err=True)
        forget_choice.confirm(f"Forget {counted(len(records), 'record')} for good?")
    forgotten: list[str] = []
    # Only what was listed goes, and none of it that has been restored since.
    for some in forgetting.in_requests([record.id for record in records]):
        try:
            forgotten += api.forget_records(some, only_trashed=True).forgotten
        except ApiError as error:
            if error.code not in ("memory_forgotten", "not_in_trash"):
                raise
    return CommandOutput({"forgotten": forgotten}, f"Forgot {counted(len(forgotten), 'record')} from the trash.")


def _everything(api: Api) -> list[TrashedRecord]:
    page = api.list_trash(limit=100)
    records = page.items
    while page.next_cursor:
        page = api.list_trash(limit=100, cursor=page.next_cursor)
        records += page.items
    return records
