"""The public memory policy. Each statement is derived from the running settings, or marked as the operator's own."""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.routes import route
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion import entries
from appliance.protocol.encoding import DAY_MS, Timestamp, now_ms, rfc3339
from appliance.storage.database import Database
from appliance.storage.objects.places import Place, place_of
from appliance.storage.oldest_archive import OldestArchive
from appliance.storage.sql import Reader

_WHERE: dict[Place, str] = {
    "same_disk": "in a folder on the same disk as the database, so it survives a bad upgrade but not a dead disk",
    "other_disk": "in a folder on another disk than the database",
    "ram": "in the machine's RAM, so it does not survive a restart",
    "object_storage": "in S3-compatible object storage",
}


class AuthorityPolicy(Struct):
    public_key: Annotated[str, Meta(description="Signs the burn log's head, and the heads that an import needs.")]
    journal_id: str
    place: Place
    description: str


class Terms(Struct, kw_only=True):
    storage: str
    embeddings: Annotated[str, Meta(description="Whether a model reads records and queries, and where.")] = ""
    backups: str
    backups_place: Place
    continuous_seconds: Annotated[
        float, Meta(description="How soon a change is backed up; 0 if only archives are.")
    ] = 0
    backup_expiry: str
    backup_expiry_days: int
    oldest_archive_at: Annotated[
        Timestamp | None, Meta(description="When the oldest archive was made, counting a bucket's old versions.")
    ] = None
    suppression_retention: str
    restore_procedure: list[str]
    quota_bytes: int


class Policy(Struct, kw_only=True):
    hosted: bool
    summary: str
    terms: Annotated[Terms | None, Meta(description="Null unless memory is hosted.")]
    authority: AuthorityPolicy
    instance_key: Annotated[str, Meta(description="Signs exports, and is what a handoff is sealed to.")]
    export_versions: Annotated[list[int], Meta(description="The export formats that this server can import.")]
    operator_statement: Annotated[str | None, Meta(description="The operator's own words; nothing checks them.")]


@route("GET", "/api/memory-policy")
async def read_memory_policy(db: Database, folder: DataDir) -> Policy:
    """Whether this operator hosts memory, and on what terms."""
    return policy_of(db.reader, folder)


def policy_of(db: Reader, folder: DataDir) -> Policy:
    settings = db.settings
    place = place_of(settings.authority, folder)
    return Policy(
        hosted=settings.hosted_memory,
        summary=(
            "This server hosts memory. It is encrypted at rest but not end to end: the operator can read it."
            if settings.hosted_memory
            else "This server does not host memory. Anything stored earlier can still be exported and forgotten."
        ),
        terms=_terms(db, folder) if settings.hosted_memory else None,
        authority=AuthorityPolicy(
            db.keyring.recovery.authority_signer.public.text,
            entries.journal_id(db),
            place,
            f"The deletion journal is encrypted, is left out of archives, and is kept {_WHERE[place]}.",
        ),
        instance_key=db.keyring.instance.public.text,
        export_versions=[1],
        operator_statement=settings.operator_statement or None,
    )


def _describe_schedule(settings: Settings) -> str:
    backups = f"every {settings.backup_hours:g} hours" if settings.backup_hours else "only when the operator asks"
    drills = f"every {settings.drill_days:g} days" if settings.drill_days else "only when the operator asks"
    if not (seconds := settings.continuous_seconds):
        return f"One is made {backups}, and a restore is rehearsed {drills}. Changes in between are not backed up."
    if not settings.backup_hours:
        backups += f" or the change log needs one, which is at least every {settings.backup_days / 2:g} days"
    return (
        f"One is made {backups}, and a restore is rehearsed {drills}."
        f" Every change in between is encrypted and added beside it within {seconds:g} s."
    )


def _describe_embeddings(settings: Settings) -> str:
    if settings.embeddings == "off":
        return "Search uses no model, and no record or query is sent to another service."
    where = "A model in this server reads records and queries, and neither is sent to another service."
    if origin := settings.embeddings_origin:
        where = (
            f"The subject and text of every record, and every search query, are sent to the embedding service at"
            f" {origin}. This server cannot make that service forget them."
        )
    return (
        f"Search also goes by meaning. {where} Each record's vector is encrypted as the record is, is deleted with it,"
        " and is in no export."
    )


def _describe_oldest(made_ms: int | None, settings: Settings) -> str:
    if made_ms is None:
        return ""
    days = max(0, now_ms() - made_ms) // DAY_MS
    age = f"{days:,} days" if days > 1 else "one day" if days else "less than a day"
    overdue = ", which is longer than it should have been kept" if days > settings.backup_days else ""
    return f" The oldest archive that still exists is {age} old{overdue}."


def _terms(db: Reader, folder: DataDir) -> Terms:
    settings = db.settings
    place, oldest_ms = place_of(settings.backups, folder), db.services[OldestArchive].made_ms
    return Terms(
        storage=(
            "A record's content, labels and sources are encrypted with ChaCha20-Poly1305 under a key for each muse,"
            " and the search index holds keyed tokens instead of words. Kinds, times, sizes, citations and word"
            " frequencies show in the database file. The keys are on the same machine, so the operator can decrypt"
            " everything, though no command or page of this software shows it to them."
        ),
        embeddings=_describe_embeddings(settings),
        backups=f"A backup is one file, encrypted with age and kept {_WHERE[place]}. {_describe_schedule(settings)}",
        backups_place=place,
        continuous_seconds=settings.continuous_seconds,
        backup_expiry=(
            f"An archive expires after {settings.backup_days} days, and with it the changes from that time. The"
            " running server removes them within the hour, provided that a newer archive has been verified and the"
            " clock has not just jumped. Until then they may hold a record forgotten since, which no restore will"
            " serve. The software cannot remove copies that the operator makes elsewhere."
            + _describe_oldest(oldest_ms, settings)
        ),
        backup_expiry_days=settings.backup_days,
        oldest_archive_at=rfc3339(oldest_ms) if oldest_ms else None,
        suppression_retention=(
            "Forgetting leaves HMACs of the record's id and of the key that created it, and none of its text."
            " They are kept for as long as the journal is."
        ),
        restore_procedure=[
            "The archive is decrypted, and checked against its signed manifest.",
            "The changes after it are verified and replayed, to the last one or to a moment that the operator names.",
            "The whole deletion journal is verified. Without it the restore is refused.",
            "Every deletion and correction that the restored data lacks is applied, with whatever derives from it.",
            "The restored copy claims the journal, so that no other copy writes. Only then is memory served.",
            "If the journal is lost for good, all memory is discarded, or closed until its owner reclaims it.",
        ],
        quota_bytes=settings.memory_quota_mb << 20,
    )
