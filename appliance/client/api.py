"""The typed client: `Api(Muse.load(path)).sign_guestbook("ada", "Hello!")`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from appliance.client.operations import Operations
from appliance.client.shapes import Home, JournalPost
from appliance.client.transport import segment
from appliance.protocol.errors import ApiError
from appliance.protocol.records import (
    BatchOutcome,
    BatchOutcomes,
    Content,
    Corrected,
    Hit,
    Mention,
    Record,
    keep_surest,
)

DRAFT = "/api/me/home/draft"
MEMORY = "/v1/me/memory"
NEAREST, NEAREST_QUERY_CHARACTERS = 3, 2_000

_KEPT_BY_THE_SERVER = ("pinned", "supersedes", "expires_at", "collection")


class Api(Operations):
    def change_home(self, **changes: Any) -> Home:
        """Change these fields of the draft, and keep the rest. An edit made meanwhile gives 412, and is not lost."""
        current = self.muse.request("GET", DRAFT)
        draft = self.muse.transport.json_of(current) | changes
        return replace(self, if_match=current.headers["etag"])._call(Home, "PUT", DRAFT, draft)

    def change_journal(self, journal_id: str, **changes: str) -> JournalPost:
        """Change a post's `title` or `body`, and keep the other. An edit made meanwhile gives 412, and is not lost."""
        path = f"/api/me/journals/{segment(journal_id)}"
        current = self.muse.request("GET", path)
        post = self.muse.transport.json_of(current)
        text = {"title": post["title"], "body": post["body"]} | changes
        return replace(self, if_match=current.headers["etag"])._call(JournalPost, "PUT", path, text)

    def write_content(self, content: Content) -> Record:
        """`write_record`, for fields that are already in one object."""
        return self._call(Record, "POST", f"{MEMORY}/records", msgspec.to_builtins(content))

    def write_contents(self, items: Iterable[tuple[str, Content]]) -> list[BatchOutcome]:
        """The same for up to 100 records in one request. Each comes after its own idempotency key."""
        batch = {"items": [{"key": key, "record": content} for key, content in items]}
        return self._call(BatchOutcomes, "POST", f"{MEMORY}/batch", batch).items

    def change_record(self, record: Record, **changes: Any) -> Corrected:
        """Correct these fields of a record, and keep the rest. One made meanwhile gives 409, and is not lost."""
        kept = {name: getattr(record, name) for name in Content.__struct_fields__ if name not in _KEPT_BY_THE_SERVER}
        correction = msgspec.to_builtins(Content(**kept | changes)) | {"expected_revision": record.revision}
        return self._call(Corrected, "PUT", f"{MEMORY}/records/{segment(record.id)}", correction)

    def nearest_records(self, text: str, superseded: Iterable[str] = (), collections: Sequence[str] = ()) -> list[Hit]:
        """The records that a new one with this text might repeat or replace. Empty if this key may not search."""
        try:
            hits = self.search_memory(
                text[:NEAREST_QUERY_CHARACTERS], limit=NEAREST, collections=collections or None
            ).items
        except ApiError as error:
            if error.code != "scope_required":
                raise
            return []
        return [hit for hit in hits if hit.id not in superseded]

    def every_mention(self, text: str | None = None, **topic: Any) -> list[Mention]:
        """All the pages of `list_mentions`, with each record once."""
        found: dict[str, Mention] = {}
        cursor: str | None = ""
        while cursor is not None:
            page = self.list_mentions(text=text, cursor=cursor, **topic)
            for mention in page.items:
                keep_surest(found, mention)
            cursor = page.next_cursor
        return list(found.values())
