"""The requests that an import makes. Each waits out a rate limit, however long, since a large import reaches one."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any, Literal, TypeVar

import msgspec

from appliance.client.api import Api
from appliance.client.forgetting import in_requests
from appliance.client.memory import ROOT, Memory
from appliance.client.muse import Muse
from appliance.client.shapes import TrashedRecord
from appliance.protocol.errors import ApiError
from appliance.protocol.keys import Scope
from appliance.protocol.records import BatchOutcome, Content, Record, UsedKey, UsedKeys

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
    def __init__(self, muse: Muse) -> None:
        self._muse, self._memory, self._api = muse, Memory(muse), Api(muse)
        self.may_read = Scope.MEMORY_READ in muse.membership.scopes
        self.may_forget = Scope.MEMORY_FORGET in muse.membership.scopes

    def used_keys(self, keys: list[str]) -> Iterator[UsedKey]:
        for some in in_requests(keys):
            answer = _patiently(self._muse.call, "POST", f"{ROOT}/used-keys", {"keys": some})
            yield from msgspec.convert(answer, UsedKeys).items

    def read(self, record_id: str) -> Record:
        return _patiently(self._memory.read, record_id)

    def is_quicker_to_list(self, wanted: int) -> bool:
        """Whether listing every record takes less time than reading so many of them."""
        return wanted > PAGE and wanted * PAGE > 10 * _patiently(self._muse.call, "GET", ROOT)["records"]

    def records(self, subject: str | None) -> Iterator[Record]:
        """Those with this subject, or with None all."""
        return _pages(partial(self._api.list_records, subject=subject))

    def write(self, items: list[tuple[str, Content]]) -> list[BatchOutcome]:
        return _patiently(self._memory.write_many, items)

    def correct(self, record: Record, **changes: Any) -> Record:
        return _patiently(self._memory.correct, record, **changes)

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
