"""Finding the record that already holds a standing fact, so that `remember` need not write it again."""

import re
from itertools import islice

import msgspec
from msgspec.structs import replace

from appliance.client.api import Api
from appliance.protocol.errors import ApiError
from appliance.protocol.records import GENERAL, Content, Record, fact_of, payload_text

QUERY_CHARACTERS = 2_000
MAX_READ = 5

_AS_OF = re.compile(r"\bas (?:of|at)\b", re.IGNORECASE)  # In a query, these words would hide what was written since.


def already_there(api: Api, new: Content) -> Record | None:
    """A current record in the same collection that says the same, with every label of `new`. An episode can recur."""
    if new.kind == "episode" or new.supersedes:
        return None
    text = payload_text(new.payload)
    try:
        new = msgspec.convert(msgspec.to_builtins(new), Content)  # Its times may have been given as text.
        query = _AS_OF.sub("", text[:QUERY_CHARACTERS])
        hits = api.search_memory(
            query,
            limit=24,
            kinds=[new.kind],
            subject=new.subject,
            include_copies=True,
            collections=[new.collection or GENERAL],
        ).items
        alike = (hit for hit in hits if _letters(hit.excerpt) in _letters(text) and not hit.untrusted)
        records = (api.read_record(hit.id) for hit in islice(alike, MAX_READ))
        return next((record for record in records if _covers(record, new)), None)
    except msgspec.ValidationError:  # The write will say what is wrong.
        return None
    except ApiError as error:
        if error.code not in ("scope_required", "memory_forgotten", "record_trashed"):
            raise
        return None


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _covers(old: Record, new: Content) -> bool:
    status = new.status or ("active" if new.kind == "intention" else None)
    return (
        fact_of(old) == fact_of(replace(new, status=status))
        and old.assertion == new.assertion
        and old.expires_at == (new.expires_at or None)
        and set(old.sources) == set(new.sources)
        and set(old.tags) >= set(new.tags)
        and old.pinned >= bool(new.pinned)
        and new.occurred_at in (None, old.occurred_at)
        and new.thread in (None, old.thread)
    )
