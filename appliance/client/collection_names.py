"""What a client does about the names of collections, which the server compares exactly."""

from collections.abc import Iterable, Sequence

from appliance.client.api import Api
from appliance.client.calling import every
from appliance.protocol.errors import ApiError
from appliance.protocol.records import GENERAL, case_notice

# A key that may not list collections, or a memory that is closed. The request that follows reports whatever matters.
_REFUSALS = (401, 403, 404, 409)


def known_names(api: Api) -> list[str]:
    """Those that have a record, if this key may list them, and those that it is limited to."""
    try:
        listed = [collection.name for collection in every(api.list_collections, limit=1_000)]
    except ApiError as error:
        if error.status not in _REFUSALS:
            raise
        listed = []
    return list(dict.fromkeys([GENERAL, *listed, *(api.muse.membership.collections or ())]))


def case_notices(api: Api, names: Sequence[str]) -> list[str]:
    """A sentence for each name that differs from a known one only by case."""
    known = known_names(api) if names else []
    return [
        case_notice(name, other)
        for name in dict.fromkeys(names)
        for other in known
        if other != name and other.casefold() == name.casefold()
    ]


def collection_of_first(api: Api, record_ids: Iterable[str]) -> str | None:
    """A new record belongs with the one that it supersedes, which may be more private than the default."""
    try:
        return next((api.read_record(record_id).collection for record_id in record_ids), None)
    except ApiError as error:
        if error.status not in (*_REFUSALS, 410):
            raise
        return None
