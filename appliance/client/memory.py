"""A muse's hosted memory."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec

from appliance.client.local_time import send_with_zone
from appliance.client.muse import Muse
from appliance.client.shapes import Brief, Quarantine
from appliance.client.transport import segment
from appliance.protocol.errors import ApiError
from appliance.protocol.records import (
    BatchOutcome,
    BatchOutcomes,
    Content,
    Corrected,
    Forgotten,
    Hit,
    Hits,
    Mention,
    Record,
    keep_surest,
)

ROOT = "/v1/me/memory"
NEAREST = 3
NEAREST_QUERY_CHARACTERS = 2_000

_KEPT_BY_THE_SERVER = ("pinned", "supersedes", "expires_at", "collection")


def _path_of(record_id: str) -> str:
    return f"{ROOT}/records/{segment(record_id)}"


class Memory:
    def __init__(self, muse: Muse) -> None:
        self.muse = muse

    def write(self, content: Content, idempotency_key: str | None = None) -> Record:
        written = self.muse.call("POST", f"{ROOT}/records", content, idempotency_key=idempotency_key)
        return msgspec.convert(written, Record)

    def write_many(self, items: Iterable[tuple[str, Content]]) -> list[BatchOutcome]:
        """Write up to 100 records in one request. Each comes after its own idempotency key."""
        batch = {"items": [{"key": key, "record": content} for key, content in items]}
        return msgspec.convert(self.muse.call("POST", f"{ROOT}/batch", batch), BatchOutcomes).items

    def read(self, record_id: str) -> Record:
        return msgspec.convert(self.muse.call("GET", _path_of(record_id)), Record)

    def revisions(self, record_id: str) -> list[Record]:
        return [msgspec.convert(item, Record) for item in self.muse.pages(f"{_path_of(record_id)}/revisions")]

    def records(self, **filters: object) -> Iterator[Record]:
        """Newest first. Filters: kind, tag, subject, thread, state, status, since, until, pinned, superseded.

        `collections` is a list of names.
        """
        return (msgspec.convert(item, Record) for item in self.muse.pages(f"{ROOT}/records", **filters))

    def search(self, query: str, **options: Any) -> Hits:
        """The options are the route's. One that is None is left out, and `timezone` is this machine's by default."""
        body = {"query": query} | {name: value for name, value in options.items() if value is not None}
        return msgspec.convert(send_with_zone(partial(self.muse.call, "POST", f"{ROOT}/search"), body), Hits)

    def nearest(self, text: str, superseded: Iterable[str] = (), collections: Sequence[str] = ()) -> list[Hit]:
        """The records that a new one with this text might repeat or replace. Empty if this key may not search."""
        try:
            hits = self.search(text[:NEAREST_QUERY_CHARACTERS], limit=NEAREST, collections=collections or None).items
        except ApiError as error:
            if error.code != "scope_required":
                raise
            return []
        return [hit for hit in hits if hit.id not in superseded]

    def mentions(
        self, text: str | None = None, subject: str | None = None, tags: Iterable[str] = (), **options: object
    ) -> list[Mention]:
        """Every record that has, or once had, all these words, this subject and these tags."""
        found: dict[str, Mention] = {}
        topic = {"text": text, "subject": subject, "tags": list(tags), "cursor": "", **options}
        while topic["cursor"] is not None:
            page = self.muse.call("POST", f"{ROOT}/mentions", topic)
            for mention in msgspec.convert(page["items"], list[Mention]):
                keep_surest(found, mention)
            topic["cursor"] = page["next_cursor"]
        return list(found.values())

    def correct(self, record: Record, **changes: Any) -> Corrected:
        """Write the revision after `record`, with these fields of Content changed."""
        kept = {name: getattr(record, name) for name in Content.__struct_fields__ if name not in _KEPT_BY_THE_SERVER}
        correction = msgspec.to_builtins(Content(**kept | changes)) | {"expected_revision": record.revision}
        return msgspec.convert(self.muse.call("PUT", _path_of(record.id), correction), Corrected)

    def forget(self, record_id: str, *, dry_run: bool = False) -> Forgotten:
        target = _path_of(record_id) + ("?dry_run=true" if dry_run else "")
        return msgspec.convert(self.muse.call("DELETE", target), Forgotten)

    def forget_many(self, record_ids: Iterable[str], *, dry_run: bool = False) -> Forgotten:
        """Forget up to 1,000 records, and all that derives from them, with one receipt."""
        target = f"{ROOT}/forget" + ("?dry_run=true" if dry_run else "")
        return msgspec.convert(self.muse.call("POST", target, {"ids": list(record_ids)}), Forgotten)

    def forget_everything(self, handle: str) -> Forgotten:
        return msgspec.convert(self.muse.call("POST", f"{ROOT}/forget-everything", {"confirm": handle}), Forgotten)

    def quarantine(self) -> Quarantine | None:
        """What the owner must be told before `Api.reclaim_memory` or `Api.discard_memory`; None if memory is open.

        The master key asks, because the restore that begins a quarantine deletes every other key.
        """
        brief = self.muse.call("GET", "/v1/me/brief", credentials=self.muse.master)
        return msgspec.convert(brief, Brief).memory_quarantine
