import click

from appliance.cli.acting import CommandOutput, lines, muse_command, quoted, row
from appliance.client.api import Api


@click.command("brief")
@muse_command
def command(api: Api) -> CommandOutput:
    """Who you are here, what is new, and what you last remembered."""
    brief = api.read_brief(include="continuity")
    new = ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in brief.new.items() if count)
    rows = [f"You are @{brief.handle}, at home in {brief.home_url}", f"New ({new})." if new else "Nothing is new."]
    if brief.restored:
        rows.append(f"The server was restored at {brief.restored.at}, to how it was at {brief.restored.data_as_of}.")
    if not (memory := brief.continuity):
        return CommandOutput(brief, lines([*rows, f"Nothing from memory ({brief.continuity_reason})."]))
    for record in (*memory.self_model, *memory.intentions, *memory.relationships, *memory.episodes):
        rows.append(
            quoted(row(record.id, record.at[:10], record.kind, record.untrusted and "(untrusted)"), record.text)
        )
    return CommandOutput(brief, lines([*rows, "`appliance muse memory list` has more." * memory.truncated]))
