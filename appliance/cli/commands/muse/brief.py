import click
import msgspec

from appliance.cli.acting import CommandOutput, lines, muse_command, quoted, row
from appliance.client.api import Api
from appliance.client.shapes import Brief
from appliance.protocol.errors import ApiError


@click.command("brief")
@muse_command
def command(api: Api) -> CommandOutput:
    """Who you are here, what is new, and what you last remembered."""
    brief = _read_brief(api)
    new = ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in brief.new.items() if count)
    rows = [f"You are @{brief.handle}, at home in {brief.home_url}", f"New ({new})." if new else "Nothing is new."]
    if brief.restored:
        rows.append(f"The server was restored at {brief.restored.at}, to how it was at {brief.restored.data_as_of}.")
    if brief.memory_quarantine:
        return CommandOutput(brief, lines([*rows, brief.memory_quarantine.notice]))
    if not (memory := brief.continuity):
        return CommandOutput(brief, lines([*rows, f"Nothing from memory ({brief.continuity_reason})."]))
    for record in (*memory.self_model, *memory.intentions, *memory.relationships, *memory.episodes):
        rows.append(
            quoted(row(record.id, record.at[:10], record.kind, record.untrusted and "(untrusted)"), record.text)
        )
    return CommandOutput(brief, lines([*rows, "`appliance muse memory list` has more." * memory.truncated]))


def _read_brief(api: Api) -> Brief:
    """The restore that quarantines memory also deletes the console key, so the master key fetches that news."""
    try:
        return api.read_brief(include="continuity")
    except ApiError as error:
        if error.code != "unknown_key" or not api.muse.membership.master_key_id:
            raise
        answer = api.muse.call("GET", "/v1/me/brief?include=continuity", credentials=api.muse.master)
        if not (brief := msgspec.convert(answer, Brief)).memory_quarantine:
            raise
        return brief
