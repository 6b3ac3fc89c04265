"""An OpenAI Agents session in a muse's memory. It needs the extra `openai-agents`.

A session is a thread of episodes. An item is one record, `{"version": 1, "item": …}`. One that is too large or too deep
for that, as a tool's output can be, is written as JSON text and cut into several `_Part` records.
"""

import asyncio
import re
import secrets
from collections import defaultdict
from collections.abc import Iterator
from itertools import dropwhile, groupby, islice, takewhile
from typing import Any, Literal, NamedTuple, cast

import msgspec
from agents import SessionSettings, TResponseInputItem
from agents.memory.session import SessionABC, await_session_mutation
from agents.memory.session_settings import resolve_session_limit

from appliance.client import forgetting
from appliance.client.api import Api
from appliance.client.calling import every
from appliance.client.muse import Muse
from appliance.protocol.encoding import sha256_hex
from appliance.protocol.records import BATCH_RECORDS, PAYLOAD_LIMIT, Content, Record, Source

TAG = "openai-agents"
MAX_PAYLOAD_DEPTH, MAX_SOURCES = 32, 256  # The server's limits for one record.
MAX_REASONING_IN_A_ROW = 8
RECENT_ITEMS = 100  # How far back a tool's call is looked for.

# `forget --about` finds whole words. So a part ends at a space if it can, and each JSON escape is followed by an extra
# one: the "\nAna" of a new line would otherwise be the word "nAna". A character takes at most four bytes.
_PART = re.compile(r".{1,8000}(?: |\Z)|.{8000}", re.DOTALL)
_ESCAPE = r"(\\(?:u[0-9a-f]{4}|.))"


class _Part(msgspec.Struct):
    version: Literal[1]
    json: str
    group: int  # Random, and the same in all the parts of one item.
    number: int
    count: int


class _Stored(NamedTuple):
    item: TResponseInputItem
    records: list[Record]


