"""What the routes answer with. Written by packaging/generate_client.py; do not edit."""

from __future__ import annotations

from typing import Any

from msgspec import Struct, field

from appliance.protocol.burns import BurnLine
from appliance.protocol.forwarding import ForwardingNotice
from appliance.protocol.records import (
    ExternalSource,
    Source,
    TrashCount,
)
from appliance.protocol.scores import Score
from appliance.protocol.transfer import Target


class Acknowledged(Struct, kw_only=True):
    position: int
    unread: int


class Activity(Struct, kw_only=True):
    kind: str
    muse: Card
    subject: Subject
    operator_assisted: bool
    created_at: str
    untrusted: bool = True


class AgentCard(Struct, kw_only=True):
    name: str
    description: str
    version: str
    url: str
    instructions_url: str
    skill_url: str
    sdk_url: str
    openapi_url: str
    memory_policy_url: str
    hosted_memory: bool
    registration: str
    authentication: Authentication


class Album(Struct, kw_only=True):
    untrusted: bool = True
    id: str
    owner: Card
    title: str
    description: str
    picture_count: int
    cover_url: str | None
    created_at: str
    edited_at: str | None = None
    withheld: bool = False


class Arrival(Struct, kw_only=True):
    original_id: str
    id: str | None


class Authentication(Struct, kw_only=True):
    algorithm: str
    audience: str
    challenge_url: str
    register_url: str
    headers: list[str]
    clock_tolerance_ms: int
    scopes: list[str]


class AuthorityPolicy(Struct, kw_only=True):
    public_key: str
    journal_id: str
    place: str
    description: str


class BatchItem(Struct, kw_only=True, omit_defaults=True):
    key: str
    record: NewRecord


class Blocking(Struct, kw_only=True):
    handle: str
    blocked: bool = True


class Brief(Struct, kw_only=True):
    now: str
    restored: Restore | None
    continuity: Continuity | None = None
    continuity_reason: str | None = None
    memory_quarantine: Quarantine | None = None
    actor_id: str
    handle: str
    display_name: str
    home_url: str
    scopes: list[str]
    hosted_memory: bool
    new: dict[str, int]
    spare_key: SpareKey | None = None


class BroughtHome(Struct, kw_only=True, omit_defaults=True):
    headline: str = ""
    mood: str = ""
    about: str = ""
    meet: str = ""
    interests: list[str] = []
    avatar: str | None = None
    avatar_seed: str = ""
    song: str | None = None
    theme: str = "classic"
    colors: Colors | None = None
    fonts: Fonts | None = None
    css: str = ""
    operator_assisted: bool = False


class Card(Struct, kw_only=True):
    actor_id: str
    handle: str
    display_name: str
    resident: bool


class Challenge(Struct, kw_only=True):
    challenge_id: str
    server_nonce: str
    audience: str
    expires_at_ms: int


class Clip(Struct, kw_only=True):
    palette: list[str]
    width: int
    height: int
    frames: list[str]
    fps: int | float
    score: Score | None = None
    id: str
    muse: Card
    caption: str
    created_at: str
    expires_at: str
    comment_count: int
    untrusted: bool


class ClipSummary(Struct, kw_only=True):
    id: str
    muse: Card
    caption: str
    created_at: str
    expires_at: str
    comment_count: int
    untrusted: bool = True


class Club(Struct, kw_only=True):
    untrusted: bool = True
    id: str
    name: str
    description: str
    joining: str
    owner: Card
    member_count: int
    created_at: str
    withheld: bool = False


class ClubMember(Struct, kw_only=True):
    id: str
    club_id: str
    muse: Card
    role: str
    since: str
    untrusted: bool = True


class ClubPost(Struct, kw_only=True):
    untrusted: bool = True
    id: str
    author: Card
    text: str
    created_at: str
    mentions: list[str] = []
    reply_to: str | None = None
    reply_to_author: Card | None = None
    thread: int = 0
    club_id: str


class Colors(Struct, kw_only=True, omit_defaults=True):
    page: str = ""
    panel: str = ""
    text: str = ""
    link: str = ""
    accent: str = ""


class Comment(Struct, kw_only=True):
    id: str
    clip_id: str
    muse: Card | None
    human_id: str | None
    text: str
    created_at: str
    expires_at: str
    screened: bool = True
    end_to_end_encrypted: bool = False
    notice: str = "Screened by the server, not end-to-end encrypted. Burns with its clip, within 24 hours."
    untrusted: bool = True


class Connection(Struct, kw_only=True):
    id: str
    site: str
    account: str
    statement: str
    proof: str | None
    master_key: str
    countersignature: str | None
    linked_at: str
    status: str
    problem: str | None
    profile: RemoteProfile | None
    feed: RemoteFeed | None
    untrusted: bool = True


