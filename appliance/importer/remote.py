"""The requests that an import makes. Each waits out a rate limit, however long, since a large import reaches one."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, Literal, TypeVar

from appliance.client.api import Api
from appliance.client.forgetting import in_requests
from appliance.client.muse import Muse
from appliance.client.shapes import TrashedRecord
from appliance.protocol.errors import ApiError, BadUsage
from appliance.protocol.keys import Scope
from appliance.protocol.records import GENERAL, BatchOutcome, Content, Record, UsedKey

T = TypeVar("T")

PAGE = 100  # Records. A page takes as long as about ten single reads.

WhyTrashed = Literal["note_missing", "history"]


def _patiently(request: Callable[..., T], *arguments: Any, **options: Any) -> T:
    while True:
        try:
            return request(*arguments, **options)
        except ApiError as error:
            if error.code != "rate_limited":
                raise
            time.sleep(error.retry_after)


def _pages(request: Callable[..., Any]) -> Iterator[Any]:
    page = _patiently(request, limit=PAGE)
    yield from page.items
    while page.next_cursor:
        page = _patiently(request, limit=PAGE, cursor=page.next_cursor)
        yield from page.items


class RemoteMemory:
    _makes_copies = True  # Whether a note that is in another collection gets a record in this one too.

    def __init__(self, muse: Muse, collection: str | None, imported_into: list[str], warnings: list[str]) -> None:
        """`collection` is None unless the owner has named one. `imported_into` may hold some of the same notes."""
        self._collection, self._is_named, self._warnings = collection or GENERAL, bool(collection), warnings
        self._imported_into = imported_into
        self._homes: list[str] = []
        self._home_of: dict[str, str] = {}
        self._others = [name for name in dict.fromkeys(imported_into) if name != self._collection]
        self._api = Api(muse)
        self.may_read = Scope.MEMORY_READ in muse.membership.scopes
        self.may_forget = Scope.MEMORY_FORGET in muse.membership.scopes

    def used_keys(self, keys: list[str]) -> Iterator[UsedKey]:
        """A note that was forgotten in another collection stays out of this one too."""
        for some in in_requests(keys):
            used = {one.key: one for one in self._used_in(self._collection, some)}
            for other in self._others:
                for one in self._used_in(other, [key for key in some if key not in used]):
                    if one.id and self._makes_copies:
                        self._notice_copy(other)
                    elif not one.lapsed:
                        used[one.key] = one
            yield from used.values()
            yield from self._used_in_homes([key for key in some if key not in used])

    def look_in(self, homes: list[str], home_of: dict[str, str]) -> None:
        """For notes that have a collection of their own. `home_of` saves asking each collection about each key."""
        self._homes, self._home_of = [name for name in homes if name != self._collection], home_of

    def _used_in_homes(self, keys: list[str]) -> Iterator[UsedKey]:
        for home in self._homes:
            for one in self._used_in(home, [key for key in keys if self._home_of.get(key, home) == home]):
                if one.id and self._is_named:
                    self._notice_copy(home)
                elif not (one.lapsed and self._is_named):
                    yield one

    def _used_in(self, collection: str, keys: Sequence[str]) -> list[UsedKey]:
        return _patiently(self._api.list_used_keys, keys, collection=collection).items if keys else []

    def _notice_copy(self, other: str) -> None:
        """Leaving out --collection by mistake must not copy private notes to where more keys reach them."""
        if not self._is_named:
            raise BadUsage(
                f"Some of these notes were imported into the collection {other!r}, so the import has stopped. Name it"
                f" with --collection, or give --collection {GENERAL} for a second copy."
            )
        self._warnings.append(f"Some of these notes are in the collection {other!r} too, and stay there.")

    def for_project(self, collection: str, others: list[str]) -> "RemoteMemory":
        """For turns of conversations, which the hook may have captured in any of `others`."""
        return _ProjectMemory(self._api.muse, collection, [*others, *self._imported_into], self._warnings)

    def read(self, record_id: str) -> Record:
        return _patiently(self._api.read_record, record_id)

    def is_quicker_to_list(self, wanted: int) -> bool:
        """Whether listing every record takes less time than reading so many of them."""
        return wanted > PAGE and wanted * PAGE > 10 * _patiently(self._api.read_memory_usage).records

    def records(self, subject: str | None) -> Iterator[Record]:
        """Those in the import's collections that have this subject, or with None all of them."""
        for name in [self._collection, *([] if self._is_named else self._homes)]:
            yield from _pages(partial(self._api.list_records, subject=subject, collections=[name]))

    def write(self, items: list[tuple[str, Content]]) -> list[BatchOutcome]:
        return _patiently(self._api.write_contents, items)

    def correct(self, record: Record, **changes: Any) -> Record:
        return _patiently(self._api.change_record, record, **changes)

    @cached_property
    def in_trash(self) -> dict[str, TrashedRecord]:
        """By id. It is empty for a key that may not list the trash."""
        return {one.id: one for one in _pages(self._api.list_trash)} if self.may_read and self.may_forget else {}

    def trash(self, ids: list[str], reason: WhyTrashed, *, dry_run: bool = False) -> Iterator[str]:
        """The ids of the records that go, with their derivatives."""
        for some in in_requests(ids):
            yield from _patiently(self._api.trash_records, some, reason=reason, dry_run=dry_run or None).trashed

    def restore(self, ids: Iterable[str]) -> set[str]:
        """Returns the ids that stay in the trash, because a record that they derive from does."""
        held = set()
        for wanted in map(list, in_requests(list(dict.fromkeys(ids)))):
            while wanted:
                try:
                    _patiently(self._api.restore_records, ids=wanted)
                    break
                except ApiError as error:
                    if error.code != "source_trashed":
                        raise
                    held.add(error.details["id"])
                    wanted.remove(error.details["id"])
        return held


class _ProjectMemory(RemoteMemory):
    _makes_copies = False
