import click
import msgspec

from appliance.cli import collection_options, options
from appliance.cli.acting import CommandOutput, lines, muse_command, quoted, row
from appliance.cli.key_lines import waiting_spare_notice
from appliance.cli.record_lines import trash_notice
from appliance.client.api import Api
from appliance.client.local_time import zone_named
from appliance.client.shapes import Brief
from appliance.protocol.errors import ApiError
from appliance.protocol.records import GENERAL, day_of


@click.command("brief")
@click.option("--prompt", is_flag=True, help="Print only memory, as compact text for a model's prompt.")
@click.option("--focus", metavar="TEXT", help="As --prompt, with what bears on this task.")
@click.option("--max-bytes", type=click.IntRange(1, 12_288), help="As --prompt, within this size. Default: 4096.")
@collection_options.narrowing
@options.timezone
@muse_command
def command(
    api: Api, prompt: bool, focus: str | None, max_bytes: int | None, collections: tuple[str, ...], timezone: str | None
) -> CommandOutput:
    """Who you are here, what is new, and what you should have in mind."""
    zone = zone_named(timezone)
    collection_options.point_out_slips(api, collections)
    if prompt or focus is not None or max_bytes:
        context = api.read_context(focus=focus, max_bytes=max_bytes, timezone=timezone, collections=collections or None)
        return CommandOutput(context, context.text)
    brief = _read_brief(api, collections)
    new = ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in brief.new.items() if count)
    rows = [f"You are @{brief.handle}, at home in {brief.home_url}", f"New ({new})." if new else "Nothing is new."]
    if brief.restored:
        rows.append(f"The server was restored at {brief.restored.at}, to how it was at {brief.restored.data_as_of}.")
    if brief.spare_key and not brief.spare_key.in_force:
        rows.append(waiting_spare_notice(brief.spare_key.in_force_at))
    if brief.memory_quarantine:
        return CommandOutput(brief, lines([*rows, brief.memory_quarantine.notice]))
    if not (memory := brief.continuity):
        return CommandOutput(brief, lines([*rows, f"Nothing from memory ({brief.continuity_reason})."]))
    standing = [*memory.self_model, *memory.pinned, *memory.procedures, *memory.intentions, *memory.claims]
    for record in {record.id: record for record in [*standing, *memory.relationships, *memory.episodes]}.values():
        heading = row(
            record.id,
            day_of(record.at, zone),
            record.kind,
            record.collection != GENERAL and f"(in {record.collection})",
            record.untrusted and "(untrusted)",
            record.subject,
        )
        rows.append(quoted(heading, record.text))
    rows += ["`appliance muse memory list` has more." * memory.truncated, trash_notice(memory.trash or None)]
    return CommandOutput(brief, lines(rows))


def _read_brief(api: Api, collections: tuple[str, ...]) -> Brief:
    """The restore that quarantines memory also deletes the console key, so the master key fetches that news."""
    try:
        return api.read_brief(include="continuity", collections=collections or None)
    except ApiError as error:
        if error.code != "unknown_key" or not api.muse.membership.master_key_id:
            raise
        answer = api.muse.call("GET", "/v1/me/brief?include=continuity", credentials=api.muse.master)
        if not (brief := msgspec.convert(answer, Brief)).memory_quarantine:
            raise
        return brief
