"""A LangGraph store in a muse's memory. It needs the extra `langgraph`.

An item is one record, whose payload is an `_Entry`. Its subject and tags let the server narrow a list to one key or one
namespace. The server ignores their case and they are cut to length, so the payload is what decides.

An item is written to its namespace's collection. Reads name no collection, and so cover whatever the key reaches.
"""

import asyncio
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain, islice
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

from appliance.client import forgetting, namespaces
from appliance.client.adapters.langgraph_filters import namespace_matches, value_matches
from appliance.client.api import Api
from appliance.client.calling import every
from appliance.client.muse import Muse
from appliance.client.namespaces import Namespace, tag_of
from appliance.protocol.errors import ApiError
from appliance.protocol.records import MAX_LISTED_IDS, Content, Record

HITS_PER_SEARCH = 24

_RECORD_ID = re.compile("mem_[0-9a-f]{24}")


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
    def __init__(self, muse: Muse, collection_depth: int = namespaces.COLLECTION_DEPTH) -> None:
        """A namespace's collection is named for its first `collection_depth` labels."""
        self._api, self._collection_depth = Api(muse), collection_depth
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
        paths = {stored.entry.namespace for stored in _current(self._listed(tag=tag_of(())))}
        rules = op.match_conditions or ()
        wanted = (path for path in paths if all(namespace_matches(path, rule) for rule in rules))
        return sorted({path[: op.max_depth] for path in wanted})[op.offset : op.offset + op.limit]

    def _search(self, op: SearchOp) -> Iterator[SearchItem]:
        prefix = tuple(op.namespace_prefix)
        found: Iterable[tuple[_Stored, float | None]]
        if op.query and op.query.strip():
            found = self._ranked(op.query, tag_of(prefix))
        else:
            found = ((stored, None) for stored in _current(self._listed(tag=tag_of(prefix))))
        for stored, score in found:
            if stored.entry.namespace[: len(prefix)] == prefix and value_matches(stored.entry.value, op.filter or {}):
                yield SearchItem(**stored.item_fields, score=score)

    def _ranked(self, query: str, tag: str) -> Iterator[tuple[_Stored, float | None]]:
        """As in LangGraph's own stores, a query only orders the items. Those that are not indexed come last."""
        ranked = set()
        for stored, score in self._hits(query, tag):
            ranked.add(stored.record.id)
            yield stored, score
        rest = [stored for stored in _current(self._listed(tag=tag)) if stored.record.id not in ranked]
        yield from ((stored, 0.0) for stored in rest if stored.entry.indexed)
        yield from ((stored, None) for stored in rest if not stored.entry.indexed)

    def _hits(self, query: str, tag: str) -> Iterator[tuple[_Stored, float]]:
        seen: list[str] = []
        while len(seen) <= MAX_LISTED_IDS:
            hits = self._api.search_memory(query, tags=[tag], limit=HITS_PER_SEARCH, exclude=seen, include_copies=True)
            for hit in hits.items:
                seen.append(hit.id)
                if (found := self._by_id(hit.id)) and found.entry.indexed:
                    newest = next(_current(self._at(found.entry.namespace, found.entry.key)), None)
                    if newest and newest.record.id == hit.id:
                        yield newest, hit.score
            if not (hits.truncated and hits.items):
                return

    def _put(self, entry: _Entry) -> None:
        payload, collection = (
            msgspec.to_builtins(entry),
            namespaces.collection_of(entry.namespace, self._collection_depth),
        )
        while (stored := next(self._at(entry.namespace, entry.key), None)) and not stored.record.superseded_at:
            # Corrections are rate-limited and journaled, so an unchanged value is spared one. Compared as JSON,
            # since to Python 1 equals True.
            is_same = msgspec.json.encode(stored.entry) == msgspec.json.encode(entry)
            if stored.is_current and is_same and stored.record.collection == collection:
                return
            try:
                self._api.change_record(stored.record, payload=payload, collection=collection)
                return
            except ApiError as error:
                if error.code not in ("revision_conflict", "memory_forgotten"):  # Another process came first.
                    raise
        subject, tags = _subject(entry.namespace, entry.key), namespaces.tags_of(entry.namespace)
        self._api.write_content(
            Content(
                kind="claim",
                assertion="interpretation",
                payload=payload,
                subject=subject,
                tags=tags,
                collection=collection,
            )
        )

    def _at(self, namespace: Namespace, key: str) -> Iterator[_Stored]:
        """Newest first. An imported memory's key is its record's id."""
        imported = filter(None, map(self._by_id, [key] if _RECORD_ID.fullmatch(key) else []))
        listed = chain(self._listed(subject=_subject(namespace, key)), imported)
        return (stored for stored in listed if (stored.entry.namespace, stored.entry.key) == (namespace, key))

    def _listed(self, **filters: Any) -> Iterator[_Stored]:
        """Newest first."""
        return filter(None, map(_as_item, every(self._api.list_records, **filters)))

    def _by_id(self, record_id: str) -> _Stored | None:
        try:
            return _as_item(self._api.read_record(record_id))
        except ApiError as error:
            if error.status not in (404, 410):
                raise
            return None


def _as_item(record: Record) -> _Stored | None:
    """None for some other memory with the same label."""
    with suppress(msgspec.ValidationError):
        return _Stored(record, msgspec.convert(record.payload, _Entry))
    namespace = namespaces.of_mem0_user(record.subject or "")
    if namespaces.FROM_MEM0 in record.tags and tag_of(namespace) in record.tags:
        return _Stored(record, _Entry(1, record.payload, namespace, record.id))
    return None


def _current(newest_first: Iterable[_Stored]) -> Iterator[_Stored]:
    """Two processes that create one key at once make two records. Only the newer counts, and a delete takes both."""
    seen = set()
    for stored in newest_first:
        place = (stored.entry.namespace, stored.entry.key)
        if place not in seen and stored.is_current:
            yield stored
        seen.add(place)


def _subject(namespace: Namespace, key: str) -> str:
    return f"{'.'.join(namespace)}/{key}"[: namespaces.LABEL_CHARACTERS]
