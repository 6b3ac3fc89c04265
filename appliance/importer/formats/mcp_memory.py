"""The knowledge graph of the MCP reference memory server: its file, or what its `read_graph` tool answers."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, convert, field

from appliance.importer.formats import accounting
from appliance.importer.raw_notes import Context, RawNote, label, parts_of, tags_of


class _Entity(Struct, rename="camel", tag="entity"):
    name: str
    entity_type: str = ""
    observations: list[str] = []


class _Relation(Struct, rename="camel", tag="relation"):
    origin: str = field(name="from")
    to: str
    relation_type: str


class _Graph(Struct):
    entities: list[_Entity]
    relations: list[_Relation] = []


def recognises(item: dict[str, Any]) -> bool:
    is_line = (item.get("type") == "entity" and "observations" in item) or "relationType" in item
    return is_line or item.keys() == {"entities", "relations"}


def read(place: str, item: Any, context: Context) -> Iterator[RawNote]:
    if isinstance(item, dict) and "entities" in item:
        graph = convert(item, _Graph)
        parts: list[_Entity | _Relation] = [*graph.entities, *graph.relations]
        raws = [*item["entities"], *item.get("relations", ())]
        accounting.report(accounting.other_texts(item, _Graph), "a graph", context)
    else:
        parts, raws = [convert(item, _Entity | _Relation)], [item]
    for part, raw in zip(parts, raws, strict=True):
        extra = accounting.other_fields(raw, type(part), ["type"])
        if isinstance(part, _Relation):
            text = f"{part.origin} {part.relation_type.replace('_', ' ')} {part.to}"
            fields = {"text": text, "kind": "relationship", "subject": label(part.origin)}
            yield RawNote(place, fields, source_id=text, extra=extra)
            continue
        labels = {"kind": "claim", "subject": label(part.name), "tags": tags_of([part.entity_type], context)}
        texts = [text for observation in part.observations for text in parts_of(observation.strip())]
        for text in texts or [f"{part.name} ({part.entity_type or 'entity'})"]:
            yield RawNote(place, {"text": text, **labels}, section=part.name, extra=extra)
