"""The option --collection, as the `appliance muse` commands share it."""

from collections.abc import Sequence

import click

from appliance.cli.output import warn
from appliance.client.api import Api
from appliance.client.collection_names import case_notices
from appliance.protocol.records import COLLECTION_LENGTH, Access


class _Name(click.ParamType[str]):
    """An empty one is refused, since an unset shell variable must not stand for every collection."""

    name = "name"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not 1 <= len(value) <= COLLECTION_LENGTH:
            self.fail(f"a collection's name has 1 to {COLLECTION_LENGTH} characters.", param, ctx)
        return value


NAME = _Name()

narrowing = click.option(
    "--collection", "collections", type=NAME, multiple=True, help="Only this collection. Repeat it for several."
)


def limit_from(
    context: click.Context | None, option: click.Parameter | None, typed: tuple[str, ...]
) -> dict[str, Access] | None:
    """Reads each NAME, NAME:read or NAME:write. Any other colon is part of the name."""
    limit: dict[str, Access] = {}
    for text in typed:
        name, colon, ending = text.rpartition(":")
        access: Access = "read" if colon and ending.lower() == "read" else "write"
        name = NAME.convert(name if colon and ending.lower() == access else text, option, context)
        if limit.setdefault(name, access) != access:
            raise click.BadParameter(f"{name} is given both for reading only and for writing.")
    return limit or None


def point_out_slips(api: Api, names: Sequence[str]) -> None:
    """Warn of a name in another case than an existing one, or of one that this key does not reach."""
    limit = api.muse.membership.collections
    for notice in case_notices(api, names):
        warn(notice)
    for name in names:
        if limit is not None and name not in limit:
            warn(f"This key does not reach the collection {name!r}. It reaches {', '.join(map(repr, limit))}.")
