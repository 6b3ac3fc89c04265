"""Cursors for a limited key.

A list's cursor holds a row number, and rows are numbered across collections. Two such cursors would tell how much was
written elsewhere between them, and a made-up one would find that out by trial. So a limited key's are encrypted.
"""

from copy import copy
from typing import Annotated, Protocol, TypeVar

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from msgspec import Meta

from appliance.api.inputs import matching
from appliance.api.paging import Page, Paging
from appliance.memory.space import Space
from appliance.protocol.errors import invalid
from appliance.protocol.records import Collections


class _HasCursor(Protocol):
    cursor: str


T = TypeVar("T")
Query = TypeVar("Query", bound=_HasCursor)

_PREFIX = "sealed_"
_PLAIN_BYTES = 32  # Each is padded to this, so that its length says nothing.


def or_sealed(plain_pattern: str) -> Meta:
    return matching(
        f"{plain_pattern}|{_PREFIX}[0-9a-f]{{{2 * (_PLAIN_BYTES + 16)}}}", "The next_cursor of the page before."
    )


class RecordPaging(Paging, kw_only=True):
    """The query of a list of records."""

    cursor: Annotated[str, or_sealed("[0-9]{0,18}")] = ""
    collections: Collections = []


def _cipher(space: Space) -> AESSIV:
    """It needs no nonce, so the same request gets the same answer twice."""
    return AESSIV(space.keys.cursors)


def opened(space: Space, list_name: str, query: Query) -> Query:
    """The query, with its cursor in plain form."""
    cursor = query.cursor
    if not cursor or not (space.wall.key_id or cursor.startswith(_PREFIX)):
        return query
    try:
        plain = _cipher(space).decrypt(bytes.fromhex(cursor.removeprefix(_PREFIX)), [list_name.encode()])
    except (InvalidTag, ValueError):
        raise invalid("cursor", "must be the next_cursor that this list gave to this key") from None
    query = copy(query)  # The request may be run again, if a large change overtakes it.
    query.cursor = plain.decode().strip()
    return query


def sealed(space: Space, list_name: str, cursor: str | None) -> str | None:
    if not (cursor and space.wall.key_id):
        return cursor
    return _PREFIX + _cipher(space).encrypt(cursor.ljust(_PLAIN_BYTES).encode(), [list_name.encode()]).hex()


def sealed_page(space: Space, list_name: str, page: Page[T]) -> Page[T]:
    return Page(page.items, sealed(space, list_name, page.next_cursor))
