"""Writes the manual's reference of commands from their own help. Run it after changing a command."""

from collections.abc import Iterator
from pathlib import Path

import click

from appliance.cli.main import appliance

PAGE = Path(__file__).parent.parent / "docs" / "reference" / "commands.md"
OPENING = """\
# Commands

This is what each command prints for `--help`. `packaging/generate_reference.py` writes this page, so to change it,
change the command.
"""
WIDTH = 100


def visible(context: click.Context) -> Iterator[click.Context]:
    """This command and every command under it, apart from those that only the server runs."""
    yield context
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            if (command := group.get_command(context, name)) and not command.hidden:
                yield from visible(click.Context(command, parent=context, info_name=name, **command.context_settings))


def generate() -> str:
    # Without help options, no section repeats the line about --help.
    root = click.Context(appliance, info_name="appliance", terminal_width=WIDTH, help_option_names=[])
    sections = [f"## {context.command_path}\n\n```text\n{context.get_help()}\n```\n" for context in visible(root)]
    return "\n".join([OPENING, *sections])


if __name__ == "__main__":
    PAGE.write_text(generate(), encoding="utf-8")
