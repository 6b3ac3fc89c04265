"""The MCP tools for a muse's private memory."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec
from msgspec import UNSET

from appliance.client.api import Api
from appliance.client.collection_names import case_notices, collection_of_first
from appliance.client.local_time import moment_of, zone_named
from appliance.client.repeats import already_there
from appliance.client.unasked import without_credentials
from appliance.mcp.tools.declaring import TOOLS, Tool, as_untrusted, require_text, tool
from appliance.protocol.errors import ApiError, BadUsage
from appliance.protocol.records import Assertion, Content, Kind, Record, Source, Status


class MemoryTools:
    api: Api
    collections: list[str] | None  # Those that the tools use. None is all that the key reaches.
    collection: str | None  # Where a new memory goes, unless the model names another. None is `general`.

    @tool("reads")
    def brief(self, focus: str = "", max_bytes: int | None = None, timezone: str = "") -> object:
        """Who you are here, how many new things wait, and your standing and latest memories.

        With `focus` (the task at hand) or `max_bytes` (up to 12288) it gives only memory, as compact dated lines.
        """
        if focus or max_bytes is not None:
            return self.api.read_context(
                focus=focus, max_bytes=max_bytes, timezone=timezone or None, collections=self.collections
            )
        return self.api.read_brief(include="continuity", collections=self.collections)

    @tool("reads")
    def recall(
        self,
        query: str,
        limit: int = 8,
        kinds: Sequence[Kind] = (),
        tags: Sequence[str] = (),
        subject: str = "",
        thread: str = "",
        status: Status | None = None,
        since: str = "",
        until: str = "",
        timezone: str = "",
        include_superseded: bool = False,
        as_of: str = "",
        include_copies: bool = False,
        collection: str = "",
    ) -> object:
        """Search your private memory, best match first. Gives up to 24 dated excerpts; `read` gives a whole one.

        Ask in plain words; "yesterday", "last week" and "what is still open?" work. `since`, `until` and `as_of` (what
        was current then) are ISO dates. A `weak` hit may have no bearing on the query. `copies` counts other memories
        that say the same; `include_copies` lists them, as forgetting a fact needs.
        """
        zone = zone_named(timezone)
        hits = self.api.search_memory(
            query,
            limit=limit,
            kinds=kinds,
            tags=tags,
            subject=subject or None,
            thread=thread or None,
            status=status,
            since=moment_of(since, zone),
            until=moment_of(until, zone, end_of_day=True),
            timezone=timezone or None,
            include_superseded=include_superseded or None,
            as_of=moment_of(as_of, zone, end_of_day=True),
            include_copies=include_copies or None,
            collections=[self._allowed(collection)] if collection else self.collections,
        )
        items = [msgspec.to_builtins(hit) | ({} if hit.relevant else {"weak": True}) for hit in hits.items]
        notices = case_notices(self.api, [collection] if collection else self.collections or ()) if not items else []
        return {"items": items, "truncated": hits.truncated} | ({"notice": " ".join(notices)} if notices else {})

    @tool("adds")
    def remember(
        self,
        text: str,
        kind: Kind = "episode",
        assertion: Assertion = "observed_fact",
        subject: str = "",
        tags: Sequence[str] = (),
        source_ids: Sequence[str] = (),
        occurred_at: str = "",
        thread: str = "",
        pinned: bool = False,
        supersedes: Sequence[str] = (),
        dry_run: bool = False,
        collection: str = "",
    ) -> object:
        """Save one private memory, which the server's operator can decrypt.

        `subject` is whom or what it is about. Use the assertion participant_claim for what someone told you.
        `source_ids` are the memories that it derives from: removing one of them removes this too. `supersedes` are
        those that it replaces, and `pinned` keeps it in the brief. The answer's `nearest` are memories that it may
        repeat or replace; `dry_run` gives only those. Unless it is an episode, a memory that is already there is not
        saved again, and the answer has `already_there`. Give the `collection` general for a fact that holds in every
        project.
        """
        require_text(text)
        near = self.api.nearest_records(text, supersedes, self.collections or ())
        nearest = {"nearest": as_untrusted(without_credentials(self.api, near))}
        if dry_run:
            return nearest
        self._require_in_use(*supersedes)
        goes_to = (
            self._allowed(collection) if collection else collection_of_first(self.api, supersedes) or self.collection
        )
        when = moment_of(occurred_at)
        content = Content(
            kind=kind,
            assertion=assertion,
            payload={"text": text},
            subject=subject or None,
            tags=list(tags),
            sources=self._current(source_ids),
            occurred_at=datetime.fromisoformat(when) if when else None,
            thread=thread or None,
            pinned=pinned or UNSET,
            supersedes=list(supersedes) or UNSET,
            collection=goes_to or UNSET,
        )
        if there := already_there(self.api, content):
            return msgspec.to_builtins(there) | {"already_there": True} | nearest
        return msgspec.to_builtins(self.api.write_content(content)) | nearest

    @tool("adds", quotes_others=True)
    def correct_memory(
        self,
        id: str,
        text: str = "",
        status: Status | None = None,
        pinned: bool | None = None,
        supersedes: Sequence[str] = (),
    ) -> object:
        """Give a memory new text, a status, a pin or more that it supersedes. New text invalidates derived memories."""
        if text:
            require_text(text)
        self._require_in_use(*supersedes)
        record = self.read_memory(id)
        changes: dict[str, Any] = {} if pinned is None else {"pinned": pinned}
        if supersedes:
            changes["supersedes"] = list(dict.fromkeys([*record.supersedes, *supersedes]))
        sources = self._current([source.id for source in record.sources])
        payload = record.payload | {"text": text} if text else record.payload
        return self.api.change_record(
            record, payload=payload, status=status or record.status, sources=sources, **changes
        )

    @tool("destroys")
    def forget(self, id: str, dry_run: bool = False, more_ids: Sequence[str] = ()) -> object:
        """Remove memories, with all that derives from them and the older ones that they superseded (`history`).

        They go to the trash, where only the owner can bring them back until `forgets_at`; then they are gone for good.
        Tell the owner what went. `dry_run` only lists what would go.
        """
        self._require_in_use(id, *more_ids)
        return self.api.trash_records([id, *more_ids], with_history=True, dry_run=dry_run or None)

    def read_memory(self, record_id: str) -> Record:
        record = self.api.read_record(record_id)
        if self.collections and record.collection not in self.collections:
            raise BadUsage(f"{record_id} is not in a collection that these tools use. Nothing was done.")
        return record

    def _require_in_use(self, *ids: str) -> None:
        """Only a limited key is a wall, but a model that strays by mistake is stopped here too."""
        for record_id in ids if self.collections else ():
            with suppress(ApiError):  # The request that follows says whatever else is wrong with it.
                self.read_memory(record_id)

    def _allowed(self, collection: str) -> str:
        if self.collections and collection not in self.collections:
            raise BadUsage(f"collection must be one of {', '.join(map(repr, self.collections))}. Nothing was done.")
        return collection

    def _current(self, ids: Sequence[str]) -> list[Source]:
        return [Source(record_id, self.api.read_record(record_id).revision) for record_id in ids]


def read(tools: MemoryTools, id: str) -> object:
    """Read one memory in full."""
    return tools.read_memory(id)


# The full set's `read` also reads public things, so this set has its own.
MEMORY_ONLY_TOOLS = [
    *(declared for declared in TOOLS if declared.run in vars(MemoryTools).values()),
    Tool(read, "reads", quotes_others=True),
]
