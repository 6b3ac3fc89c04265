"""A memory record, as it is read from the API and as it travels in an export."""

from datetime import datetime, tzinfo
from typing import Annotated, Any, Literal, get_args

from msgspec import UNSET, Meta, Struct, UnsetType, field, json, to_builtins

from appliance.protocol.burns import BurnLine
from appliance.protocol.encoding import Timestamp

PAYLOAD_LIMIT = 32_768
BATCH_RECORDS = 100
BATCH_BYTES = 4 << 20
GENERAL = "general"  # The collection of a record that names none.
OLD_NOTE_PREFIX = "note-1-"  # Of the Idempotency-Keys under which 0.1.0 and 0.2.0 imported notes.
COLLECTION_LENGTH = 64
MAX_NAMED_COLLECTIONS = 100  # In one query, or in one key's limit.
MAX_LISTED_IDS = 1_000  # In one forget, or excluded from one search.
CAPTURED = "captured"  # The tag of a turn from an assistant's transcript.
NAMESPACE_TAG = "langgraph"  # With a dot and more, the tag of a LangGraph namespace, in which case matters.

Kind = Literal["episode", "claim", "relationship", "intention", "self_model", "procedure", "reflection"]
Assertion = Literal["observed_fact", "participant_claim", "interpretation", "verified_result"]
Status = Literal["active", "paused", "completed", "abandoned"]
State = Literal["active", "invalidated"]
# A program asked; a sync missed its note; its time came; a forgotten record had superseded it; its source is there.
TrashReason = Literal["asked", "note_missing", "expired", "history", "derived"]
MatchReason = Literal["subject", "words", "part"]

Label = Annotated[str, Meta(min_length=1, max_length=200)]
Collection = Annotated[str, Meta(min_length=1, max_length=COLLECTION_LENGTH)]
Collections = Annotated[
    list[Collection],
    Meta(description="Only records in these. By default, all that the key reaches.", max_length=MAX_NAMED_COLLECTIONS),
]
Access = Literal["read", "write"]  # To a collection. Whoever may write in one may read it too.
Moment = Annotated[datetime, Meta(tz=True)]
RecordId = Annotated[str, Meta(min_length=1, max_length=100)]
Revision = Annotated[int, Meta(ge=1, le=2**31)]
Pinned = Annotated[bool, Meta(description="Puts it first in the brief.")]
Undated = Annotated[
    bool, Meta(description="For an imported note with no occurred_at: when it was written is not when it happened.")
]
ExpiresAt = Annotated[Moment | None, Meta(description="When it goes to the trash. Null is never.")]
Supersedes = Annotated[
    list[RecordId],
    Meta(description="Older records that this replaces. They leave search and the brief.", max_length=32),
]


class Source(Struct, forbid_unknown_fields=True, frozen=True):
    """Another record, at the exact revision that this one was derived from."""

    id: RecordId
    revision: Revision


class ExternalSource(Struct, forbid_unknown_fields=True):
    """Stored as data, and never fetched."""

    type: Literal["public_event", "url", "document"]
    id: Annotated[str, Meta(min_length=1, max_length=2048)]

    @property
    def is_file(self) -> bool:
        """An import names a record's file in this way."""
        return self.type == "document" and self.id.startswith(("/", "~/"))


class Content(Struct, kw_only=True):
    """What the muse writes."""

    kind: Kind
    assertion: Annotated[Assertion, Meta(description="The writer's own label. It proves nothing.")]
    payload: Annotated[
        dict[str, Any],
        Meta(
            description='Its strings are searchable; by convention {"text": …}. At most 32,768 bytes as compact JSON.'
        ),
    ]
    subject: Annotated[Label | None, Meta(description="Whom or what it is about.")] = None
    tags: Annotated[list[Label], Meta(max_length=32)] = []
    thread: Annotated[Label | None, Meta(description="Groups consecutive records, such as one conversation.")] = None
    occurred_at: Moment | None = None
    status: Annotated[Status | None, Meta(description="Only for intentions, which start active.")] = None
    sources: Annotated[list[Source], Meta(max_length=256)] = []
    external_sources: Annotated[list[ExternalSource], Meta(max_length=32)] = field(
        default_factory=list, name="externalSources"
    )
    # Unset unless given, so that a correction leaves them as they are.
    pinned: Pinned | UnsetType = UNSET
    supersedes: Supersedes | UnsetType = UNSET
    expires_at: ExpiresAt | UnsetType = UNSET
    undated: Undated | UnsetType = UNSET
    collection: Annotated[Collection, Meta(description="Without one, a new record is in general.")] | UnsetType = UNSET


class Provenance(Struct):
    """Where, by whom and when this revision was written. An import leaves it as it is."""

    origin: str
    actor_id: str
    key_id: str
    written_at: Timestamp
    key_name: Annotated[str, Meta(description="If the key had one.")] | UnsetType = UNSET


class Record(Content, kw_only=True):
    id: RecordId
    revision: Revision
    state: Annotated[State, Meta(description="Invalidated once a source has been corrected, until this is too.")]
    untrusted: Annotated[bool, Meta(description="True if the record was imported.")]
    created_at: Timestamp
    provenance: Provenance
    pinned: Pinned = False
    supersedes: Supersedes = []
    expires_at: ExpiresAt = None
    collection: Collection = GENERAL
    notice: (
        Annotated[str, Meta(description="Only in the answer to a change: its collection may be misspelled.")]
        | UnsetType
    ) = UNSET
    superseded_at: Annotated[Timestamp | None, Meta(description="When a newer record replaced it.")] = None
    withheld: Annotated[str, Meta(description="Only on a record that a restore has invalidated: why.")] | UnsetType = (
        UNSET
    )
    damaged: (
        Annotated[
            str, Meta(description="Only on a record that cannot be decrypted, and so has no content: what to do.")
        ]
        | UnsetType
    ) = UNSET