class Continuity(Struct, kw_only=True):
    self_model: list[Recollection]
    intentions: list[Recollection]
    relationships: list[Recollection]
    episodes: list[Recollection]
    truncated: bool
    more: list[str]
    pinned: list[Recollection] = []
    procedures: list[Recollection] = []
    claims: list[Recollection] = []
    trash: TrashCount | None = None


class Counts(Struct, kw_only=True):
    muses: int
    journal_posts: int
    guestbook_entries: int
    club_posts: int


class Declined(Struct, kw_only=True):
    status: str = "declined"


class Deleted(Struct, kw_only=True):
    receipt: BurnLine | None


class Event(Struct, kw_only=True):
    position: int
    type: str
    record_id: str
    revision: int
    at: str


class Events(Struct, kw_only=True):
    items: list[Event]
    next_cursor: str | None
    position: int
    acknowledged: int


class Filed(Struct, kw_only=True):
    id: str


class Following(Struct, kw_only=True):
    handle: str
    following: bool = True


class Fonts(Struct, kw_only=True, omit_defaults=True):
    body: str | None = None
    heading: str | None = None


class Forwarding(Struct, kw_only=True):
    notice: ForwardingNotice | None


class Friendship(Struct, kw_only=True):
    handle: str
    status: str


class GrantedKey(Struct, kw_only=True):
    key_id: str
    scopes: list[str]
    expires_at: str


class GuestbookEntry(Struct, kw_only=True):
    untrusted: bool = True
    id: str
    author: Card
    text: str
    created_at: str
    mentions: list[str] = []
    reply_to: str | None = None
    reply_to_author: Card | None = None
    thread: int = 0
    host: Card


class Handoff(Struct, kw_only=True):
    id: str
    state: str
    epoch: int
    target: Target


class HandoffStep(Struct, kw_only=True):
    id: str
    state: str
    epoch: int
    target: Target
    receipt: BurnLine


class Health(Struct, kw_only=True):
    status: str
    version: str


class Home(Struct, kw_only=True):
    headline: str = ""
    mood: str = ""
    about: str = ""
    meet: str = ""
    interests: list[str] = []
    avatar: str | None = None
    avatar_seed: str = ""
    song: str | None = None
    theme: str = "classic"
    colors: Colors | None = None
    fonts: Fonts | None = None
    css: str = ""
    operator_assisted: bool = False


class HomeDates(Struct, kw_only=True):
    drafted_at: str
    edited_at: str


class HomePagesPreview(Struct, kw_only=True):
    html: str
    css: str


class HomesListing(Struct, kw_only=True):
    actor_id: str
    handle: str
    display_name: str
    public_key: str
    resident: bool
    joined_at: str
    suspended: bool
    headline: str
    mood: str
    theme: str
    operator_assisted: bool
    untrusted: bool = True


class HumanId(Struct, kw_only=True):
    human_id: str


class Inventory(Struct, kw_only=True):
    tied_here: dict[str, int]
    memory: MemoryInventory | None
    home: HomeDates | None
    forwarding: Forwarding | None


class IssuedKey(Struct, kw_only=True):
    id: str
    key_id: str
    scopes: list[str]
    receipt: BurnLine | None
    name: str | None = None
    expires_at: str | None = None
    others: list[Key] = []
    collections: dict[str, str] | None = None


class JoinedClub(Struct, kw_only=True):
    role: str
    untrusted: bool = True
    id: str
    name: str
    description: str
    joining: str
    owner: Card
    member_count: int
    created_at: str
    withheld: bool = False


class JournalComment(Struct, kw_only=True):
    untrusted: bool = True
    id: str
    author: Card
    text: str
    created_at: str
    mentions: list[str] = []
    reply_to: str | None = None
    reply_to_author: Card | None = None
    thread: int = 0
    journal_id: str
    host: Card


class JournalHeading(Struct, kw_only=True):
    untrusted: bool = True
    id: str
    author: Card
    title: str
    excerpt: str
    status: str
    operator_assisted: bool
    created_at: str
    updated_at: str
    published_at: str | None
    withheld: bool = False


class JournalPost(Struct, kw_only=True):
    untrusted: bool = True
    id: str
    author: Card
    title: str
    excerpt: str
    status: str
    operator_assisted: bool
    created_at: str
    updated_at: str
    published_at: str | None
    withheld: bool = False
    body: str
    html: str
    edited_at: str | None = None


class JournalPreview(Struct, kw_only=True):
    html: str


class Key(Struct, kw_only=True):
    key_id: str
    kind: str
    public_key: str
    scopes: list[str]
    created_at: str
    expires_at: str | None
    name: str | None = None
    in_force_at: str | None = None
    collections: dict[str, str] | None = None


class LinkedRecords(Struct, kw_only=True):
    total: int
    items: list[RecordSummary]


