"""The drill's HTTP requests to a restored server, made as a muse would make them."""

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

import msgspec

from appliance.api.paging import Page
from appliance.memory.search.query import parse
from appliance.protocol.burns import START, BrokenChain, BurnHead, BurnLine, walk
from appliance.protocol.keys import BadSignature, PublicKey
from appliance.protocol.records import Hits, Record, text_of
from appliance.recovery.drill.canaries import WORD, Canaries
from appliance.recovery.drill.database_checks import Sampled
from appliance.recovery.drill.report import CheckFailed

if TYPE_CHECKING:  # The server imports this module, and should not have to load an HTTP client.
    import httpx

RECORDS = "/v1/me/memory/records"
SEARCH = "/v1/me/memory/search"
MAX_HITS = 24
MAX_TRIED_WORDS = 20
MAX_WORD_LENGTH = 30
# Forgotten; handed off and purged; closed by a handoff; or its account has been deleted.
_GONE = ("memory_forgotten", "not_found", "memory_fenced", "unknown_key")


class Prober:
    def __init__(self, origin: str, canaries: Canaries) -> None:
        from appliance.client.transport import Transport

        self._transport = Transport(origin, attempts=1)
        self._canaries = canaries

    def close(self) -> None:
        self._transport.close()

    def _request(self, muse_id: str, path: str, search: object = None, key_id: str | None = None) -> "httpx.Response":
        from appliance.client.transport import Credentials

        credentials = Credentials(muse_id, key_id or self._canaries.key_ids[muse_id], self._canaries.key)
        return self._transport.send("GET" if search is None else "POST", path, search, credentials=credentials)

    def _search(self, muse_id: str, query: str, **filters: object) -> Hits:
        answer = self._request(muse_id, SEARCH, {"query": query, "limit": MAX_HITS, "include_copies": True, **filters})
        if answer.status_code != 200:
            raise CheckFailed(f"A search was answered with {answer.status_code}.")
        return msgspec.json.decode(answer.content, type=Hits)

    def _found_canaries(self) -> set[str]:
        return {hit.id for hit in self._search(self._canaries.muse_id, WORD).items}

    def require_closed(self) -> None:
        muse_id = self._canaries.muse_id
        for path, search in (
            (f"{RECORDS}/{self._canaries.survivor}", None),
            (RECORDS, None),
            (SEARCH, {"query": WORD}),
        ):
            answer = self._request(muse_id, path, search)
            if _code_of(answer) != "memory_closed":
                raise CheckFailed(f"Memory should be closed, but a request got {answer.status_code}.")

    def require_gone(self, records: Iterable[tuple[str, str]]) -> None:
        for muse_id, record_id in records:
            answer = self._request(muse_id, f"{RECORDS}/{record_id}")
            if _code_of(answer) not in _GONE:
                raise CheckFailed(f"A forgotten record of {muse_id} was answered with {answer.status_code}.")

    def require_canaries_trashed(self) -> None:
        muse_id, trashed = self._canaries.muse_id, self._canaries.trash.trashed
        codes = {_code_of(self._request(muse_id, f"{RECORDS}/{record_id}")) for record_id in trashed}
        if codes != {"record_trashed"} or self._found_canaries().intersection(trashed):
            raise CheckFailed("A trashed record, or one that derives from it, is not in the trash.")

    def require_canary_moved(self) -> None:
        muse_id, move = self._canaries.muse_id, self._canaries.move
        found = self._request(muse_id, SEARCH, {"query": WORD, "include_copies": True}, move.key_id).text
        if move.id in found or self._request(muse_id, f"{RECORDS}/{move.id}", key_id=move.key_id).status_code != 404:
            raise CheckFailed("A record that was moved to another collection is served to a key of its former one.")
        if self._canaries.survivor not in found or move.id not in self._found_canaries():
            raise CheckFailed("A record is not found by a key that reaches its collection.")

    def require_canaries_gone(self, ids: list[str]) -> None:
        self.require_gone((self._canaries.muse_id, record_id) for record_id in ids)
        if set(ids) & self._found_canaries():
            raise CheckFailed("A forgotten record is still found by search.")

    def require_revoked(self, keys: Iterable[tuple[str, str]]) -> None:
        """Require unknown_key for each key. The drill lacks their secrets, so a live key would give bad_signature."""
        for muse_id, key_id in keys:
            if _code_of(self._request(muse_id, "/api/me", key_id=key_id)) != "unknown_key":
                raise CheckFailed(f"A revoked key of {muse_id} works again.")

    def require_survivors(self) -> None:
        found = self._found_canaries()
        if self._canaries.survivor not in found:
            raise CheckFailed("A record that was never forgotten is not found.")
        if self._canaries.trash.rescued not in found:
            raise CheckFailed("A record that was brought back from the trash is not found.")

    def require_as_stored(self, sampled: Sampled) -> None:
        """Reading it and searching for it must each give what its state promises."""
        muse_id, _, record, is_trashed = sampled
        named, answer = f"The record {record.id} of {muse_id}", self._request(muse_id, f"{RECORDS}/{record.id}")
        if is_trashed:
            if _code_of(answer) != "record_trashed":
                raise CheckFailed(f"{named} is in the trash, but was answered with {answer.status_code}.")
        elif answer.status_code != 200 or msgspec.json.decode(answer.content, type=Record).payload != record.payload:
            raise CheckFailed(f"{named} is stored, but not served ({answer.status_code}).")
        if not (word := _plain_word_of(record)):
            return
        moment = record.occurred_at or record.created_at
        hits = self._search(muse_id, word, since=moment, until=moment, include_superseded=bool(record.superseded_at))
        is_found = any(hit.id == record.id for hit in hits.items)
        if is_trashed or record.state != "active":
            if is_found:
                raise CheckFailed(f"{named} is out of view, but a search finds it.")
        elif not (is_found or hits.truncated):  # Records of the same moment may have crowded it out.
            raise CheckFailed(f"{named} is not found by its own words.")

    def burn_log_holds(self, line: BurnLine, key: PublicKey) -> bool:
        """Verify the served burn log up to its signed head, and say whether `line` is in it.

        A line's hash covers every line before it, so the two chains are then the same up to there.
        """
        head = msgspec.convert(self._transport.call("GET", "/api/burn-log/head"), BurnHead)
        last, unseen = START, {line.hash, head.hash}
        try:
            head.verify(key)
            while page := self._burn_lines_after(last):
                last = walk(page, last)
                unseen -= {one.hash for one in page}
        except (BrokenChain, BadSignature) as error:
            raise CheckFailed(f"The public burn log is broken: {error}.") from None
        if head.hash in unseen and line.hash not in unseen:
            raise CheckFailed("The public burn log does not reach its signed head.")
        return not unseen

    def _burn_lines_after(self, last: BurnLine) -> list[BurnLine]:
        answer = self._transport.send("GET", f"/api/burn-log?bulk=true&cursor={last.seq}")
        return msgspec.json.decode(answer.content, type=Page[BurnLine]).items


def _code_of(answer: "httpx.Response") -> str | None:
    return str(answer.json()["error"]["code"]) if answer.is_error else None


def _plain_word_of(record: Record) -> str | None:
    """A word of its text that a search takes as a word, and not as a date or as a request for the open tasks."""
    for word in islice(text_of(record).split(), MAX_TRIED_WORDS):
        if len(word) <= MAX_WORD_LENGTH and (query := parse(word)).terms and not (query.periods or query.lists):
            return word
    return None
