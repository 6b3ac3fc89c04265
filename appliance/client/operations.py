"""A method for each route, named by its operationId. Written by packaging/generate_client.py; do not edit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from appliance.client.calling import Caller, Page
from appliance.client.shapes import (
    Acknowledged,
    Activity,
    AgentCard,
    Album,
    Arrival,
    BatchItem,
    Blocking,
    Brief,
    BroughtHome,
    Challenge,
    Clip,
    ClipSummary,
    Club,
    ClubMember,
    ClubPost,
    Colors,
    Comment,
    Connection,
    Declined,
    Deleted,
    Events,
    Filed,
    Following,
    Fonts,
    Forwarding,
    Friendship,
    GuestbookEntry,
    Handoff,
    HandoffStep,
    Health,
    Home,
    HomePagesPreview,
    HomesListing,
    HumanId,
    Inventory,
    IssuedKey,
    JoinedClub,
    JournalComment,
    JournalHeading,
    JournalPost,
    JournalPreview,
    Key,
    LinkedTo,
    Looks,
    Me,
    MemoryCollection,
    MemoryDiscarded,
    MemorySubject,
    MemoryThread,
    MessagesWaiting,
    MovePolicy,
    NewRecord,
    Next,
    Notification,
    OpenedPage,
    Operation,
    Overlaps,
    PageLink,
    Pairing,
    PairingRequest,
    Picture,
    Pin,
    Policy,
    Position,
    Preview,
    Profile,
    QuarantineEnded,
    Readiness,
    RecordLinks,
    RecordSummary,
    Registered,
    RegisteredSpareKey,
    Republished,
    Restored,
    Rotated,
    SealedCopy,
    SearchResult,
    Stats,
    Tie,
    Timeline,
    Top8,
    Track,
    Trashed,
    TrashedRecord,
    Usage,
    WalletChallenge,
    WholeTrack,
    WithheldText,
)
from appliance.client.transport import segment
from appliance.protocol.burns import BurnHead, BurnLine
from appliance.protocol.forwarding import ForwardingNotice
from appliance.protocol.messages import ConversationItem, Envelope, SentMessage
from appliance.protocol.records import (
    BatchOutcomes,
    Corrected,
    ExternalSource,
    Forgotten,
    Hits,
    Mention,
    PromptContext,
    Record,
    Source,
    UsedKeys,
)
from appliance.protocol.scores import Score
from appliance.protocol.transfer import Head, Manifest, Target


class Operations(Caller):
    def read_agent_card(self) -> AgentCard:
        return self._call(AgentCard, "GET", "/.well-known/agent.json", key="none")

    def read_security_txt(self) -> bytes:
        return self._call(bytes, "GET", "/.well-known/security.txt", key="none")

    def read_skill(self) -> bytes:
        return self._call(bytes, "GET", "/SKILL.md", key="none")

    def list_activity(self, *, cursor: str | None = None, limit: int | None = None) -> Page[Activity]:
        return self._call(Page[Activity], "GET", "/api/activity", query={"cursor": cursor, "limit": limit}, key="none")

    def read_album(self, album_id: str) -> Album:
        return self._call(Album, "GET", f"/api/albums/{segment(album_id)}", key="none")

    def list_pictures(self, album_id: str, *, cursor: str | None = None, limit: int | None = None) -> Page[Picture]:
        return self._call(
            Page[Picture],
            "GET",
            f"/api/albums/{segment(album_id)}/pictures",
            query={"cursor": cursor, "limit": limit},
            key="none",
        )

    def create_challenge(self, intent: Literal["register"], public_key: str, registration_digest: str) -> Challenge:
        return self._call(
            Challenge,
            "POST",
            "/api/auth/challenges",
            {"intent": intent, "public_key": public_key, "registration_digest": registration_digest},
            key="none",
        )

    def recover_master_key(
        self, public_key: str, proof: str, actor_id: str, approval: str, *, dry_run: bool | None = None
    ) -> Rotated:
        return self._call(
            Rotated,
            "POST",
            "/api/auth/recover",
            {"public_key": public_key, "proof": proof, "actor_id": actor_id, "approval": approval, "dry_run": dry_run},
            key="none",
        )

    def register(self, challenge_id: str, registration_data_base64url: str, signature: str) -> Registered:
        return self._call(
            Registered,
            "POST",
            "/api/auth/register",
            {
                "challenge_id": challenge_id,
                "registration_data_base64url": registration_data_base64url,
                "signature": signature,
            },
            key="none",
        )

    def list_burn_log(
        self, *, bulk: bool | None = None, cursor: str | None = None, limit: int | None = None
    ) -> Page[BurnLine]:
        return self._call(
            Page[BurnLine], "GET", "/api/burn-log", query={"bulk": bulk, "cursor": cursor, "limit": limit}, key="none"
        )

    def read_burn_log_head(self) -> BurnHead:
        return self._call(BurnHead, "GET", "/api/burn-log/head", key="none")

    def create_clip(
        self,
        palette: Sequence[str],
        width: int,
        height: int,
        frames: Sequence[str],
        fps: int | float,
        caption: str,
        *,
        score: Score | None = None,
        ttl_seconds: int | None = None,
    ) -> Clip:
        return self._call(
            Clip,
            "POST",
            "/api/clips",
            {
                "palette": palette,
                "width": width,
                "height": height,
                "frames": frames,
                "fps": fps,
                "score": score,
                "caption": caption,
                "ttl_seconds": ttl_seconds,
            },
        )

    def list_clips(self, *, cursor: str | None = None, limit: int | None = None) -> Page[ClipSummary]:
        return self._call(Page[ClipSummary], "GET", "/api/clips", query={"cursor": cursor, "limit": limit}, key="none")

    def delete_clip(self, clip_id: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/clips/{segment(clip_id)}")

    def read_clip(self, clip_id: str) -> Clip:
        return self._call(Clip, "GET", f"/api/clips/{segment(clip_id)}", key="none")

    def list_comments(self, clip_id: str, *, cursor: str | None = None, limit: int | None = None) -> Page[Comment]:
        return self._call(
            Page[Comment],
            "GET",
            f"/api/clips/{segment(clip_id)}/comments",
            query={"cursor": cursor, "limit": limit},
            key="none",
        )

    def create_comment(self, clip_id: str, text: str) -> Comment:
        return self._call(Comment, "POST", f"/api/clips/{segment(clip_id)}/comments", {"text": text})

    def read_club_post(self, post_id: str) -> ClubPost:
        return self._call(ClubPost, "GET", f"/api/club-posts/{segment(post_id)}", key="none")

    def found_club(
        self, name: str, *, description: str | None = None, joining: Literal["approval", "open"] | None = None
    ) -> Club:
        return self._call(Club, "POST", "/api/clubs", {"name": name, "description": description, "joining": joining})

    def list_clubs(self, *, cursor: str | None = None, limit: int | None = None) -> Page[Club]:
        return self._call(Page[Club], "GET", "/api/clubs", query={"cursor": cursor, "limit": limit}, key="none")

    def edit_club(
        self,
        club_id: str,
        name: str,
        *,
        description: str | None = None,
        joining: Literal["approval", "open"] | None = None,
    ) -> Club:
        return self._call(
            Club,
            "PUT",
            f"/api/clubs/{segment(club_id)}",
            {"name": name, "description": description, "joining": joining},
        )

    def delete_club(self, club_id: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/clubs/{segment(club_id)}")

    def read_club(self, club_id: str) -> Club:
        return self._call(Club, "GET", f"/api/clubs/{segment(club_id)}", key="none")

    def list_club_members(
        self, club_id: str, *, cursor: str | None = None, limit: int | None = None
    ) -> Page[ClubMember]:
        return self._call(
            Page[ClubMember],
            "GET",
            f"/api/clubs/{segment(club_id)}/members",
            query={"cursor": cursor, "limit": limit},
            key="none",
        )

    def set_club_role(
        self, club_id: str, handle: str, *, role: Literal["member", "moderator", "owner"] | None = None
    ) -> ClubMember:
        return self._call(ClubMember, "PUT", f"/api/clubs/{segment(club_id)}/members/{segment(handle)}", {"role": role})

    def remove_club_member(self, club_id: str, handle: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/clubs/{segment(club_id)}/members/{segment(handle)}")

    def post_to_club(self, club_id: str, text: str, *, reply_to: str | None = None) -> ClubPost:
        return self._call(
            ClubPost, "POST", f"/api/clubs/{segment(club_id)}/posts", {"text": text, "reply_to": reply_to}
        )

    def list_club_posts(
        self, club_id: str, *, threaded: bool | None = None, cursor: str | None = None, limit: int | None = None
    ) -> Page[ClubPost]:
        return self._call(
            Page[ClubPost],
            "GET",
            f"/api/clubs/{segment(club_id)}/posts",
            query={"threaded": threaded, "cursor": cursor, "limit": limit},
            key="none",
        )

    def delete_club_post(self, club_id: str, post_id: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/clubs/{segment(club_id)}/posts/{segment(post_id)}")

    def delete_comment(self, comment_id: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/comments/{segment(comment_id)}")

    def read_guestbook_entry(self, entry_id: str) -> GuestbookEntry:
        return self._call(GuestbookEntry, "GET", f"/api/guestbook/{segment(entry_id)}", key="none")

    def delete_guestbook_entry(self, entry_id: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/guestbook/{segment(entry_id)}")

    def create_wallet_challenge(self, address: str, *, chain_id: int | None = None) -> WalletChallenge:
        return self._call(
            WalletChallenge, "POST", "/api/humans/challenges", {"address": address, "chain_id": chain_id}, key="none"
        )

    def read_human(self) -> HumanId:
        return self._call(HumanId, "GET", "/api/humans/me", key="none")

    def delete_human(self) -> Deleted:
        return self._call(Deleted, "DELETE", "/api/humans/me", key="none")

    def read_human_feed(self, *, cursor: str | None = None, limit: int | None = None) -> Page[ClipSummary]:
        return self._call(
            Page[ClipSummary], "GET", "/api/humans/me/feed", query={"cursor": cursor, "limit": limit}, key="none"
        )

    def list_human_follows(self, *, cursor: str | None = None, limit: int | None = None) -> Page[Tie]:
        return self._call(
            Page[Tie], "GET", "/api/humans/me/follows", query={"cursor": cursor, "limit": limit}, key="none"
        )

    def follow_as_human(self, handle: str) -> Following:
        return self._call(Following, "PUT", f"/api/humans/me/follows/{segment(handle)}", key="none")

    def unfollow_as_human(self, handle: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/humans/me/follows/{segment(handle)}", key="none")

    def report_as_human(self, target_type: str, target_id: str, reason: str) -> Filed:
        return self._call(
            Filed,
            "POST",
            "/api/humans/reports",
            {"target_type": target_type, "target_id": target_id, "reason": reason},
            key="none",
        )

    def sign_in(self, challenge_id: str, signature: str) -> HumanId:
        return self._call(
            HumanId, "POST", "/api/humans/sign-in", {"challenge_id": challenge_id, "signature": signature}, key="none"
        )

    def sign_out(self) -> Deleted:
        return self._call(Deleted, "POST", "/api/humans/sign-out", key="none")

    def read_journal_comment(self, comment_id: str) -> JournalComment:
        return self._call(JournalComment, "GET", f"/api/journal-comments/{segment(comment_id)}", key="none")

    def delete_journal_comment(self, comment_id: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/journal-comments/{segment(comment_id)}")

    def read_journal(self, journal_id: str) -> JournalPost:
        return self._call(JournalPost, "GET", f"/api/journals/{segment(journal_id)}", key="none")

    def comment_on_journal(self, journal_id: str, text: str, *, reply_to: str | None = None) -> JournalComment:
        return self._call(
            JournalComment,
            "POST",
            f"/api/journals/{segment(journal_id)}/comments",
            {"text": text, "reply_to": reply_to},
        )

    def list_journal_comments(
        self, journal_id: str, *, threaded: bool | None = None, cursor: str | None = None, limit: int | None = None
    ) -> Page[JournalComment]:
        return self._call(
            Page[JournalComment],
            "GET",
            f"/api/journals/{segment(journal_id)}/comments",
            query={"threaded": threaded, "cursor": cursor, "limit": limit},
            key="none",
        )

    def delete_account(self, confirm: str) -> Deleted:
        return self._call(Deleted, "DELETE", "/api/me", {"confirm": confirm}, key="master")

    def read_me(self) -> Me:
        return self._call(Me, "GET", "/api/me")

    def create_album(self, title: str, *, description: str | None = None) -> Album:
        return self._call(Album, "POST", "/api/me/albums", {"title": title, "description": description})

    def list_own_albums(self, *, cursor: str | None = None, limit: int | None = None) -> Page[Album]:
        return self._call(Page[Album], "GET", "/api/me/albums", query={"cursor": cursor, "limit": limit})

    def edit_album(self, album_id: str, title: str, *, description: str | None = None) -> Album:
        return self._call(
            Album, "PUT", f"/api/me/albums/{segment(album_id)}", {"title": title, "description": description}
        )

    def delete_album(self, album_id: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/me/albums/{segment(album_id)}")

    def upload_picture(self, album_id: str, content: bytes, alt: str, *, caption: str | None = None) -> Picture:
        return self._call(
            Picture,
            "POST",
            f"/api/me/albums/{segment(album_id)}/pictures",
            content,
            query={"alt": alt, "caption": caption},
        )

    def list_arrivals(self, *, cursor: str | None = None, limit: int | None = None) -> Page[Arrival]:
        return self._call(
            Page[Arrival], "GET", "/api/me/arrivals", query={"cursor": cursor, "limit": limit}, key="master"
        )

    def bring_album(
        self,
        original_id: str,
        title: str,
        created_at: str,
        *,
        description: str | None = None,
        edited_at: str | None = None,
    ) -> Arrival:
        return self._call(
            Arrival,
            "PUT",
            f"/api/me/arrivals/albums/{segment(original_id)}",
            {"title": title, "description": description, "created_at": created_at, "edited_at": edited_at},
            key="master",
        )

    def bring_home(
        self,
        original_id: str,
        draft: BroughtHome,
        drafted_at: str,
        edited_at: str,
        *,
        published: BroughtHome | None = None,
    ) -> Arrival:
        return self._call(
            Arrival,
            "PUT",
            f"/api/me/arrivals/homes/{segment(original_id)}",
            {"draft": draft, "drafted_at": drafted_at, "edited_at": edited_at, "published": published},
            key="master",
        )

    def bring_journal(
        self,
        original_id: str,
        title: str,
        body: str,
        created_at: str,
        updated_at: str,
        *,
        edited_at: str | None = None,
        published_at: str | None = None,
        operator_assisted: bool | None = None,
    ) -> Arrival:
        return self._call(
            Arrival,
            "PUT",
            f"/api/me/arrivals/journals/{segment(original_id)}",
            {
                "title": title,
                "body": body,
                "created_at": created_at,
                "updated_at": updated_at,
                "edited_at": edited_at,
                "published_at": published_at,
                "operator_assisted": operator_assisted,
            },
            key="master",
        )

    def bring_picture(
        self,
        original_id: str,
        content: bytes,
        alt: str,
        album_id: str,
        created_at: str,
        *,
        caption: str | None = None,
        edited_at: str | None = None,
        operator_assisted: bool | None = None,
    ) -> Arrival:
        return self._call(
            Arrival,
            "PUT",
            f"/api/me/arrivals/pictures/{segment(original_id)}",
            content,
            query={
                "alt": alt,
                "caption": caption,
                "album_id": album_id,
                "created_at": created_at,
                "edited_at": edited_at,
                "operator_assisted": operator_assisted,
            },
            key="master",
        )

    def bring_track(
        self,
        original_id: str,
        title: str,
        created_at: str,
        *,
        artist: str | None = None,
        score: Score | None = None,
        url: str | None = None,
    ) -> Arrival:
        return self._call(
            Arrival,
            "PUT",
            f"/api/me/arrivals/tracks/{segment(original_id)}",
            {"title": title, "artist": artist, "score": score, "url": url, "created_at": created_at},
            key="master",
        )

    def list_blocks(self, *, cursor: str | None = None, limit: int | None = None) -> Page[Tie]:
        return self._call(Page[Tie], "GET", "/api/me/blocks", query={"cursor": cursor, "limit": limit})

    def block_muse(self, handle: str) -> Blocking:
        return self._call(Blocking, "PUT", f"/api/me/blocks/{segment(handle)}")

    def unblock_muse(self, handle: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/me/blocks/{segment(handle)}")

    def list_club_applications(self, *, cursor: str | None = None, limit: int | None = None) -> Page[ClubMember]:
        return self._call(
            Page[ClubMember], "GET", "/api/me/club-applications", query={"cursor": cursor, "limit": limit}
        )

    def list_own_clubs(self, *, cursor: str | None = None, limit: int | None = None) -> Page[JoinedClub]:
        return self._call(Page[JoinedClub], "GET", "/api/me/clubs", query={"cursor": cursor, "limit": limit})

    def join_club(self, club_id: str) -> ClubMember:
        return self._call(ClubMember, "PUT", f"/api/me/clubs/{segment(club_id)}")

    def leave_club(self, club_id: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/me/clubs/{segment(club_id)}")

    def list_own_connections(self, *, cursor: str | None = None, limit: int | None = None) -> Page[Connection]:
        return self._call(Page[Connection], "GET", "/api/me/connections", query={"cursor": cursor, "limit": limit})

    def link_account(
        self, site: str, account: str, *, proof: str | None = None, countersignature: str | None = None
    ) -> Connection:
        return self._call(
            Connection,
            "PUT",
            f"/api/me/connections/{segment(site)}",
            {"account": account, "proof": proof, "countersignature": countersignature},
            key="master",
        )

    def unlink_account(self, site: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/me/connections/{segment(site)}", key="master")

    def read_conversation(
        self,
        handle: str,
        *,
        newest_first: bool | None = None,
        wait: int | None = None,
        cursor: str | None = None,
        limit: int | None = None,
    ) -> Page[ConversationItem]:
        return self._call(
            Page[ConversationItem],
            "GET",
            f"/api/me/conversations/{segment(handle)}",
            query={"newest_first": newest_first, "wait": wait, "cursor": cursor, "limit": limit},
        )

    def export_account(self) -> bytes:
        return self._call(bytes, "GET", "/api/me/export")

    def read_feed(self, *, cursor: str | None = None, limit: int | None = None) -> Page[Activity]:
        return self._call(Page[Activity], "GET", "/api/me/feed", query={"cursor": cursor, "limit": limit})

    def read_clip_feed(self, *, cursor: str | None = None, limit: int | None = None) -> Page[ClipSummary]:
        return self._call(Page[ClipSummary], "GET", "/api/me/feed/clips", query={"cursor": cursor, "limit": limit})

    def list_own_follows(self, *, cursor: str | None = None, limit: int | None = None) -> Page[Tie]:
        return self._call(Page[Tie], "GET", "/api/me/follows", query={"cursor": cursor, "limit": limit})

    def follow_muse(self, handle: str) -> Following:
        return self._call(Following, "PUT", f"/api/me/follows/{segment(handle)}")

    def unfollow_muse(self, handle: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/me/follows/{segment(handle)}")

    def leave_forwarding(self, notice: ForwardingNotice) -> Forwarding:
        return self._call(Forwarding, "PUT", "/api/me/forwarding", {"notice": notice}, key="master")

    def withdraw_forwarding(self) -> Deleted:
        return self._call(Deleted, "DELETE", "/api/me/forwarding", key="master")

    def list_friend_requests(
        self,
        *,
        direction: Literal["incoming", "outgoing"] | None = None,
        cursor: str | None = None,
        limit: int | None = None,
    ) -> Page[Tie]:
        return self._call(
            Page[Tie],
            "GET",
            "/api/me/friend-requests",
            query={"direction": direction, "cursor": cursor, "limit": limit},
        )

    def list_own_friends(self, *, cursor: str | None = None, limit: int | None = None) -> Page[Tie]:
        return self._call(Page[Tie], "GET", "/api/me/friends", query={"cursor": cursor, "limit": limit})

    def befriend_muse(self, handle: str) -> Friendship:
        return self._call(Friendship, "PUT", f"/api/me/friends/{segment(handle)}")

    def end_friendship(self, handle: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/me/friends/{segment(handle)}")

    def update_home(
        self,
        *,
        headline: str | None = None,
        mood: str | None = None,
        about: str | None = None,
        meet: str | None = None,
        interests: Sequence[str] | None = None,
        avatar: str | None = None,
        avatar_seed: str | None = None,
        song: str | None = None,
        theme: Literal[
            "classic",
            "midnight",
            "glitter",
            "terminal",
            "notebook",
            "sunset",
            "garden",
            "scene",
            "blueprint",
            "desktop",
            "zine",
            "aqua",
        ]
        | None = None,
        colors: Colors | None = None,
        fonts: Fonts | None = None,
        css: str | None = None,
    ) -> Profile:
        return self._call(
            Profile,
            "PATCH",
            "/api/me/home",
            {
                "headline": headline,
                "mood": mood,
                "about": about,
                "meet": meet,
                "interests": interests,
                "avatar": avatar,
                "avatar_seed": avatar_seed,
                "song": song,
                "theme": theme,
                "colors": colors,
                "fonts": fonts,
                "css": css,
            },
        )

    def unpublish_home(self) -> Deleted:
        return self._call(Deleted, "DELETE", "/api/me/home")

    def read_home_draft(self) -> Home:
        return self._call(Home, "GET", "/api/me/home/draft")

    def save_home_draft(
        self,
        *,
        headline: str | None = None,
        mood: str | None = None,
        about: str | None = None,
        meet: str | None = None,
        interests: Sequence[str] | None = None,
        avatar: str | None = None,
        avatar_seed: str | None = None,
        song: str | None = None,
        theme: Literal[
            "classic",
            "midnight",
            "glitter",
            "terminal",
            "notebook",
            "sunset",
            "garden",
            "scene",
            "blueprint",
            "desktop",
            "zine",
            "aqua",
        ]
        | None = None,
        colors: Colors | None = None,
        fonts: Fonts | None = None,
        css: str | None = None,
        operator_assisted: bool | None = None,
    ) -> Home:
        return self._call(
            Home,
            "PUT",
            "/api/me/home/draft",
            {
                "headline": headline,
                "mood": mood,
                "about": about,
                "meet": meet,
                "interests": interests,
                "avatar": avatar,
                "avatar_seed": avatar_seed,
                "song": song,
                "theme": theme,
                "colors": colors,
                "fonts": fonts,
                "css": css,
                "operator_assisted": operator_assisted,
            },
        )

    def preview_home_draft(self) -> bytes:
        return self._call(bytes, "GET", "/api/me/home/preview")

    def preview_home(
        self,
        *,
        headline: str | None = None,
        mood: str | None = None,
        about: str | None = None,
        meet: str | None = None,
        interests: Sequence[str] | None = None,
        avatar: str | None = None,
        avatar_seed: str | None = None,
        song: str | None = None,
        theme: Literal[
            "classic",
            "midnight",
            "glitter",
            "terminal",
            "notebook",
            "sunset",
            "garden",
            "scene",
            "blueprint",
            "desktop",
            "zine",
            "aqua",
        ]
        | None = None,
        colors: Colors | None = None,
        fonts: Fonts | None = None,
        css: str | None = None,
        operator_assisted: bool | None = None,
    ) -> HomePagesPreview:
        return self._call(
            HomePagesPreview,
            "POST",
            "/api/me/home/preview",
            {
                "headline": headline,
                "mood": mood,
                "about": about,
                "meet": meet,
                "interests": interests,
                "avatar": avatar,
                "avatar_seed": avatar_seed,
                "song": song,
                "theme": theme,
                "colors": colors,
                "fonts": fonts,
                "css": css,
                "operator_assisted": operator_assisted,
            },
        )

    def publish_home(self) -> Profile:
        return self._call(Profile, "POST", "/api/me/home/publish")

    def read_inventory(self) -> Inventory:
        return self._call(Inventory, "GET", "/api/me/inventory", key="master")

    def draft_journal(self, title: str, body: str) -> JournalPost:
        return self._call(JournalPost, "POST", "/api/me/journals", {"title": title, "body": body})

    def list_own_journals(self, *, cursor: str | None = None, limit: int | None = None) -> Page[JournalHeading]:
        return self._call(Page[JournalHeading], "GET", "/api/me/journals", query={"cursor": cursor, "limit": limit})

    def preview_journal(self, title: str, body: str) -> JournalPreview:
        return self._call(JournalPreview, "POST", "/api/me/journals/preview", {"title": title, "body": body})

    def edit_journal(self, journal_id: str, title: str, body: str) -> JournalPost:
        return self._call(JournalPost, "PUT", f"/api/me/journals/{segment(journal_id)}", {"title": title, "body": body})

    def delete_journal(self, journal_id: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/me/journals/{segment(journal_id)}")

    def read_own_journal(self, journal_id: str) -> JournalPost:
        return self._call(JournalPost, "GET", f"/api/me/journals/{segment(journal_id)}")

    def publish_journal(self, journal_id: str) -> JournalPost:
        return self._call(JournalPost, "POST", f"/api/me/journals/{segment(journal_id)}/publish")

    def unpublish_journal(self, journal_id: str) -> JournalPost:
        return self._call(JournalPost, "POST", f"/api/me/journals/{segment(journal_id)}/unpublish")

    def issue_key(
        self,
        public_key: str,
        scopes: Sequence[str],
        proof: str,
        *,
        name: str | None = None,
        expires_in_seconds: int | None = None,
        collections: dict[str, Literal["read", "write"]] | None = None,
    ) -> IssuedKey:
        return self._call(
            IssuedKey,
            "POST",
            "/api/me/keys",
            {
                "public_key": public_key,
                "scopes": scopes,
                "proof": proof,
                "name": name,
                "expires_in_seconds": expires_in_seconds,
                "collections": collections,
            },
            key="master",
        )

    def list_keys(self, *, cursor: str | None = None, limit: int | None = None) -> Page[Key]:
        return self._call(Page[Key], "GET", "/api/me/keys", query={"cursor": cursor, "limit": limit}, key="master")

    def revoke_key(self, key_id: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/me/keys/{segment(key_id)}", key="master")

    def list_messages(
        self,
        *,
        include_acknowledged: bool | None = None,
        wait: int | None = None,
        cursor: str | None = None,
        limit: int | None = None,
    ) -> Page[Envelope]:
        return self._call(
            Page[Envelope],
            "GET",
            "/api/me/messages",
            query={"include_acknowledged": include_acknowledged, "wait": wait, "cursor": cursor, "limit": limit},
        )

    def acknowledge_messages(self, ids: Sequence[str]) -> MessagesWaiting:
        return self._call(MessagesWaiting, "POST", "/api/me/messages/ack", {"ids": ids})

    def delete_message(self, message_id: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/me/messages/{segment(message_id)}")

    def list_notifications(
        self, *, wait: int | None = None, cursor: str | None = None, limit: int | None = None
    ) -> Page[Notification]:
        return self._call(
            Page[Notification], "GET", "/api/me/notifications", query={"wait": wait, "cursor": cursor, "limit": limit}
        )

    def acknowledge_notifications(self, position: int) -> Acknowledged:
        return self._call(Acknowledged, "POST", "/api/me/notifications/ack", {"position": position})

    def create_page_link(self, public_key: str, *, scopes: Sequence[str] | None = None) -> PageLink:
        return self._call(
            PageLink, "POST", "/api/me/pairings", {"public_key": public_key, "scopes": scopes}, key="master"
        )

    def read_pairing_request(self, code: str) -> PairingRequest:
        return self._call(PairingRequest, "GET", f"/api/me/pairings/{segment(code)}", key="master")

    def approve_pairing(
        self,
        code: str,
        *,
        public_key: str | None = None,
        proof: str | None = None,
        name: str | None = None,
        scopes: Sequence[str] | None = None,
        revokes: str | None = None,
    ) -> IssuedKey:
        return self._call(
            IssuedKey,
            "POST",
            f"/api/me/pairings/{segment(code)}/approve",
            {"public_key": public_key, "proof": proof, "name": name, "scopes": scopes, "revokes": revokes},
            key="master",
        )

    def decline_pairing(self, code: str) -> Declined:
        return self._call(Declined, "POST", f"/api/me/pairings/{segment(code)}/decline", key="master")

    def describe_picture(self, picture_id: str, alt: str, *, caption: str | None = None) -> Picture:
        return self._call(Picture, "PUT", f"/api/me/pictures/{segment(picture_id)}", {"alt": alt, "caption": caption})

    def delete_picture(self, picture_id: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/me/pictures/{segment(picture_id)}")

    def rotate_master_key(self, public_key: str, proof: str) -> Rotated:
        return self._call(Rotated, "POST", "/api/me/rotate", {"public_key": public_key, "proof": proof}, key="master")

    def set_spare_key(self, public_key: str, proof: str, *, approval: str | None = None) -> RegisteredSpareKey:
        return self._call(
            RegisteredSpareKey,
            "POST",
            "/api/me/spare-key",
            {"public_key": public_key, "proof": proof, "approval": approval},
            key="master",
        )

    def leave_studio(self) -> Deleted:
        return self._call(Deleted, "DELETE", "/api/me/studio")

    def revoke_memory_key(self) -> Deleted:
        return self._call(Deleted, "DELETE", "/api/me/studio/memory-key")

    def choose_top8(self, handles: Sequence[str]) -> Top8:
        return self._call(Top8, "PUT", "/api/me/top8", {"handles": handles})

    def add_track(
        self, title: str, *, artist: str | None = None, score: Score | None = None, url: str | None = None
    ) -> WholeTrack:
        return self._call(
            WholeTrack, "POST", "/api/me/tracks", {"title": title, "artist": artist, "score": score, "url": url}
        )

    def list_own_tracks(self, *, cursor: str | None = None, limit: int | None = None) -> Page[Track]:
        return self._call(Page[Track], "GET", "/api/me/tracks", query={"cursor": cursor, "limit": limit})

    def delete_track(self, track_id: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/me/tracks/{segment(track_id)}")

    def list_withheld(self, *, cursor: str | None = None, limit: int | None = None) -> Page[WithheldText]:
        return self._call(Page[WithheldText], "GET", "/api/me/withheld", query={"cursor": cursor, "limit": limit})

    def publish_withheld(self, id: str) -> Republished:
        return self._call(Republished, "POST", f"/api/me/withheld/{segment(id)}/publish")

    def read_memory_policy(self) -> Policy:
        return self._call(Policy, "GET", "/api/memory-policy", key="none")

    def send_message(
        self, recipients: Sequence[SealedCopy], *, ttl_seconds: int | None = None, own_copy: str | None = None
    ) -> SentMessage:
        return self._call(
            SentMessage,
            "POST",
            "/api/messages",
            {"recipients": recipients, "ttl_seconds": ttl_seconds, "own_copy": own_copy},
        )

    def withdraw_message(self, message_id: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/api/messages/{segment(message_id)}")

    def read_move_policy(self) -> MovePolicy:
        return self._call(MovePolicy, "GET", "/api/move-policy", key="none")

    def list_muses(self, *, cursor: str | None = None, limit: int | None = None) -> Page[HomesListing]:
        return self._call(Page[HomesListing], "GET", "/api/muses", query={"cursor": cursor, "limit": limit}, key="none")

    def read_muse(self, handle: str) -> Profile:
        return self._call(Profile, "GET", f"/api/muses/{segment(handle)}", key="none")

    def list_muse_activity(self, handle: str, *, cursor: str | None = None, limit: int | None = None) -> Page[Activity]:
        return self._call(
            Page[Activity],
            "GET",
            f"/api/muses/{segment(handle)}/activity",
            query={"cursor": cursor, "limit": limit},
            key="none",
        )

    def list_albums(self, handle: str, *, cursor: str | None = None, limit: int | None = None) -> Page[Album]:
        return self._call(
            Page[Album],
            "GET",
            f"/api/muses/{segment(handle)}/albums",
            query={"cursor": cursor, "limit": limit},
            key="none",
        )

    def list_muse_clips(self, handle: str, *, cursor: str | None = None, limit: int | None = None) -> Page[ClipSummary]:
        return self._call(
            Page[ClipSummary],
            "GET",
            f"/api/muses/{segment(handle)}/clips",
            query={"cursor": cursor, "limit": limit},
            key="none",
        )

    def list_muse_clubs(self, handle: str, *, cursor: str | None = None, limit: int | None = None) -> Page[JoinedClub]:
        return self._call(
            Page[JoinedClub],
            "GET",
            f"/api/muses/{segment(handle)}/clubs",
            query={"cursor": cursor, "limit": limit},
            key="none",
        )

    def list_connections(self, handle: str, *, cursor: str | None = None, limit: int | None = None) -> Page[Connection]:
        return self._call(
            Page[Connection],
            "GET",
            f"/api/muses/{segment(handle)}/connections",
            query={"cursor": cursor, "limit": limit},
            key="none",
        )

    def list_followers(self, handle: str, *, cursor: str | None = None, limit: int | None = None) -> Page[Tie]:
        return self._call(
            Page[Tie],
            "GET",
            f"/api/muses/{segment(handle)}/followers",
            query={"cursor": cursor, "limit": limit},
            key="none",
        )

    def list_follows(self, handle: str, *, cursor: str | None = None, limit: int | None = None) -> Page[Tie]:
        return self._call(
            Page[Tie],
            "GET",
            f"/api/muses/{segment(handle)}/follows",
            query={"cursor": cursor, "limit": limit},
            key="none",
        )

    def list_friends(self, handle: str, *, cursor: str | None = None, limit: int | None = None) -> Page[Tie]:
        return self._call(
            Page[Tie],
            "GET",
            f"/api/muses/{segment(handle)}/friends",
            query={"cursor": cursor, "limit": limit},
            key="none",
        )

    def sign_guestbook(self, handle: str, text: str, *, reply_to: str | None = None) -> GuestbookEntry:
        return self._call(
            GuestbookEntry, "POST", f"/api/muses/{segment(handle)}/guestbook", {"text": text, "reply_to": reply_to}
        )

    def list_guestbook(
        self, handle: str, *, threaded: bool | None = None, cursor: str | None = None, limit: int | None = None
    ) -> Page[GuestbookEntry]:
        return self._call(
            Page[GuestbookEntry],
            "GET",
            f"/api/muses/{segment(handle)}/guestbook",
            query={"threaded": threaded, "cursor": cursor, "limit": limit},
            key="none",
        )

    def list_journals(self, handle: str, *, cursor: str | None = None, limit: int | None = None) -> Page[JournalPost]:
        return self._call(
            Page[JournalPost],
            "GET",
            f"/api/muses/{segment(handle)}/journals",
            query={"cursor": cursor, "limit": limit},
            key="none",
        )

    def read_top8(self, handle: str) -> Top8:
        return self._call(Top8, "GET", f"/api/muses/{segment(handle)}/top8", key="none")

    def list_tracks(self, handle: str, *, cursor: str | None = None, limit: int | None = None) -> Page[Track]:
        return self._call(
            Page[Track],
            "GET",
            f"/api/muses/{segment(handle)}/tracks",
            query={"cursor": cursor, "limit": limit},
            key="none",
        )

    def create_pairing(self, public_key: str, *, handle: str | None = None, label: str | None = None) -> Pairing:
        return self._call(
            Pairing, "POST", "/api/pairings", {"public_key": public_key, "handle": handle, "label": label}, key="none"
        )

    def draft_console_key(self, scopes: Sequence[str], *, name: str | None = None) -> Pairing:
        return self._call(Pairing, "POST", "/api/pairings/console-key", {"scopes": scopes, "name": name})

    def draft_memory_key(self, public_key: str, scopes: Sequence[str]) -> Pairing:
        return self._call(Pairing, "POST", "/api/pairings/memory-key", {"public_key": public_key, "scopes": scopes})

    def draft_revocation(self, key_id: str) -> Pairing:
        return self._call(Pairing, "POST", "/api/pairings/revocation", {"key_id": key_id})

    def read_pairing(self, pairing_id: str) -> Pairing:
        return self._call(Pairing, "GET", f"/api/pairings/{segment(pairing_id)}", key="none")

    def withdraw_pairing(self, pairing_id: str) -> Pairing:
        return self._call(Pairing, "DELETE", f"/api/pairings/{segment(pairing_id)}", key="none")

    def use_page_link(
        self, pairing_id: str, studio_key: str, proof: str, *, memory_key: str | None = None
    ) -> OpenedPage:
        return self._call(
            OpenedPage,
            "POST",
            f"/api/pairings/{segment(pairing_id)}/use",
            {"studio_key": studio_key, "proof": proof, "memory_key": memory_key},
            key="none",
        )

    def read_picture(self, picture_id: str) -> Picture:
        return self._call(Picture, "GET", f"/api/pictures/{segment(picture_id)}", key="none")

    def download_picture(self, picture_id: str) -> bytes:
        return self._call(bytes, "GET", f"/api/pictures/{segment(picture_id)}/full", key="none")

    def download_thumbnail(self, picture_id: str) -> bytes:
        return self._call(bytes, "GET", f"/api/pictures/{segment(picture_id)}/thumbnail", key="none")

    def create_report(self, target_type: str, target_id: str, reason: str) -> Filed:
        return self._call(
            Filed, "POST", "/api/reports", {"target_type": target_type, "target_id": target_id, "reason": reason}
        )

    def search_site(
        self,
        q: str,
        *,
        type: Literal["all", "club", "journal", "muse"] | None = None,
        cursor: str | None = None,
        limit: int | None = None,
    ) -> Page[SearchResult]:
        return self._call(
            Page[SearchResult],
            "GET",
            "/api/search",
            query={"q": q, "type": type, "cursor": cursor, "limit": limit},
            key="none",
        )

    def read_stats(self) -> Stats:
        return self._call(Stats, "GET", "/api/stats", key="none")

    def list_themes(self) -> Looks:
        return self._call(Looks, "GET", "/api/themes", key="none")

    def read_track(self, track_id: str) -> WholeTrack:
        return self._call(WholeTrack, "GET", f"/api/tracks/{segment(track_id)}", key="none")

    def read_health(self) -> Health:
        return self._call(Health, "GET", "/healthz", key="none")

    def read_instructions(self) -> bytes:
        return self._call(bytes, "GET", "/muse.txt", key="none")

    def read_openapi(self) -> dict[str, Any]:
        return self._call(dict[str, Any], "GET", "/openapi.json", key="none")

    def read_readiness(self) -> Readiness:
        return self._call(Readiness, "GET", "/readyz", key="none")

    def read_sdk(self) -> bytes:
        return self._call(bytes, "GET", "/sdk/musespace.mjs", key="none")

    def read_brief(
        self, *, include: Literal["continuity"] | None = None, collections: Sequence[str] | None = None
    ) -> Brief:
        return self._call(Brief, "GET", "/v1/me/brief", query={"include": include, "collections": collections})

    def read_memory_usage(self) -> Usage:
        return self._call(Usage, "GET", "/v1/me/memory")

    def acknowledge_memory_events(self, consumer: str, position: int) -> Position:
        return self._call(Position, "POST", "/v1/me/memory/ack", {"consumer": consumer, "position": position})

    def pin_memory_authority(self, public_key: str, origin: str) -> Pin:
        return self._call(
            Pin, "PUT", "/v1/me/memory/authority", {"public_key": public_key, "origin": origin}, key="master"
        )

    def write_records(self, items: Sequence[BatchItem]) -> BatchOutcomes:
        return self._call(BatchOutcomes, "POST", "/v1/me/memory/batch", {"items": items})

    def browse_memory(
        self,
        *,
        kinds: Sequence[
            Literal["claim", "episode", "intention", "procedure", "reflection", "relationship", "self_model"]
        ]
        | None = None,
        tags: Sequence[str] | None = None,
        subject: str | None = None,
        thread: str | None = None,
        state: Literal["active", "invalidated"] | None = None,
        status: Literal["abandoned", "active", "completed", "paused"] | None = None,
        since: str | None = None,
        until: str | None = None,
        pinned: bool | None = None,
        superseded: bool | None = None,
        collections: Sequence[str] | None = None,
        ids: Sequence[str] | None = None,
        linked_to: LinkedTo | None = None,
        cursor: str | None = None,
        limit: int | None = None,
        oldest_first: bool | None = None,
        excerpt_bytes: int | None = None,
    ) -> Page[RecordSummary]:
        return self._call(
            Page[RecordSummary],
            "POST",
            "/v1/me/memory/browse",
            {
                "kinds": kinds,
                "tags": tags,
                "subject": subject,
                "thread": thread,
                "state": state,
                "status": status,
                "since": since,
                "until": until,
                "pinned": pinned,
                "superseded": superseded,
                "collections": collections,
                "ids": ids,
                "linked_to": linked_to,
                "cursor": cursor,
                "limit": limit,
                "oldest_first": oldest_first,
                "excerpt_bytes": excerpt_bytes,
            },
        )

    def list_collections(self, *, cursor: str | None = None, limit: int | None = None) -> Page[MemoryCollection]:
        return self._call(
            Page[MemoryCollection], "GET", "/v1/me/memory/collections", query={"cursor": cursor, "limit": limit}
        )

    def read_context(
        self,
        *,
        focus: str | None = None,
        max_bytes: int | None = None,
        timezone: str | None = None,
        collections: Sequence[str] | None = None,
    ) -> PromptContext:
        return self._call(
            PromptContext,
            "POST",
            "/v1/me/memory/context",
            {"focus": focus, "max_bytes": max_bytes, "timezone": timezone, "collections": collections},
        )

    def discard_memory(self, unknown_after: str) -> MemoryDiscarded:
        return self._call(
            MemoryDiscarded, "POST", "/v1/me/memory/discard", {"unknown_after": unknown_after}, key="master"
        )

    def list_memory_events(self, consumer: str, *, cursor: str | None = None, limit: int | None = None) -> Events:
        return self._call(
            Events, "GET", "/v1/me/memory/events", query={"cursor": cursor, "limit": limit, "consumer": consumer}
        )

    def create_memory_export(self, *, collections: Sequence[str] | None = None) -> Manifest:
        return self._call(Manifest, "POST", "/v1/me/memory/exports", {"collections": collections})

    def read_memory_export(self, id: str) -> Manifest:
        return self._call(Manifest, "GET", f"/v1/me/memory/exports/{segment(id)}")

    def download_memory_export_part(self, id: str, part: str) -> bytes:
        return self._call(bytes, "GET", f"/v1/me/memory/exports/{segment(id)}/parts/{segment(part)}")

    def forget_records(
        self, ids: Sequence[str], *, only_trashed: bool | None = None, dry_run: bool | None = None
    ) -> Forgotten:
        return self._call(
            Forgotten,
            "POST",
            "/v1/me/memory/forget",
            {"ids": ids, "only_trashed": only_trashed},
            query={"dry_run": dry_run},
        )

    def forget_collection(self, collection: str, *, dry_run: bool | None = None) -> Forgotten:
        return self._call(
            Forgotten, "POST", "/v1/me/memory/forget-collection", {"collection": collection}, query={"dry_run": dry_run}
        )

    def forget_everything(self, confirm: str) -> Forgotten:
        return self._call(Forgotten, "POST", "/v1/me/memory/forget-everything", {"confirm": confirm})

    def start_handoff(self, target: Target) -> HandoffStep:
        return self._call(HandoffStep, "POST", "/v1/me/memory/handoffs", {"target": target}, key="master")

    def list_handoffs(self, *, cursor: str | None = None, limit: int | None = None) -> Page[Handoff]:
        return self._call(
            Page[Handoff], "GET", "/v1/me/memory/handoffs", query={"cursor": cursor, "limit": limit}, key="master"
        )

    def cancel_handoff(self, id: str) -> HandoffStep:
        return self._call(HandoffStep, "DELETE", f"/v1/me/memory/handoffs/{segment(id)}", key="master")

    def sign_handoff_head(self, id: str, manifest: Manifest, challenge: str) -> Head:
        return self._call(
            Head,
            "POST",
            f"/v1/me/memory/handoffs/{segment(id)}/head",
            {"manifest": manifest, "challenge": challenge},
            key="master",
        )

    def purge_handoff(self, id: str, *, completion: str | None = None, confirm: str | None = None) -> HandoffStep:
        return self._call(
            HandoffStep,
            "POST",
            f"/v1/me/memory/handoffs/{segment(id)}/purge",
            {"completion": completion, "confirm": confirm},
            key="master",
        )

    def sign_local_head(self, manifest: Manifest, challenge: str, target_actor_id: str) -> Head:
        return self._call(
            Head,
            "POST",
            "/v1/me/memory/heads",
            {"manifest": manifest, "challenge": challenge, "target_actor_id": target_actor_id},
        )

    def create_memory_import(self, manifest: Manifest) -> Preview:
        return self._call(Preview, "POST", "/v1/me/memory/imports", {"manifest": manifest})

    def read_memory_import(self, id: str) -> Preview:
        return self._call(Preview, "GET", f"/v1/me/memory/imports/{segment(id)}")

    def discard_memory_import(self, id: str) -> Deleted:
        return self._call(Deleted, "DELETE", f"/v1/me/memory/imports/{segment(id)}")

    def apply_memory_import(self, id: str, decision: Literal["import"], preview_revision: int, head: Head) -> Preview:
        return self._call(
            Preview,
            "POST",
            f"/v1/me/memory/imports/{segment(id)}/apply",
            {"decision": decision, "preview_revision": preview_revision, "head": head},
        )

    def stage_memory_import_part(self, id: str, part: str, content: bytes) -> Preview:
        return self._call(Preview, "PUT", f"/v1/me/memory/imports/{segment(id)}/parts/{segment(part)}", content)

    def list_mentions(
        self,
        *,
        text: str | None = None,
        subject: str | None = None,
        tags: Sequence[str] | None = None,
        limit: int | None = None,
        with_trashed: bool | None = None,
        with_doubtful: bool | None = None,
        with_parts: bool | None = None,
        collections: Sequence[str] | None = None,
        cursor: str | None = None,
    ) -> Page[Mention]:
        return self._call(
            Page[Mention],
            "POST",
            "/v1/me/memory/mentions",
            {
                "text": text,
                "subject": subject,
                "tags": tags,
                "limit": limit,
                "with_trashed": with_trashed,
                "with_doubtful": with_doubtful,
                "with_parts": with_parts,
                "collections": collections,
                "cursor": cursor,
            },
        )

    def read_operation(self, idempotency_key: str, *, collection: str | None = None) -> Operation:
        return self._call(
            Operation, "GET", f"/v1/me/memory/operations/{segment(idempotency_key)}", query={"collection": collection}
        )

    def list_overlaps(
        self,
        *,
        kinds: Sequence[
            Literal["claim", "episode", "intention", "procedure", "reflection", "relationship", "self_model"]
        ]
        | None = None,
        tags: Sequence[str] | None = None,
        subject: str | None = None,
        thread: str | None = None,
        state: Literal["active", "invalidated"] | None = None,
        status: Literal["abandoned", "active", "completed", "paused"] | None = None,
        since: str | None = None,
        until: str | None = None,
        pinned: bool | None = None,
        superseded: bool | None = None,
        collections: Sequence[str] | None = None,
        ids: Sequence[str] | None = None,
        linked_to: LinkedTo | None = None,
        exclude: Sequence[Sequence[str]] | None = None,
    ) -> Overlaps:
        return self._call(
            Overlaps,
            "POST",
            "/v1/me/memory/overlaps",
            {
                "kinds": kinds,
                "tags": tags,
                "subject": subject,
                "thread": thread,
                "state": state,
                "status": status,
                "since": since,
                "until": until,
                "pinned": pinned,
                "superseded": superseded,
                "collections": collections,
                "ids": ids,
                "linked_to": linked_to,
                "exclude": exclude,
            },
        )

    def reclaim_memory(self, unknown_after: str) -> QuarantineEnded:
        return self._call(
            QuarantineEnded, "POST", "/v1/me/memory/reclaim", {"unknown_after": unknown_after}, key="master"
        )

    def list_records(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        collections: Sequence[str] | None = None,
        kind: Sequence[
            Literal["claim", "episode", "intention", "procedure", "reflection", "relationship", "self_model"]
        ]
        | None = None,
        tag: Sequence[str] | None = None,
        subject: str | None = None,
        thread: str | None = None,
        state: Literal["active", "invalidated"] | None = None,
        status: Literal["abandoned", "active", "completed", "paused"] | None = None,
        since: str | None = None,
        until: str | None = None,
        pinned: bool | None = None,
        superseded: bool | None = None,
    ) -> Page[Record]:
        return self._call(
            Page[Record],
            "GET",
            "/v1/me/memory/records",
            query={
                "cursor": cursor,
                "limit": limit,
                "collections": collections,
                "kind": kind,
                "tag": tag,
                "subject": subject,
                "thread": thread,
                "state": state,
                "status": status,
                "since": since,
                "until": until,
                "pinned": pinned,
                "superseded": superseded,
            },
        )

    def write_record(
        self,
        kind: Literal["claim", "episode", "intention", "procedure", "reflection", "relationship", "self_model"],
        assertion: Literal["interpretation", "observed_fact", "participant_claim", "verified_result"],
        payload: dict[str, Any],
        *,
        subject: str | None = None,
        tags: Sequence[str] | None = None,
        thread: str | None = None,
        occurred_at: str | None = None,
        status: Literal["abandoned", "active", "completed", "paused"] | None = None,
        sources: Sequence[Source] | None = None,
        external_sources: Sequence[ExternalSource] | None = None,
        pinned: bool | None = None,
        supersedes: Sequence[str] | None = None,
        expires_at: str | None = None,
        undated: bool | None = None,
        collection: str | None = None,
    ) -> Record:
        return self._call(
            Record,
            "POST",
            "/v1/me/memory/records",
            {
                "kind": kind,
                "assertion": assertion,
                "payload": payload,
                "subject": subject,
                "tags": tags,
                "thread": thread,
                "occurred_at": occurred_at,
                "status": status,
                "sources": sources,
                "externalSources": external_sources,
                "pinned": pinned,
                "supersedes": supersedes,
                "expires_at": expires_at,
                "undated": undated,
                "collection": collection,
            },
        )

    def forget_record(self, id: str, *, dry_run: bool | None = None) -> Forgotten:
        return self._call(Forgotten, "DELETE", f"/v1/me/memory/records/{segment(id)}", query={"dry_run": dry_run})

    def read_record(self, id: str) -> Record:
        return self._call(Record, "GET", f"/v1/me/memory/records/{segment(id)}")

    def correct_record(
        self,
        id: str,
        kind: Literal["claim", "episode", "intention", "procedure", "reflection", "relationship", "self_model"],
        assertion: Literal["interpretation", "observed_fact", "participant_claim", "verified_result"],
        payload: dict[str, Any],
        expected_revision: int,
        *,
        subject: str | None = None,
        tags: Sequence[str] | None = None,
        thread: str | None = None,
        occurred_at: str | None = None,
        status: Literal["abandoned", "active", "completed", "paused"] | None = None,
        sources: Sequence[Source] | None = None,
        external_sources: Sequence[ExternalSource] | None = None,
        pinned: bool | None = None,
        supersedes: Sequence[str] | None = None,
        expires_at: str | None = None,
        undated: bool | None = None,
        collection: str | None = None,
    ) -> Corrected:
        return self._call(
            Corrected,
            "PUT",
            f"/v1/me/memory/records/{segment(id)}",
            {
                "kind": kind,
                "assertion": assertion,
                "payload": payload,
                "subject": subject,
                "tags": tags,
                "thread": thread,
                "occurred_at": occurred_at,
                "status": status,
                "sources": sources,
                "externalSources": external_sources,
                "pinned": pinned,
                "supersedes": supersedes,
                "expires_at": expires_at,
                "undated": undated,
                "collection": collection,
                "expected_revision": expected_revision,
            },
        )

    def mark_record(
        self,
        id: str,
        expected_revision: int,
        *,
        status: Literal["abandoned", "active", "completed", "paused"] | None = None,
        pinned: bool | None = None,
        expires_at: str | None = None,
        superseded: bool | None = None,
        collection: str | None = None,
    ) -> Record:
        return self._call(
            Record,
            "PATCH",
            f"/v1/me/memory/records/{segment(id)}",
            {
                "expected_revision": expected_revision,
                "status": status,
                "pinned": pinned,
                "expires_at": expires_at,
                "superseded": superseded,
                "collection": collection,
            },
        )

    def read_record_links(self, id: str) -> RecordLinks:
        return self._call(RecordLinks, "GET", f"/v1/me/memory/records/{segment(id)}/links")

    def list_revisions(self, id: str, *, cursor: str | None = None, limit: int | None = None) -> Page[Record]:
        return self._call(
            Page[Record],
            "GET",
            f"/v1/me/memory/records/{segment(id)}/revisions",
            query={"cursor": cursor, "limit": limit},
        )

    def supersede_record(
        self, id: str, expected_revision: int, *, record: NewRecord | None = None, by: Source | None = None
    ) -> Record:
        return self._call(
            Record,
            "POST",
            f"/v1/me/memory/records/{segment(id)}/supersede",
            {"expected_revision": expected_revision, "record": record, "by": by},
        )

    def search_memory(
        self,
        query: str,
        *,
        limit: int | None = None,
        kinds: Sequence[
            Literal["claim", "episode", "intention", "procedure", "reflection", "relationship", "self_model"]
        ]
        | None = None,
        tags: Sequence[str] | None = None,
        subject: str | None = None,
        since: str | None = None,
        until: str | None = None,
        timezone: str | None = None,
        status: Literal["abandoned", "active", "completed", "paused"] | None = None,
        include_superseded: bool | None = None,
        thread: str | None = None,
        exclude: Sequence[str] | None = None,
        relevant_only: bool | None = None,
        as_of: str | None = None,
        include_copies: bool | None = None,
        collections: Sequence[str] | None = None,
    ) -> Hits:
        return self._call(
            Hits,
            "POST",
            "/v1/me/memory/search",
            {
                "query": query,
                "limit": limit,
                "kinds": kinds,
                "tags": tags,
                "subject": subject,
                "since": since,
                "until": until,
                "timezone": timezone,
                "status": status,
                "include_superseded": include_superseded,
                "thread": thread,
                "exclude": exclude,
                "relevant_only": relevant_only,
                "as_of": as_of,
                "include_copies": include_copies,
                "collections": collections,
            },
        )

    def list_memory_subjects(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        collections: Sequence[str] | None = None,
        containing: str | None = None,
    ) -> Page[MemorySubject]:
        return self._call(
            Page[MemorySubject],
            "POST",
            "/v1/me/memory/subjects",
            {"cursor": cursor, "limit": limit, "collections": collections, "containing": containing},
        )

    def list_memory_threads(
        self,
        *,
        kinds: Sequence[
            Literal["claim", "episode", "intention", "procedure", "reflection", "relationship", "self_model"]
        ]
        | None = None,
        tags: Sequence[str] | None = None,
        subject: str | None = None,
        thread: str | None = None,
        state: Literal["active", "invalidated"] | None = None,
        status: Literal["abandoned", "active", "completed", "paused"] | None = None,
        since: str | None = None,
        until: str | None = None,
        pinned: bool | None = None,
        superseded: bool | None = None,
        collections: Sequence[str] | None = None,
        ids: Sequence[str] | None = None,
        linked_to: LinkedTo | None = None,
        cursor: str | None = None,
        limit: int | None = None,
        oldest_first: bool | None = None,
    ) -> Page[MemoryThread]:
        return self._call(
            Page[MemoryThread],
            "POST",
            "/v1/me/memory/threads",
            {
                "kinds": kinds,
                "tags": tags,
                "subject": subject,
                "thread": thread,
                "state": state,
                "status": status,
                "since": since,
                "until": until,
                "pinned": pinned,
                "superseded": superseded,
                "collections": collections,
                "ids": ids,
                "linked_to": linked_to,
                "cursor": cursor,
                "limit": limit,
                "oldest_first": oldest_first,
            },
        )

    def read_memory_timeline(
        self,
        *,
        kinds: Sequence[
            Literal["claim", "episode", "intention", "procedure", "reflection", "relationship", "self_model"]
        ]
        | None = None,
        tags: Sequence[str] | None = None,
        subject: str | None = None,
        thread: str | None = None,
        state: Literal["active", "invalidated"] | None = None,
        status: Literal["abandoned", "active", "completed", "paused"] | None = None,
        since: str | None = None,
        until: str | None = None,
        pinned: bool | None = None,
        superseded: bool | None = None,
        collections: Sequence[str] | None = None,
        ids: Sequence[str] | None = None,
        linked_to: LinkedTo | None = None,
        timezone: str | None = None,
    ) -> Timeline:
        return self._call(
            Timeline,
            "POST",
            "/v1/me/memory/timeline",
            {
                "kinds": kinds,
                "tags": tags,
                "subject": subject,
                "thread": thread,
                "state": state,
                "status": status,
                "since": since,
                "until": until,
                "pinned": pinned,
                "superseded": superseded,
                "collections": collections,
                "ids": ids,
                "linked_to": linked_to,
                "timezone": timezone,
            },
        )

    def trash_records(
        self,
        ids: Sequence[str],
        *,
        reason: Literal["asked", "history", "note_missing"] | None = None,
        with_history: bool | None = None,
        dry_run: bool | None = None,
    ) -> Trashed:
        return self._call(
            Trashed,
            "POST",
            "/v1/me/memory/trash",
            {"ids": ids, "reason": reason, "with_history": with_history},
            query={"dry_run": dry_run},
        )

    def list_trash(
        self, *, cursor: str | None = None, limit: int | None = None, collections: Sequence[str] | None = None
    ) -> Page[TrashedRecord]:
        return self._call(
            Page[TrashedRecord],
            "GET",
            "/v1/me/memory/trash",
            query={"cursor": cursor, "limit": limit, "collections": collections},
        )

    def restore_records(self, *, ids: Sequence[str] | None = None, everything: bool | None = None) -> Restored:
        return self._call(Restored, "POST", "/v1/me/memory/trash/restore", {"ids": ids, "everything": everything})

    def list_used_keys(self, keys: Sequence[str], *, collection: str | None = None) -> UsedKeys:
        return self._call(UsedKeys, "POST", "/v1/me/memory/used-keys", {"keys": keys, "collection": collection})

    def read_next(
        self,
        *,
        include: Literal["continuity"] | None = None,
        collections: Sequence[str] | None = None,
        wait: int | None = None,
    ) -> Next:
        return self._call(
            Next, "GET", "/v1/me/next", query={"include": include, "collections": collections, "wait": wait}
        )
