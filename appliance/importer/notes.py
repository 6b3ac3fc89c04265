"""Notes, which are records that are ready to write, and the idempotency keys that 0.1.0 gave them."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from appliance.protocol.encoding import sha256_hex, to_ms
from appliance.protocol.records import PAYLOAD_LIMIT, Content
from appliance.protocol.transfer import ExportedRevision

PAYLOAD_DEPTH = 32
LABEL_LENGTH = 200
KEY_PREFIX = "note-1-"

# `pinned` and `supersedes` count as part of a note's payload in its key, as they did before they were labels.
LABELS = set(Content.__struct_encode_fields__) - {"pinned", "supersedes"}
_EXPORTED = set(ExportedRevision.__struct_encode_fields__) - LABELS
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=[\w-]+:).*?\n---[ \t]*$", re.DOTALL | re.MULTILINE)
OUR_MARKDOWN = re.compile(r"## \S+ mem_[0-9a-f]{24}\n\n- assertion: ")


class Note(NamedTuple):
    place: str  # the file and line
    content: Content
    idempotency_key: str
    exported_id: str | None
    superseded: bool = False  # In the memory that it was exported from.


def is_replaced_revision(fields: dict[str, Any]) -> bool:
    """Whether this is a line of an export that a later line corrects."""
    return fields.get("replaced") is True and "provenance" in fields


def note_of(place: str, fields: dict[str, Any], defaults: Mapping[str, Any]) -> Note:
    """`fields` are those of a line of JSON Lines. Raises ValueError if the server would refuse the record."""
    own = {name: value for name, value in fields.items() if name in LABELS and value not in (None, [])}
    rest = {name: value for name, value in fields.items() if name not in LABELS}
    exported_id = None
    if "payload" not in own:
        if not isinstance(rest.get("text"), str) or not rest["text"].strip():
            raise ValueError('it needs a "text" that is a string and not blank, or a "payload"')
        own["payload"] = rest
    elif unknown := rest.keys() - _EXPORTED:
        raise ValueError(f"a record has no field {min(unknown)!r}; put it inside the payload")
    elif "id" in rest:
        exported_id = msgspec.convert(rest["id"], str)
    later = _later_labels(rest)
    if own["payload"] is rest:
        later["payload"] = {name: value for name, value in rest.items() if name not in later}
    content = msgspec.convert(
        {"occurred_at": rest.get("created_at") if exported_id else None, **defaults, **own, **later}, Content
    )
    # A write cannot set these marks, and dropping them would pass the record off as sound.
    marks = ["untrusted"] * (rest.get("untrusted") is True) + ["invalidated"] * (rest.get("state") == "invalidated")
    content.tags = list(dict.fromkeys([*content.tags, *defaults.get("tags", ()), *(marks if exported_id else ())]))
    _require_writable(content)
    if "occurred_at" in own and content.occurred_at:
        own["occurred_at"] = to_ms(content.occurred_at)
    key = key_of([exported_id, own["payload"]] if exported_id else own)
    return Note(place, content, key, exported_id, bool(exported_id and rest.get("superseded_at")))


def _later_labels(fields: dict[str, Any]) -> dict[str, Any]:
    """A note's `pinned` and `supersedes`, if they have a label's form. Any other value is the note's data."""
    labels: dict[str, Any] = {"pinned": fields["pinned"]} if isinstance(fields.get("pinned"), bool) else {}
    ids = fields.get("supersedes")
    if ids and isinstance(ids, list) and all(isinstance(one, str) and one.startswith("mem_") for one in ids):
        labels["supersedes"] = ids
    return labels


def key_of(words: object) -> str:
    """Only the note's own words count: not its place, this run's defaults, or how spaces and accents are spelt."""
    text = unicodedata.normalize("NFC", msgspec.json.encode(words, order="sorted").decode())
    return KEY_PREFIX + sha256_hex(" ".join(text.split()).encode())


def _require_writable(content: Content) -> None:
    """The server's rules, applied early so that a file is loaded whole or not at all."""
    if (size := len(msgspec.json.encode(content.payload))) > PAYLOAD_LIMIT:
        raise ValueError(f"it takes {size:,} bytes, and a record holds {PAYLOAD_LIMIT:,}; split it")
    if content.status and content.kind != "intention":
        raise ValueError("status is only for records of kind intention")
    level: list[Any] = [content.payload]
    for _ in range(PAYLOAD_DEPTH):
        inside = (item for value in level for item in (value.values() if isinstance(value, dict) else value))
        level = [item for item in inside if isinstance(item, dict | list)]
    if level:
        raise ValueError(f"it is nested more than {PAYLOAD_DEPTH} levels deep")
    msgspec.json.decode(msgspec.json.encode(content), type=Content)


def without_front_matter(text: str) -> str:
    """With blank lines in place of what 0.1.0 took for front matter."""
    return _FRONT_MATTER.sub(lambda matter: "\n" * matter[0].count("\n"), text)


class Block(NamedTuple):
    line: int
    words: str
    headings: list[str]  # Those above it, outermost first.
    node: SyntaxTreeNode

    @property
    def fields(self) -> dict[str, Any]:
        """The note that 0.1.0 made of it."""
        if not self.headings:
            return {"text": self.words}
        thread = " / ".join(self.headings)[-LABEL_LENGTH:]
        return {"text": self.words, "subject": self.headings[-1][:LABEL_LENGTH], "thread": thread}


def markdown_blocks(text: str) -> Iterator[Block]:
    """Each paragraph, code block and top-level list item. Keys are made from these, so they must never change."""
    lines = [line.rstrip() for line in text.split("\n")]
    parser = MarkdownIt().disable(["reference", "inline"])  # Link definitions are text to keep, as is all markup.
    blocks = [block for block in SyntaxTreeNode(parser.parse(text)).children if block.type != "hr"]
    headings: dict[str, str] = {}
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block.type == "heading":
            headings = {tag: title for tag, title in headings.items() if tag < block.tag}
            if following and (following.type != "heading" or following.tag > block.tag):
                headings[block.tag] = " ".join(block.children[0].content.split())
                continue  # Only a heading with nothing under it is a note in itself.
        titles = [title for title in headings.values() if title]
        for node in block.children if block.type.endswith("_list") else [block]:
            assert node.map
            words = "\n".join(lines[slice(*node.map)]).strip()
            if node.type == "list_item":
                words = words.partition(node.markup)[2].strip()
            elif node.type == "heading":
                words = node.children[0].content
            if words:
                yield Block(node.map[0] + 1, words, titles, node)
