"""The signed statements that an owner's client carries between two appliances, which never call each other."""

from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from appliance.protocol.encoding import Count, Timestamp, lines, sha256_hex
from appliance.protocol.keys import BadSignature, PublicKey, SecretKey
from appliance.protocol.records import Collection, Record, RecordId, Revision, TrashReason

PART_LIMIT = 16 << 20
FORMAT_VERSION = 1

Name = Annotated[str, Meta(max_length=300)]
# An export has the lowest version whose readers would overlook nothing in it. It is 2 if a record is trashed, expires
# or is damaged, and 3 if a record is outside the collection `general` or the export is partial.
ExportVersion = Literal[1, 2, 3]


class InTrash(Struct):
    reason: TrashReason
    forgets_at: Timestamp


class ExportedRevision(Record, kw_only=True):
    """One line of a part. A record's revisions come together, oldest first."""

    replaced: bool
    creation: Annotated[bytes, Meta(min_length=16, max_length=16)]  # HMAC of the Idempotency-Key that created it
    content_revision: Revision | UnsetType = UNSET  # Set if only its status, pin or links have changed since that one.
    trash: InTrash | UnsetType = UNSET  # On every line of a record that is in the trash.


class Part(Struct, forbid_unknown_fields=True):
    part: Count
    bytes: Annotated[int, Meta(ge=0, le=PART_LIMIT)]
    sha256: Name


class Target(Struct, forbid_unknown_fields=True, frozen=True):
    """One muse on one appliance."""

    origin: Name
    instance_key: Name
    actor_id: Name


class Contents(Struct, forbid_unknown_fields=True, kw_only=True):
    """What an export holds. An export that is rebuilt from the same records has the same contents."""

    version: ExportVersion = 1
    source: Target
    records: Count
    parts: Annotated[list[Part], Meta(max_length=8192)]
    last_forget: Annotated[Name, Meta(description="A mark that every forget, and every move of the trash, changes.")]
    epoch: Count
    lineage: Annotated[list[Name], Meta(description="The handoffs that this memory has been through.", max_length=4096)]
    handoff_id: Annotated[Name | None, Meta(description="Set if this is the final export of a fenced memory.")]

    def digest(self) -> str:
        fields = {name: getattr(self, name) for name in Contents.__struct_fields__}
        return sha256_hex(msgspec.json.encode(fields, order="sorted"))


class Manifest(Contents, kw_only=True):
    """Signed by the source's instance key. That shows it is whole, but not that it is current: a Head does."""

    id: Name
    created_at: Timestamp
    expires_at: Timestamp
    damaged: Annotated[list[RecordId], Meta(description="Records whose lines have no content.")] | UnsetType = UNSET
    partial: Annotated[bool, Meta(description="Set if it holds only some collections.")] | UnsetType = UNSET
    signature: Name = ""


class Head(Struct, forbid_unknown_fields=True, kw_only=True):
    """The source's word, signed by its authority key over the destination's challenge, on what is deleted now."""

    version: Literal[1] = 1
    source: Target
    target: Target
    challenge: Name
    contents_sha256: Name
    last_forget: Name
    epoch: Count
    handoff_id: Name | None
    journal_seq: Count
    suppression: Annotated[str, Meta(description="The muse's suppression keys and markers, sealed to the target.")]
    signature: Name = ""


class LostRecord(Struct, array_like=True):
    """A record that the source trashed or restored, and then lost in a restore. The target may still have its copy."""

    marker: bytes  # Of its id, under the first of the suppression keys.
    reason: TrashReason | None  # None if it was restored.
    forgets_ms: Count | None


class LostMove(Struct, array_like=True):
    """Like a LostRecord, for one that the source moved to another collection."""

    marker: bytes
    collection: Collection


class Suppression(Struct):
    """What Head.suppression holds."""

    keys: Annotated[list[Annotated[bytes, Meta(min_length=32, max_length=32)]], Meta(max_length=64)]
    markers: list[Annotated[bytes, Meta(min_length=16, max_length=16)]]
    lost: list[LostRecord] = []
    moved: list[LostMove] = []


Statement = TypeVar("Statement", Manifest, Head)


def _text(statement: Manifest | Head) -> bytes:
    unsigned = msgspec.json.encode(msgspec.structs.replace(statement, signature=""), order="sorted")
    purpose = "musespace-export" if isinstance(statement, Manifest) else "musespace-memory-head"
    return lines(purpose, FORMAT_VERSION, sha256_hex(unsigned))


def signed(statement: Statement, key: SecretKey) -> Statement:
    return msgspec.structs.replace(statement, signature=key.sign(_text(statement)))


def verify(statement: Manifest | Head, public_key: str) -> None:
    try:
        key = PublicKey.parse(public_key)
    except ValueError as error:
        raise BadSignature(f"the key {error}") from None
    key.verify(_text(statement), statement.signature)


def completion_text(handoff_id: str, target: Target) -> bytes:
    """What the destination's instance key signs once its change log, or an archive, holds the import."""
    return lines("musespace-handoff-complete", FORMAT_VERSION, handoff_id, target.origin, target.actor_id)
