"""What a Markdown file's name and front matter say of all the notes in it."""

from datetime import datetime
from typing import NamedTuple

from appliance.importer.formats import dates, field_names
from appliance.importer.formats.front_matter import Properties
from appliance.importer.inputs import Input
from appliance.importer.raw_notes import Context, label

# Files and headings with these names say what their notes are, and not whom or what they are about.
_GENERIC_NAMES = {
    *("note", "notes", "memory", "memories", "index", "readme", "untitled", "journal", "daily", "log", "inbox"),
    *("todo", "tasks", "facts", "observations", "relations", "summary", "soul", "identity", "agents", "tools"),
}
_KIND_OF_OPENCLAW_FILE = {
    "SOUL.md": "self_model",
    "IDENTITY.md": "self_model",
    "AGENTS.md": "procedure",
    "TOOLS.md": "procedure",
    "USER.md": "claim",
    "MEMORY.md": "claim",
}
_KIND_OF_CLAUDE_CODE_TYPE = {"user": "claim", "project": "claim", "reference": "claim", "feedback": "procedure"}


class FileLabels(NamedTuple):
    title: str | None  # From the front matter, as are the next three.
    thread: str | None
    date: datetime | None
    tags: list[str]
    name: str | None  # From the file's name, as are the next two.
    named_date: datetime | None
    kind: str | None
    unused: Properties

    @property
    def aliases(self) -> list[str]:
        names = self.unused.get(field_names.find(("aliases", "alias"), self.unused) or "")
        return field_names.split_tags(names)


def is_generic(name: str) -> bool:
    return field_names.plain(dates.day_in(name)[1]) in ("", *_GENERIC_NAMES)


def labels_of(file: Input, properties: Properties, context: Context) -> FileLabels:
    unused = dict(properties)

    def take(*names: str) -> str | None:
        name = field_names.find(names, (name for name, value in unused.items() if isinstance(value, str)))
        return label(str(unused.pop(name))) if name else None

    tags = []
    while name := field_names.find(field_names.TAGS, unused):
        tags += field_names.split_tags(unused.pop(name))
    note_type = take("type") or "note"
    try:
        date = dates.moment(take(*field_names.DATE), context.date_order)
    except ValueError as error:
        date = None
        context.warnings.append(f"{file.name}: the date in its front matter is not used: {error}.")
    # A file such as Ada/notes.md is named by its folder.
    names = [dates.day_in(name) for name in (file.relative.stem, file.relative.parent.name)]
    named_date = names[0][0] or names[1][0]
    return FileLabels(
        title=take("subject", "title", "name"),
        thread=take("thread"),
        date=date,
        tags=tags if note_type == "note" else [*tags, note_type],
        name=next((label(name) for _, name in names[: 1 if named_date else 2] if not is_generic(name)), None),
        named_date=named_date,
        kind=_KIND_OF_CLAUDE_CODE_TYPE.get(note_type) or _KIND_OF_OPENCLAW_FILE.get(file.relative.name),
        unused=unused,
    )
