"""A deliberate forget: finding what it would take, and carrying it out so that no older copy is left in view."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from appliance.client.api import Api
from appliance.protocol.errors import ApiError
from appliance.protocol.records import MAX_LISTED_IDS, Forgotten, Hit, Mention

NEAR_HITS = 24
WEAK_HITS = 8  # Among the best so many, a weak hit is offered too. It may be a misspelling.


class Consequences(NamedTuple):
    """The ids of what a forget takes besides the records that it names."""

    derived: list[str]  # Forgotten with them.
    history: list[str]  # Superseded by them, and so sent to the trash.
    from_history: list[str]  # Derived from that history, and trashed with it.

    @property
    def ids(self) -> list[str]:
        return [*self.derived, *self.history, *self.from_history]


class Findings(NamedTuple):
    """The Memory page sorts what it finds in the same way, in web/static/memory/forget.js."""

    exact: list[Mention]
    # These have a part of the name, such as a first name. They go if the owner has seen the list and agrees.
    likely: list[Mention]
    # These have the words in another sense or form, or are found by meaning. Nobody should forget one unread.
    near: list[Mention | Hit]


def find(
    api: Api, text: str | None, subject: str | None, tags: Sequence[str], collections: Sequence[str] = ()
) -> Findings:
    options = {"collections": list(collections), "with_trashed": True, "with_doubtful": True, "with_parts": True}
    mentions = api.every_mention(text, subject=subject, tags=tags, **options)
    exact = [mention for mention in mentions if not mention.doubt and mention.why != "part"]
    likely = [mention for mention in mentions if not mention.doubt and mention.why == "part"]
    near: dict[str, Mention | Hit] = {mention.id: mention for mention in mentions if mention.doubt}
    if subject and not text and any(map(str.isalnum, subject)):  # Its name may be in records that have another subject.
        near |= {mention.id: mention for mention in api.every_mention(subject, tags=tags, **options)}
    found = {mention.id: None for mention in (*exact, *likely)}
    if query := text or subject:
        filters: dict[str, Any] = {
            "subject": subject if text else None,
            "tags": tags,
            "collections": collections,
            "exclude": [*{**found, **near}][:MAX_LISTED_IDS],
        }
        hits = api.search_memory(query, limit=NEAR_HITS, include_superseded=True, include_copies=True, **filters)
        offered = (hit for rank, hit in enumerate(hits.items) if hit.relevant or rank < WEAK_HITS)
        near |= {hit.id: hit for hit in offered if hit.id not in near}
    return Findings(exact, likely, [one for one in near.values() if one.id not in found])


def consequences_of(api: Api, ids: Sequence[str]) -> Consequences:
    return consequences_in(api, list(forget(api, ids, dry_run=True)), ids)


def consequences_in(api: Api, results: Sequence[Forgotten], ids: Sequence[str]) -> Consequences:
    """`results` are those of a dry run that named `ids`."""
    forgotten = {record_id: None for result in results for record_id in result.forgotten}
    history = history_in(results)
    trashed = trash_history(api, history, dry_run=True)
    named, listed = set(ids), {*forgotten, *history}
    return Consequences(
        [one for one in forgotten if one not in named], history, [one for one in trashed if one not in listed]
    )


def in_requests(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[start : start + MAX_LISTED_IDS] for start in range(0, len(ids), MAX_LISTED_IDS))


def forget(api: Api, ids: Sequence[str], *, dry_run: bool = False) -> Iterator[Forgotten]:
    """One request, or one for each thousand ids."""
    for some in in_requests(ids):
        try:
            yield api.forget_records(some, dry_run=dry_run)
        except ApiError as error:
            if error.code != "memory_forgotten":  # These have all gone already, as derivatives of earlier ones.
                raise


def history_in(results: Sequence[Forgotten]) -> list[str]:
    forgotten = {record_id for result in results for record_id in result.forgotten}
    return list({one: None for result in results for one in result.history if one not in forgotten})


def trash_history(api: Api, history: Sequence[str], *, dry_run: bool = False) -> list[str]:
    """Returns the ids that went to the trash, derivatives included."""
    answers = (api.trash_records(some, reason="history", dry_run=dry_run or None) for some in in_requests(history))
    return list({record_id: None for answer in answers for record_id in answer.trashed})


def forget_with_history(api: Api, ids: Sequence[str], history: Sequence[str]) -> list[Forgotten]:
    return _with_history(api, history, lambda: forget(api, ids))


def forget_collection(api: Api, name: str, history: Sequence[str]) -> list[Forgotten]:
    return _with_history(api, history, lambda: [api.forget_collection(name)])


def _with_history(api: Api, history: Sequence[str], carry_out: Callable[[], Iterable[Forgotten]]) -> list[Forgotten]:
    """`history` is what a dry run listed. It goes first, because only the records that are forgotten link to it."""
    try:
        trash_history(api, history)
    except ApiError as error:
        if error.code != "authority_unavailable":  # It has taken effect, and the forget must too.
            raise
    results, known = list(carry_out()), set(history)
    trash_history(api, [record_id for record_id in history_in(results) if record_id not in known])
    return results
