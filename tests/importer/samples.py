"""Small invented files in each format, and reading them with no server."""

import io
import json
import zipfile

from msgspec.structs import replace

from appliance.importer import formats
from appliance.importer.raw_notes import Context
from appliance.importer.read import FileReader

NO_PARENT = "00000000-0000-4000-8000-000000000000"
MEM0_MARKDOWN = (
    "---\nid: m1\ncreated_at: 2025-03-04T10:00:00Z\ntype: decision\nbranch:\ncategories: soil\n---\nUse compost\n\n"
    "---\nid: m2\ncreated_at: 2026-08-09T10:00:00Z\ntype: convention\ncategories: water, time\n---\nWater at dawn\n"
)


def save(path, content):
    """Text and bytes are saved as they are, and anything else as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content if isinstance(content, str | bytes) else json.dumps(content, indent=2, ensure_ascii=False)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
    return packed.getvalue()


def without_its_file(content):
    """So that two files' records can be compared."""
    return replace(content, external_sources=[source for source in content.external_sources if not source.is_file])


class Read:
    def __init__(self, path, format=None, labels=None, exclude=(), **options):
        context, chosen = Context(**options), next((one for one in formats.FORMATS if one.name == format), None)
        reading = FileReader(context, labels or {}, chosen, False, lambda: None, exclude=exclude).read(
            [path], io.BytesIO()
        )
        self.notes = [note for file in reading.files for note in reading.notes_of(file)]
        self.keys = [note.digest for note in self.notes]
        self.records = [without_its_file(note.content) for note in self.notes]
        self.texts = [record.payload["text"] for record in self.records]
        self.days = [record.occurred_at and str(record.occurred_at.date()) for record in self.records]
        self.skipped, self.warnings = dict(context.skipped), context.warnings
        self.unknown, self.problems = dict(context.unknown), reading.passed_over.problems

    def rows(self, *names):
        pairs = zip(self.texts, self.records, strict=True)
        return [(text, *(getattr(record, name) for name in names)) for text, record in pairs]


def chatgpt_node(parent, role, *parts, content_type="text", **more):
    content = {"content_type": content_type, "parts": list(parts)}
    return {
        "parent": parent,
        "message": {"author": {"role": role}, "content": content, "create_time": 1772625600.5} | more,
    }


def chatgpt_conversation(number, *texts, title="Tea"):
    mapping = {
        f"n{turn}": chatgpt_node(f"n{turn - 1}" if turn else None, ("user", "assistant")[turn % 2], text)
        for turn, text in enumerate(texts)
    }
    return {"title": title, "id": f"{number:08}", "mapping": mapping, "current_node": f"n{len(texts) - 1}"}


def chatgpt_memory(number, *texts):
    """A conversation in which ChatGPT tells its memory these. A higher number is later."""
    more = {"recipient": "bio", "create_time": 1772625600 + number}
    mapping = {
        f"m{number}-{n}": chatgpt_node(f"m{number}-{n - 1}", "assistant", one, **more) for n, one in enumerate(texts)
    }
    return {"title": "Tea", "id": f"{number:08}", "mapping": mapping}
