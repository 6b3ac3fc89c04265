"""A LangGraph store in a muse's memory. It needs the extra `langgraph`.

An item is one record, whose payload is an `_Entry`. Its subject and tags let the server narrow a list to one key or one
namespace. The server ignores their case and they are cut to length, so the payload is what decides.
"""

import asyncio
import threading
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any, Literal, NamedTuple

import msgspec
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)

from appliance.client import forgetting
from appliance.client.adapters.langgraph_filters import namespace_matches, value_matches
from appliance.client.api import Api
from appliance.client.calling import every
from appliance.client.muse import Muse
from appliance.protocol.errors import ApiError
from appliance.protocol.records import MAX_LISTED_IDS, Content, Record

Namespace = tuple[str, ...]

LABEL_CHARACTERS = 200
TAGGED_DEPTH = 8
HITS_PER_SEARCH = 24


class _Entry(msgspec.Struct, omit_defaults=True):
    version: Literal[1]
    value: dict[str, Any]
    namespace: Namespace
    key: str
    indexed: bool = True


class _Stored(NamedTuple):
    record: Record
    entry: _Entry

    @property
    def is_current(self) -> bool:
        return self.record.state == "active" and not self.record.superseded_at

    @property
    def item_fields(self) -> dict[str, Any]:
        return {
            "namespace": self.entry.namespace,
            "key": self.entry.key,
            "value": self.entry.value,
            "created_at": datetime.fromisoformat(self.record.created_at),
            "updated_at": datetime.fromisoformat(self.record.provenance.written_at),
        }


class MuseStore(BaseStore):
    def __init__(self, muse: Muse) -> None:
        self._api = Api(muse)
        self._writing = threading.Lock()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, reads do not see the batch's writes, and the last write to a key wins."""
        ops = list(ops)
        writes = {(tuple(op.namespace), op.key): op for op in ops if isinstance(op, PutOp)}
        if any(op.ttl is not None for op in writes.values()):
            raise NotImplementedError("MuseStore has no TTL; an item stays until it is deleted.")
        results = [None if isinstance(op, PutOp) else self._read(op) for op in ops]
        for (namespace, key), op in writes.items():
            with self._writing:
                if op.value is None:
                    list(forgetting.forget(self._api, [stored.record.id for stored in self._at(namespace, key)]))
                else:
                    self._put(_Entry(1, dict(op.value), namespace, key, indexed=op.index is not False))
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: GetOp | SearchOp | ListNamespacesOp) -> Result:
        if isinstance(op, GetOp):
            found = _current(self._at(tuple(op.namespace), op.key))
            return next((Item(**stored.item_fields) for stored in found), None)
        if isinstance(op, SearchOp):
            return list(islice(self._search(op), op.offset, op.offset + op.limit))
        namespaces = {stored.entry.namespace for stored in _current(self._listed(tag=_tag(())))}
        rules = op.match_conditions or ()
        wanted = (path for path in namespaces if all(namespace_matches(path, rule) for rule in rules))
        return sorted({path[: op.max_depth] for path in wanted})[op.offset : op.offset + op.limit]

    def _search(self, op: SearchOp) -> Iterator[SearchItem]:
        prefix = tuple(op.namespace_prefix)
        found: Iterable[tuple[_Stored, float | None]]
        if op.query and op.query.strip():
            found = self._ranked(op.query, _tag(prefix))
        else:
            found = ((stored, None) for stored in _current(self._listed(tag=_tag(prefix))))
        for stored, score in found:
            if stored.entry.namespace[: len(prefix)] == prefix and value_matches(stored.entry.value, op.filter or {}):
                yield SearchItem(**stored.item_fields, score=score)

    def _ranked(self, query: str, tag: str) -> Iterator[tuple[_Stored, float]]:
        seen: list[str] = []
        while len(seen) <= MAX_LISTED_IDS:
            hits = self._api.search_memory(query, tags=[tag], limit=HITS_PER_SEARCH, exclude=seen, include_copies=True)
            for hit in hits.items:
                seen.append(hit.id)
                for stored in _current(self._listed(tag=tag, subject=hit.subject)):
                    if stored.record.id == hit.id and stored.entry.indexed:
                        yield stored, hit.score
            if not (hits.truncated and hits.items):
                return

    def _put(self, entry: _Entry) -> None:
        payload = msgspec.to_builtins(entry)
        while (stored := next(self._at(entry.namespace, entry.key), None)) and not stored.record.superseded_at:
            # Corrections are rate-limited and journaled, so an unchanged value is spared one. Compared as JSON,
            # since to Python 1 equals True.
            if stored.is_current and msgspec.json.encode(stored.entry) == msgspec.json.encode(entry):
                return
            try:
                self._api.change_record(stored.record, payload=payload)
                return
            except ApiError as error:
                if error.code not in ("revision_conflict", "memory_forgotten"):  # Another process came first.
                    raise
        subject = _subject(entry.namespace, entry.key)
        tags = list(dict.fromkeys(_tag(entry.namespace[:depth]) for depth in range(len(entry.namespace) + 1)))
        self._api.write_content(
            Content(kind="claim", assertion="interpretation", payload=payload, subject=subject, tags=tags)
        )

    def _at(self, namespace: Namespace, key: str) -> Iterator[_Stored]:
        listed = self._listed(subject=_subject(namespace, key))
        return (stored for stored in listed if (stored.entry.namespace, stored.entry.key) == (namespace, key))

    def _listed(self, **filters: Any) -> Iterator[_Stored]:
        """Newest first."""
        for record in every(self._api.list_records, **filters):
            try:
                yield _Stored(record, msgspec.convert(record.payload, _Entry))
            except msgspec.ValidationError:
                continue  # Some other memory with the same label.


def _current(newest_first: Iterable[_Stored]) -> Iterator[_Stored]:
    """Two processes that create one key at once make two records. Only the newer counts, and a delete takes both."""
    seen = set()
    for stored in newest_first:
        place = (stored.entry.namespace, stored.entry.key)
        if place not in seen and stored.is_current:
            yield stored
        seen.add(place)


def _subject(namespace: Namespace, key: str) -> str:
    return f"{'.'.join(namespace)}/{key}"[:LABEL_CHARACTERS]


def _tag(prefix: Namespace) -> str:
    return ".".join(("langgraph", *prefix[:TAGGED_DEPTH]))[:LABEL_CHARACTERS]