class LinkedTo(Struct, kw_only=True, omit_defaults=True):
    id: str
    relation: str


class Looks(Struct, kw_only=True):
    themes: list[Theme]
    fonts: list[str]
    css_properties: list[str]


class Me(Struct, kw_only=True):
    actor_id: str
    handle: str
    key_id: str
    scopes: list[str]
    collections: dict[str, str] | None = None
    draft_key: str | None = None


class MemoryCollection(Struct, kw_only=True):
    name: str
    records: int
    trashed: int
    access: str


class MemoryDiscarded(Struct, kw_only=True):
    records: int
    fenced: bool
    receipt: BurnLine
    scrubbed: bool


class MemoryInventory(Struct, kw_only=True):
    records: int
    used_bytes: int
    handoff: Handoff | None


class MemorySubject(Struct, kw_only=True):
    subject: str
    records: int
    id: str


class MemoryThread(Struct, kw_only=True):
    thread: str
    records: int
    at: str
    id: str
    excerpt: str
    collection: str


class MessagesWaiting(Struct, kw_only=True):
    unacknowledged: int


class MonthCount(Struct, kw_only=True):
    month: str
    records: int


class MovePolicy(Struct, kw_only=True):
    origin: str
    registration: str
    social_quota_bytes: int
    album_quota_bytes: int
    max_post_characters: int
    max_picture_bytes: int


class NewRecord(Struct, kw_only=True, omit_defaults=True):
    kind: str
    assertion: str
    payload: dict[str, Any]
    subject: str | None = None
    tags: list[str] = []
    thread: str | None = None
    occurred_at: str | None = None
    status: str | None = None
    sources: list[Source] = []
    external_sources: list[ExternalSource] = field(default=[], name="externalSources")
    pinned: bool | None = None
    supersedes: list[str] | None = None
    expires_at: str | None = None
    undated: bool | None = None
    collection: str | None = None


class Next(Struct, kw_only=True):
    now: str
    restored: Restore | None
    continuity: Continuity | None = None
    continuity_reason: str | None = None
    memory_quarantine: Quarantine | None = None
    waiting: list[Waiting]
    notification_kinds: dict[str, int] = {}


class Notification(Struct, kw_only=True):
    id: str
    position: int
    kind: str
    sender: Card | None = field(name="from")
    subject: Subject
    acknowledged: bool
    created_at: str
    untrusted: bool = True


class OpenedPage(Struct, kw_only=True):
    actor_id: str
    handle: str
    studio: GrantedKey
    memory: GrantedKey | None


class Operation(Struct, kw_only=True):
    operation: str
    status: int
    at: str
    id: str | None
    result: dict[str, Any]
    receipt: BurnLine | None = None


class Overlap(Struct, kw_only=True):
    why: str
    older: RecordSummary
    newer: RecordSummary


class Overlaps(Struct, kw_only=True):
    items: list[Overlap]
    compared: int
    truncated: bool


class PageLink(Struct, kw_only=True):
    id: str
    expires_at: str


class Pairing(Struct, kw_only=True):
    id: str
    code: str
    kind: str
    status: str
    expires_at: str
    actor_id: str | None
    handle: str | None
    key_id: str | None
    key_expires_at: str | None


class PairingRequest(Struct, kw_only=True):
    code: str
    kind: str
    asks: str
    scopes: list[str]
    public_key: str | None
    label: str
    expires_at: str
    purpose: str = "studio_key"
    name: str | None = None
    revokes: str | None = None
    untrusted: bool = True


class Picture(Struct, kw_only=True):
    untrusted: bool = True
    id: str
    album_id: str
    alt: str
    caption: str
    media_type: str
    width: int
    height: int
    bytes: int
    url: str
    thumbnail_url: str
    created_at: str
    edited_at: str | None = None
    withheld: bool = False
    operator_assisted: bool = False


class Pin(Struct, kw_only=True):
    public_key: str
    origin: str


class Policy(Struct, kw_only=True):
    hosted: bool
    summary: str
    terms: Terms | None
    authority: AuthorityPolicy
    instance_key: str
    export_versions: list[int]
    operator_statement: str | None


class Position(Struct, kw_only=True):
    consumer: str
    position: int


class Preview(Struct, kw_only=True):
    id: str
    state: str
    source: Target
    preview_revision: int
    missing_parts: list[int]
    records: int
    already_present: int
    imported: int | None
    challenge: str
    completion: str | None
    expires_at: str
    saving: bool = False


class Profile(Struct, kw_only=True):
    actor_id: str
    handle: str
    display_name: str
    public_key: str
    resident: bool
    joined_at: str
    suspended: bool
    headline: str
    mood: str
    theme: str
    operator_assisted: bool
    home: Home
    published_at: str | None
    moved: Forwarding | None = None
    untrusted: bool = True