class MuseSession(SessionABC):
    def __init__(self, session_id: str, muse: Muse, session_settings: SessionSettings | None = None) -> None:
        self.session_id, self.session_settings = session_id, session_settings
        self._api = Api(muse)
        # The digest keeps ids apart, since a thread's name has a limited length and its case is ignored.
        self.thread = f"{session_id[:160]} {sha256_hex(session_id.encode())[:32]}"

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        limit = resolve_session_limit(limit, self.session_settings)
        latest = islice(_acceptable(self._newest_first()), None if limit is None else max(limit, 0))
        return (await asyncio.to_thread(list, latest))[::-1]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        await await_session_mutation(asyncio.to_thread(self._add, items))

    async def pop_item(self) -> TResponseInputItem | None:
        return await await_session_mutation(asyncio.to_thread(self._pop))

    async def clear_session(self) -> None:
        await await_session_mutation(asyncio.to_thread(self._clear))

    def _add(self, items: list[TResponseInputItem]) -> None:
        """A tool's output cites its call, and so is forgotten with it: a model's API refuses an output on its own."""
        prepared = [(item, _payloads(item)) for item in items]  # First, so that a bad item writes nothing.
        for are_outputs, run in groupby(prepared, lambda pair: _is_output(pair[0])):
            calls = self._recent_calls() if are_outputs else {}
            records = [
                self._record(payload, calls.get(item.get("call_id"), []))
                for item, payloads in run
                for payload in payloads
            ]
            for start in range(0, len(records), BATCH_RECORDS):
                batch = records[start : start + BATCH_RECORDS]
                self._api.write_contents((secrets.token_hex(16), record) for record in batch)
        if any(not _is_input(item) for item in items):
            self._tie_reasoning_to_answers(len(items))

    def _tie_reasoning_to_answers(self, added: int) -> None:
        """Reasoning cites the item that it led to, and so is forgotten with it."""
        answer: _Stored | None = None
        for stored in islice(self._newest_first(), added + MAX_REASONING_IN_A_ROW):
            if not _is_reasoning(stored.item):
                answer = None if _is_input(stored.item) else stored
            elif answer:
                for record in (record for record in stored.records if not record.sources):
                    self._api.change_record(record, sources=_citing(answer.records)[:MAX_SOURCES])

    def _record(self, payload: dict[str, Any], sources: list[Source]) -> Content:
        return Content(
            kind="episode",
            assertion="participant_claim",
            payload=payload,
            thread=self.thread,
            tags=[TAG],
            sources=sources[:MAX_SOURCES],
        )

    def _recent_calls(self) -> dict[object, list[Source]]:
        """By call_id."""
        recent = reversed(list(islice(self._newest_first(), RECENT_ITEMS)))
        return {
            call_id: _citing(records)
            for item, records in recent
            if (call_id := item.get("call_id")) and not _is_output(item)
        }

    def _pop(self) -> TResponseInputItem | None:
        for item, records in self._newest_first():
            ids = [record.id for record in records]
            # Forgetting it takes its reasoning too, which is still part of the session.
            before = dropwhile(lambda stored: stored.records[0].id not in ids, self._newest_first())  # noqa: B023
            reasoning = list(takewhile(_is_reasoning, (stored.item for stored in islice(before, 1, None))))
            if results := list(forgetting.forget(self._api, ids)):  # Else another has popped it.
                if len(results[0].forgotten) > len(ids):
                    self._add(reasoning[::-1])
                return item
        return None

    def _clear(self) -> None:
        list(forgetting.forget(self._api, [record.id for record in every(self._api.list_records, thread=self.thread)]))

    def _newest_first(self) -> Iterator[_Stored]:
        """An item is left out if any of its parts is missing, as after a forget by topic."""
        groups: dict[int, list[tuple[Record, _Part]]] = defaultdict(list)
        for record in every(self._api.list_records, thread=self.thread, state="active"):
            if "item" in record.payload:
                yield _Stored(record.payload["item"], [record])
            elif "group" in record.payload:
                part = msgspec.convert(record.payload, _Part)
                parts = groups[part.group]
                parts.append((record, part))
                if len(parts) == part.count:
                    yield _Stored(_joined([part for _, part in parts]), [one for one, _ in parts])


def _citing(records: list[Record]) -> list[Source]:
    return [Source(record.id, record.revision) for record in records]


def _acceptable(newest_first: Iterator[_Stored]) -> Iterator[TResponseInputItem]:
    """Leave out reasoning whose answer is gone while the conversation went on, which a model's API refuses."""
    precedes_input = False
    for item, _ in newest_first:
        if not _is_reasoning(item):
            precedes_input = _is_input(item)
            yield item
        elif not precedes_input:
            yield item


def _is_reasoning(item: TResponseInputItem) -> bool:
    return item.get("type") == "reasoning"


def _is_input(item: TResponseInputItem) -> bool:
    """Whether the user or a tool said it, and not the model."""
    return item.get("role") in ("user", "system", "developer") or _is_output(item)


def _is_output(item: TResponseInputItem) -> bool:
    return str(item.get("type")).endswith("_call_output")


def _payloads(item: TResponseInputItem) -> list[dict[str, Any]]:
    whole = {"version": 1, "item": msgspec.to_builtins(item)}
    if len(msgspec.json.encode(whole)) <= PAYLOAD_LIMIT and _depth(whole) <= MAX_PAYLOAD_DEPTH:
        return [whole]
    texts = _PART.findall(re.sub(_ESCAPE, r"\1 ", msgspec.json.encode(item).decode()))
    group = secrets.randbits(53)  # The most that JavaScript reads exactly.
    return [msgspec.to_builtins(_Part(1, text, group, number, len(texts))) for number, text in enumerate(texts)]


def _joined(parts: list[_Part]) -> TResponseInputItem:
    text = "".join(part.json for part in sorted(parts, key=lambda part: part.number))
    return cast(TResponseInputItem, msgspec.json.decode(re.sub(f"{_ESCAPE} ", r"\1", text)))


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list | tuple):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
