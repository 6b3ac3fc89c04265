"""Mem0: the answer of `get_all`, its plugin's Markdown, an export to the user's own schema, and OpenMemory's file."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct, convert

from appliance.client import namespaces
from appliance.importer.formats import accounting, dates, markdown_notes, mem0_markdown
from appliance.importer.inputs import Input
from appliance.importer.raw_notes import Context, RawNote, at, label, parts_of, tags_of

_LIST_NAMES = ("results", "memories")
_IN_JAVASCRIPT = {"userId": "user_id", "agentId": "agent_id", "runId": "run_id", "createdAt": "created_at"}
_BOOKKEEPING = {
    *("hash", "score", "updated_at", "updatedAt", "structured_attributes", "structuredAttributes", "immutable"),
    *("owner", "organization"),
}
_PAGE_BOOKKEEPING = ("next", "previous", "relations", "exported_at", "export_date")
_OPEN_MEMORY_BOOKKEEPING = {
    *("export_meta", "apps", "memory_categories", "status_history", "access_controls"),
    *("user_id", "app_id", "archived_at", "deleted_at"),
}


class _Memory(Struct):
    memory: str | None
    id: str | None = None
    user_id: str | None = None
    agent_id: str | None = None
    run_id: str | None = None
    categories: list[str] | None = None
    metadata: dict[str, Any] | None = None
    created_at: str | float | None = None


class _Relation(Struct):
    """From graph memory, whose stores differ in what they call the far end."""

    source: str
    relationship: str
    target: str = ""
    destination: str = ""


class _OpenMemory(Struct):
    id: str
    content: str
    state: str = "active"
    metadata: dict[str, Any] | None = None
    category_ids: list[str] = []
    created_at: str | None = None


class _Category(Struct):
    id: str
    name: str


class _User(Struct):
    user_id: str


class _OpenMemoryExport(Struct):
    user: _User
    memories: list[_OpenMemory]
    categories: list[_Category] = []


def _is_memory(item: object) -> bool:
    return (
        isinstance(item, dict)
        and "memory" in item
        and bool(item.keys() & {"id", "hash", "user_id", "agent_id", "userId"})
    )


def _list_name(item: dict[str, Any]) -> str | None:
    lists = (name for name in _LIST_NAMES if isinstance(item.get(name), list))
    return next((name for name in lists if all(map(_is_memory, item[name][:1]))), None)


def recognises(item: dict[str, Any]) -> bool:
    return (
        _is_memory(item) or item.keys() >= {"export_meta", "memories"} or bool(_list_name(item) and "text" not in item)
    )


def read(place: str, item: Any, context: Context) -> Iterator[RawNote]:
    item = convert(item, dict[str, Any])
    if "export_meta" in item:
        yield from _open_memory(place, item, context)
    elif "memory" in item:
        yield from _notes(place, item, context)
    elif name := _list_name(item):
        if item.get("next"):
            context.warnings.append("A Mem0 file is one page of several; import the other pages too.")
        accounting.report(accounting.other_texts(item, Struct, (name, *_PAGE_BOOKKEEPING)), "a Mem0 file", context)
        for number, memory in enumerate(convert(item[name], list[dict[str, Any]]), 1):
            yield from _notes(f"{place}, memory {number}", memory, context)
        for edge in convert(item.get("relations") or [], list[_Relation]):
            text = f"{edge.source} {edge.relationship.replace('_', ' ')} {edge.target or edge.destination}"
            yield RawNote(place, {"text": text, "kind": "relationship", "subject": label(edge.source)}, source_id=text)
    else:
        yield from _structured(place, item, "")


def read_markdown(file: Input, context: Context) -> Iterator[RawNote]:
    text = file.whole_text(context.encoding)
    former = markdown_notes.as_read_by_0_2_0(text, file, context)
    for lines, memory in mem0_markdown.entries(text):
        with at(place := f"line {lines.start}"):
            for raw in _notes(place, memory, context):
                if first := next((former[line][0] for line in lines if line in former), None):
                    raw.identity_in_0_2_0, raw.key_in_0_1_0 = first.identity_in_0_2_0, first.key_in_0_1_0
                yield raw


def _notes(place: str, item: dict[str, Any], context: Context) -> Iterator[RawNote]:
    """The key leaves out categories, which Mem0 assigns later and may change."""
    named = {_IN_JAVASCRIPT.get(name, name): value for name, value in item.items()}
    memory = convert(named, _Memory)
    who = memory.user_id or memory.agent_id
    # A user's memories go where LangGraph's store looks for them.
    namespace = namespaces.of_mem0_user(user) if (user := label(memory.user_id)) else None
    tags = [namespaces.FROM_MEM0, *namespaces.tags_of(namespace)] if namespace else []
    labels = {
        "kind": "claim",
        "subject": label(who),
        "thread": label(memory.run_id),
        "tags": tags_of([*tags, *(memory.categories or ())], context),
        "occurred_at": dates.utc_moment(memory.created_at),
    }
    if not (text := (memory.memory or "").strip()):
        context.skip("memories with no text")
        return
    fields = {"text": text, **labels} | ({"metadata": memory.metadata} if memory.metadata else {})
    extra = accounting.other_fields(named, _Memory, _BOOKKEEPING)
    yield RawNote(
        place,
        fields,
        {"collection": namespace and namespaces.collection_of(namespace)},
        identity=["mem0", who, memory.id, text],
        source_id=memory.id,
        identity_in_0_2_0=["mem0", item.get("user_id") or item.get("agent_id"), memory.id, text],
        extra=extra | ({"agent_id": memory.agent_id} if memory.agent_id not in (None, who) else {}),
    )


def _open_memory(place: str, item: dict[str, Any], context: Context) -> Iterator[RawNote]:
    export = convert(item, _OpenMemoryExport)
    accounting.report(accounting.other_texts(item, _OpenMemoryExport, _OPEN_MEMORY_BOOKKEEPING), "a Mem0 file", context)
    names = {category.id: category.name for category in export.categories}
    for number, (one, raw) in enumerate(zip(export.memories, item["memories"], strict=True), 1):
        if one.state == "deleted":
            context.skip("memories that were deleted")
            continue
        tags = [names[key] for key in one.category_ids if key in names] + [one.state] * (one.state != "active")
        memory = accounting.other_fields(raw, _OpenMemory, _OPEN_MEMORY_BOOKKEEPING)
        memory |= {"memory": one.content, "id": one.id, "user_id": export.user.user_id, "categories": tags}
        memory |= {"metadata": one.metadata, "created_at": one.created_at}
        yield from _notes(f"{place}, memory {number}", memory, context)


def _structured(place: str, value: Any, path: str) -> Iterator[RawNote]:
    """A claim for each field, and for each item of a list. Only --format leads here, since any object would fit."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _structured(place, inner, f"{path} {name.replace('_', ' ')}".strip())
        return
    for one in value if isinstance(value, list) else [value]:
        if one not in (None, ""):
            written = one if isinstance(one, str) else msgspec.json.encode(one).decode()
            for part in parts_of(f"{path}: {written}"):
                yield RawNote(place, {"text": part, "kind": "claim"}, section=path)