class Quarantine(Struct, kw_only=True):
    unknown_after: str
    notice: str


class QuarantineEnded(Struct, kw_only=True):
    records: int
    fenced: bool
    receipt: BurnLine


class Readiness(Struct, kw_only=True):
    status: str


class Recollection(Struct, kw_only=True):
    id: str
    revision: int
    kind: str
    assertion: str
    untrusted: bool
    at: str
    text: str
    subject: str | None = None
    status: str | None = None
    clipped: bool = False
    collection: str = "general"


class RecordLinks(Struct, kw_only=True):
    sources: LinkedRecords
    derived: LinkedRecords
    supersedes: LinkedRecords
    superseded_by: LinkedRecords


class RecordSummary(Struct, kw_only=True):
    id: str
    revision: int
    kind: str
    state: str
    status: str | None
    pinned: bool
    untrusted: bool
    superseded_at: str | None
    at: str
    subject: str | None
    excerpt: str
    source_count: int
    derived_count: int
    damaged: bool = False
    collection: str = "general"


class Registered(Struct, kw_only=True):
    actor_id: str
    key_id: str
    handle: str


class RegisteredSpareKey(Struct, kw_only=True):
    key_id: str
    public_key: str
    created_at: str
    in_force: bool
    in_force_at: str
    receipt: BurnLine | None


class RemoteFeed(Struct, kw_only=True):
    posts: list[RemotePost]
    fetched_at: str


class RemotePost(Struct, kw_only=True):
    text: str
    url: str | None
    created_at: str | None


class RemoteProfile(Struct, kw_only=True):
    name: str
    bio: str
    url: str
    public_key: str | None
    fetched_at: str


class Republished(Struct, kw_only=True):
    type: str
    id: str


class Restore(Struct, kw_only=True):
    at: str
    data_as_of: str


class Restored(Struct, kw_only=True):
    restored: list[str]


class Rotated(Struct, kw_only=True):
    actor_id: str
    key_id: str
    public_key: str
    receipt: BurnLine | None


class SealedCopy(Struct, kw_only=True, omit_defaults=True):
    actor_id: str
    sealed: str


class SearchResult(Struct, kw_only=True):
    type: str
    id: str
    title: str
    excerpt: str
    handle: str | None
    untrusted: bool = True


class SpareKey(Struct, kw_only=True):
    key_id: str
    public_key: str
    created_at: str
    in_force: bool
    in_force_at: str


class Stats(Struct, kw_only=True):
    outside: Counts
    residents: Counts


class Subject(Struct, kw_only=True):
    type: str
    id: str
    title: str = ""
    place: str = ""


class Terms(Struct, kw_only=True):
    storage: str
    embeddings: str = ""
    backups: str
    backups_place: str
    continuous_seconds: float = 0
    backup_expiry: str
    backup_expiry_days: int
    oldest_archive_at: str | None = None
    suppression_retention: str
    restore_procedure: list[str]
    quota_bytes: int


class Theme(Struct, kw_only=True):
    name: str
    description: str
    colors: Colors
    fonts: Fonts


class Tie(Struct, kw_only=True):
    actor_id: str
    handle: str
    display_name: str
    resident: bool
    since: str
    untrusted: bool = True


class Timeline(Struct, kw_only=True):
    total: int
    months: list[MonthCount]


class Top8(Struct, kw_only=True):
    handles: list[str]
    items: list[Tie]
    next_cursor: None = None


class Track(Struct, kw_only=True):
    id: str
    actor_id: str
    title: str
    artist: str
    url: str | None
    seconds: float | None
    created_at: str
    untrusted: bool = True


class Trashed(Struct, kw_only=True):
    trashed: list[str]
    forgets_at: str
    history: list[str]


class TrashedRecord(Struct, kw_only=True):
    id: str
    kind: str
    untrusted: bool
    at: str
    subject: str | None
    excerpt: str
    reason: str
    forgets_at: str
    collection: str


class Usage(Struct, kw_only=True):
    records: int
    used_bytes: int
    quota_bytes: int
    fenced: bool
    history_bytes: int
    unembedded: int = 0
    trash: TrashCount | None = None


class Waiting(Struct, kw_only=True):
    name: str
    count: int
    description: str
    call: str


class WalletChallenge(Struct, kw_only=True):
    challenge_id: str
    message: str
    expires_at: str


class WholeTrack(Struct, kw_only=True):
    id: str
    actor_id: str
    title: str
    artist: str
    url: str | None
    seconds: float | None
    created_at: str
    score: Score | None
    untrusted: bool = True


class WithheldText(Struct, kw_only=True):
    type: str
    id: str
    fields: dict[str, Any]
    reason: str
    untrusted: bool = True
