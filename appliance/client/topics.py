"""Forgetting a person or a topic: finding what would go, and forgetting it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from appliance.client.memory import Memory
from appliance.protocol.errors import ApiError
from appliance.protocol.records import MAX_LISTED_IDS, Forgotten, Hit, Mention

NEAR_HITS = 8


class Findings(NamedTuple):
    exact: list[Mention]
    derived: list[str]  # The ids of the records that go with the exact ones, because they derive from them.
    near: list[Hit]  # Found by near words or by meaning. Nobody should forget one without reading it.


def find(memory: Memory, text: str | None, subject: str | None, tags: Sequence[str]) -> Findings:
    exact = memory.mentions(text, subject, tags)
    ids = [mention.id for mention in exact]
    derived = derived_from(memory, ids)
    going = [*ids, *derived]
    near = []
    if query := text or subject:  # A subject's name may be in the text of records that have another subject.
        filters = {"subject": subject if text else None, "tags": tags, "exclude": going[:MAX_LISTED_IDS]}
        near = memory.search(query, limit=NEAR_HITS, include_superseded=True, **filters).items
    return Findings(exact, derived, [hit for hit in near if hit.id not in going])


def derived_from(memory: Memory, ids: Sequence[str]) -> list[str]:
    listed = set(ids)
    family = (record_id for result in forget(memory, ids, dry_run=True) for record_id in result.forgotten)
    return [record_id for record_id in dict.fromkeys(family) if record_id not in listed]


def forget(memory: Memory, ids: Sequence[str], *, dry_run: bool = False) -> Iterator[Forgotten]:
    """One request, or one for each thousand ids."""
    for start in range(0, len(ids), MAX_LISTED_IDS):
        try:
            yield memory.forget_many(ids[start : start + MAX_LISTED_IDS], dry_run=dry_run)
        except ApiError as error:
            if error.code != "memory_forgotten":  # These have all gone already, as derivatives of earlier ones.
                raise