class Corrected(Record, kw_only=True):
    invalidated: Annotated[list[str], Meta(description="The records that this correction has invalidated.")] = []


class BatchOutcome(Struct):
    id: Annotated[str | None, Meta(description="Null if it is forgotten, or if the key was not used for a record.")]
    outcome: Literal["written", "already_present", "forgotten", "trashed"]


class BatchOutcomes(Struct):
    items: Annotated[list[BatchOutcome], Meta(description="In the order of the request's items.")]


class UsedKey(Struct):
    key: str
    id: Annotated[str | None, Meta(description="Of the record that it made. Null if that is forgotten.")]
    superseded: bool = False
    revision: int | None = None
    trashed: bool = False
    trash_reason: TrashReason | None = None
    lapsed: Annotated[
        bool, Meta(description="The trash's 30 days forgot it, and it was no forgotten record's history.")
    ] = False


class UsedKeys(Struct):
    items: Annotated[list[UsedKey], Meta(description="A key that has made no record is left out.")]


class Hit(Struct):
    id: str
    revision: int
    kind: Kind
    assertion: Assertion
    untrusted: bool
    excerpt: str
    score: float
    at: Annotated[Timestamp, Meta(description="The record's occurred_at, or else its created_at.")]
    subject: str | None = None
    status: Status | None = None
    superseded_at: Timestamp | None = None
    relevant: Annotated[bool, Meta(description="False for a weak hit, which may have no bearing on the query.")] = True
    copies: Annotated[int, Meta(description="How many other records say the same, and are left out.")] = 0
    collection: str = GENERAL
    file: Annotated[str, Meta(description="Only if it was imported from a file: its path.")] | UnsetType = UNSET


class Hits(Struct):
    items: list[Hit]
    truncated: bool


class Mention(Struct):
    id: str
    revision: Annotated[int, Meta(description="The latest one that matches. A correction may have replaced it.")]
    kind: Kind
    untrusted: bool
    at: Timestamp
    subject: str | None
    excerpt: str
    trashed: bool = False
    doubt: Annotated[
        Literal["common_word", "other_form", "other_name", "damaged"] | None,
        Meta(description="Why it may not be about the topic. Nobody should forget such a record without reading it."),
    ] = None
    why: Annotated[MatchReason, Meta(description="It is filed under the name, has all its words, or has a part.")] = (
        "words"
    )
    collection: str = GENERAL


def keep_surest(found: dict[str, Mention], mention: Mention) -> None:
    """Of the revisions of a record that match, keep the one with the best reason, and of equals the later."""

    def rank(one: Mention) -> tuple[bool, int]:
        return bool(one.doubt), get_args(MatchReason).index(one.why)

    if rank(mention) <= rank(found.get(mention.id, mention)):
        found[mention.id] = mention


class TrashCount(Struct):
    records: int
    first_forgets_at: Annotated[Timestamp, Meta(description="When the first of them is forgotten for good.")]


class PromptContext(Struct):
    text: Annotated[str, Meta(description="A line for each record: its date, its id, [what it is] and its text.")]
    ids: Annotated[list[str], Meta(description="The records in `text`, in order.")]
    truncated: Annotated[bool, Meta(description="Whether a record was left out or cut short.")]
    trash: Annotated[TrashCount, Meta(description="Unless it is empty. `text` ends with it.")] | UnsetType = UNSET


class Forgotten(Struct):
    forgotten: list[str]
    scrubbed: Annotated[
        bool, Meta(description="Whether the bytes are gone from the live files. If not, they will be shortly.")
    ]
    receipt: Annotated[BurnLine | None, Meta(description="Null only in a dry run.")]
    history: Annotated[
        list[str], Meta(description="The records that those had superseded. They stay, unless you trash them.")
    ] = []


def strings_in(value: Any) -> list[str]:
    """The searchable text of a payload."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    return [text for item in value for text in strings_in(item)] if isinstance(value, list) else []


def text_of(record: Content) -> str:
    return "\n".join(strings_in(record.payload))


def files_of(record: Content) -> list[str]:
    """The paths of the files that it was imported from, oldest first."""
    return [source.id for source in record.external_sources if source.is_file]


def payload_text(payload: dict[str, Any]) -> str:
    """payload.text, or the payload as JSON if it holds more than that."""
    text = payload.get("text")
    return text if len(payload) == 1 and isinstance(text, str) else json.encode(payload).decode()


def fact_of(record: Content) -> str:
    """The same for records that say the same. Episodes with different times or threads do not."""
    text = " ".join(payload_text(record.payload).casefold().split()).rstrip(".!")
    event = (record.occurred_at and record.occurred_at.timestamp(), record.thread)
    return repr(
        [text, (record.subject or "").casefold(), record.status, record.kind == "episode" and any(event) and event]
    )


def time_of(record: Record) -> Timestamp:
    """The one date that a record has in lists, hits and briefs."""
    return str(to_builtins(record.occurred_at or record.created_at))


def day_of(at: Timestamp, zone: tzinfo | None) -> str:
    """The date in that time zone, or with None in this machine's."""
    try:
        return datetime.fromisoformat(at).astimezone(zone).date().isoformat()
    except (OverflowError, ValueError):  # Within a day of the year 1 or 9999.
        return at[:10]


def case_notice(name: str, other: str) -> str:
    return f"The collection {name!r} differs from {other!r} only by case, and they are separate collections."
