"""Small invented files in each format, and reading them with no server."""

import io
import json
import zipfile

from appliance.importer import formats
from appliance.importer.raw_notes import Context
from appliance.importer.read import FileReader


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


class Read:
    def __init__(self, path, format=None, labels=None, **options):
        context, chosen = Context(**options), next((one for one in formats.FORMATS if one.name == format), None)
        reading = FileReader(context, labels or {}, chosen, False, lambda: None).read([path], io.BytesIO())
        self.notes = [note for file in reading.files for note in reading.notes_of(file)]
        self.keys = [note.digest for note in self.notes]
        self.records = [note.content for note in self.notes]
        self.texts = [record.payload["text"] for record in self.records]
        self.days = [record.occurred_at and str(record.occurred_at.date()) for record in self.records]
        self.skipped, self.warnings = dict(context.skipped), context.warnings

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
