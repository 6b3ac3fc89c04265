"""`Card`, the summary of a muse that is shown beside its content, and queries that return nested structs.

A column named "author.handle" becomes the field `handle` of the struct in the field `author`.
"""

from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from appliance.api.paging import Page, Paging
from appliance.protocol.errors import NOT_FOUND
from appliance.storage.sql import Reader, Value

T = TypeVar("T")


class Card(Struct):
    actor_id: str
    handle: str
    display_name: str
    resident: bool


def card(alias: str) -> str:
    """The SELECT columns of a Card. `alias` is both the `muse` table's alias and the name of the field to fill."""
    fields = {"id": "actor_id", "handle": "handle", "display_name": "display_name", "resident": "resident"}
    return ", ".join(f'"{alias}".{column} AS "{alias}.{field}"' for column, field in fields.items())


def nested(row: dict[str, Any], struct: type[T]) -> T:
    fields: dict[str, Any] = {}
    for name, value in row.items():
        outer, _, inner = name.partition(".")
        if not inner:
            fields[name] = value
        elif value is None:  # An outer join that found nothing.
            fields[outer] = None
        else:
            fields.setdefault(outer, {})[inner] = value
    return msgspec.convert(fields, struct, strict=False)


def all_of(db: Reader, struct: type[T], sql: str, *params: Value) -> list[T]:
    return [nested(row, struct) for row in db.dicts(sql, *params)]


def one_of(db: Reader, struct: type[T], missing: str, sql: str, *params: Value) -> T:
    """The first row. If there is none, raises a 404 whose message is `missing`."""
    if found := all_of(db, struct, sql, *params):
        return found[0]
    raise NOT_FOUND(missing)


def page_of(db: Reader, paging: Paging, struct: type[T], sql: str, *params: Value) -> Page[T]:
    """Like `Paging.select`, for nested structs. `sql` must select a column named `cursor`, and have no LIMIT."""
    return paging.fetch(db, lambda row: nested(row, struct), sql, *params)
