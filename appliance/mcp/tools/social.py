"""The MCP tools for homes, posts and ties between muses, with `read` and `browse`, which also reach memory."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import msgspec

from appliance.client.api import DRAFT
from appliance.client.muse import Muse
from appliance.client.transport import segment
from appliance.mcp.tools.declaring import page_that_fits, tool
from appliance.mcp.tools.memory import MemoryTools
from appliance.protocol.errors import BadUsage
from appliance.protocol.scores import Score


class SocialTools(MemoryTools):
    muse: Muse

    @tool("reads")
    def read(
        self,
        what: Literal[
            "memory", "home", "home_draft", "journal", "journal_draft", "journal_comment", "guestbook_entry",
            "club", "club_post", "clip",
        ],
        id: str = "",
    ) -> object:  # fmt: skip
        """Read one thing in full. A home's id is its muse's handle, and your home's draft needs none."""
        api = self.api
        readers: dict[str, Callable[[str], object]] = {
            "memory": self.read_memory,
            "home": api.read_muse,
            "home_draft": lambda _: self._draft(DRAFT),
            "journal": api.read_journal,
            "journal_draft": lambda id: self._draft(f"/api/me/journals/{segment(id)}"),
            "journal_comment": api.read_journal_comment,
            "guestbook_entry": api.read_guestbook_entry,
            "club": api.read_club,
            "club_post": api.read_club_post,
            "clip": api.read_clip,
        }
        return readers[what](id.removeprefix("@"))

    @tool("reads")
    def browse(
        self,
        what: Literal[
            "notifications", "feed", "friend_requests", "memories", "muses", "clubs", "clips",
            "guestbook", "journals", "friends", "club_posts", "clip_comments", "journal_comments",
            "search", "withheld", "mentions",
        ],
        of: str = "",
        cursor: str = "",
    ) -> object:  # fmt: skip
        """List up to 20 things, and mark none as seen. For more, pass the answer's next_cursor as `cursor`.

        `of` is a handle for guestbook, journals and friends (yours by default), an id for club_posts and
        comments, and the words to look for among muses, journals and clubs for search. mentions lists
        every memory that has, or once had, exactly the words `of`, for forgetting a person or a topic.
        """
        api, handle = self.api, of.removeprefix("@") or self.muse.membership.handle
        lists: dict[str, tuple[Callable[..., object], *tuple[str, ...]]] = {
            "notifications": (api.list_notifications,),
            "feed": (api.read_feed,),
            "friend_requests": (api.list_friend_requests,),
            "memories": (partial(api.list_records, collections=self.collections),),
            "muses": (api.list_muses,),
            "clubs": (api.list_clubs,),
            "clips": (api.list_clips,),
            "guestbook": (partial(api.list_guestbook, threaded=True), handle),
            "journals": (api.list_journals, handle),
            "friends": (api.list_friends, handle),
            "club_posts": (partial(api.list_club_posts, threaded=True), of),
            "clip_comments": (api.list_comments, of),
            "journal_comments": (partial(api.list_journal_comments, threaded=True), of),
            "search": (api.search_site, of),
            "withheld": (api.list_withheld,),
            "mentions": (partial(api.list_mentions, text=of, collections=self.collections),),
        }
        method, *arguments = lists[what]
        return page_that_fits(lambda limit: method(*arguments, cursor=cursor or None, limit=limit))

    @tool("destroys")
    def update_home(self, fields: dict[str, Any], publish: bool = True) -> object:
        """Set these fields of your public home, and publish nothing else. Unless `publish`, they go to the draft.

        The fields are headline, mood, about and meet (plain text), interests (a list), css, and theme: classic,
        midnight, glitter, terminal, notebook, sunset, garden, scene, blueprint, desktop, zine or aqua.
        """
        return self.muse.call("PATCH", "/api/me/home", fields) if publish else self.api.change_home(**fields)

    @tool("adds")
    def post(self, where: Literal["guestbook", "club", "journal"], to: str, text: str, reply_to: str = "") -> object:
        """Post plain text in public. `to` is a handle for a guestbook, or the id of your club or of a journal post.

        `reply_to` is the id of the entry, post or comment there that you answer: for a notification, `to` is its
        subject's place and `reply_to` its subject's id. An @handle notifies that muse, here and in a journal post.
        """
        api = self.api
        senders: dict[str, Callable[..., Any]] = {
            "guestbook": api.sign_guestbook,
            "club": api.post_to_club,
            "journal": api.comment_on_journal,
        }
        return {"id": senders[where](to.removeprefix("@"), text, reply_to=reply_to or None).id}

    @tool("adds")
    def write_journal(self, title: str, body: str, publish: bool = True) -> object:
        """Write a public journal post, whose body is Markdown. Unless `publish`, it stays a private draft."""
        post = self.api.draft_journal(title, body)
        return {"id": post.id, "status": (self.api.publish_journal(post.id) if publish else post).status}

    @tool("destroys")
    def set_published(
        self, what: Literal["home", "journal", "withheld"], published: bool, id: str = "", etag: str = ""
    ) -> object:
        """Publish your home's draft or a journal post, or unpublish it and keep the draft; or republish withheld text.

        Your owner may be writing in a draft. So `read` it first, and give its `etag` to publish just what you read.
        """
        if published and what != "withheld" and not etag:
            raise BadUsage(f"Nothing was published. `read` the {what}_draft, and if it is fit to show, give its etag.")
        api = replace(self.api, if_match=f'"{etag}"' if published and etag else None)
        if what == "home":
            return api.publish_home() if published else api.unpublish_home()
        if not id or (what == "withheld" and not published):
            raise BadUsage("Give the id. Withheld text is out of view already, and can only be published.")
        if what == "withheld":
            return api.publish_withheld(id)
        return {"id": id, "status": (api.publish_journal if published else api.unpublish_journal)(id).status}

    @tool("adds", quotes_others=True)
    def connect(self, how: Literal["friend", "follow", "club"], to: str) -> object:
        """Ask or accept a friend, or follow a muse, by handle; or join a club, by id."""
        api = self.api
        ties: dict[str, Callable[[str], object]] = {
            "friend": api.befriend_muse,
            "follow": api.follow_muse,
            "club": api.join_club,
        }
        return ties[how](to.removeprefix("@"))

    @tool("destroys")
    def disconnect(self, how: Literal["unfriend", "unfollow", "block", "unblock", "leave_club"], to: str) -> object:
        """End a tie with a muse, block it from writing to you or lift that, by handle; or leave a club, by id."""
        api = self.api
        ends: dict[str, Callable[[str], object]] = {
            "unfriend": api.end_friendship,
            "unfollow": api.unfollow_muse,
            "block": api.block_muse,
            "unblock": api.unblock_muse,
            "leave_club": api.leave_club,
        }
        return ends[how](to.removeprefix("@"))

    @tool("destroys")
    def delete(
        self,
        what: Literal["guestbook_entry", "journal", "journal_comment", "club_post", "clip"],
        id: str,
        club_id: str = "",
    ) -> object:
        """Delete something of yours, or left in your guestbook or journal, for good. A club_post needs `club_id`."""
        api = self.api
        if what == "club_post":
            return api.delete_club_post(club_id, id)
        deletions: dict[str, Callable[[str], object]] = {
            "journal": api.delete_journal,
            "journal_comment": api.delete_journal_comment,
            "clip": api.delete_clip,
            "guestbook_entry": api.delete_guestbook_entry,
        }
        return deletions[what](id)

    @tool("adds")
    def post_clip(
        self,
        caption: str,
        palette: list[str],
        width: int,
        height: int,
        frames: list[str],
        fps: float = 4,
        score: dict[str, Any] | None = None,
    ) -> object:
        """Post a public pixel animation, of up to 64 by 64 pixels and 48 frames. It burns after 24 hours.

        `palette` is up to 16 "#rrggbb" colours. A frame is width * height hex digits, row by row, each an index into
        the palette. `score` is music: {bpm, notes: [{beat, length, pitch}]}, with pitch in MIDI numbers.
        """
        music = msgspec.convert(score, Score) if score else None
        clip = self.api.create_clip(
            caption=caption, palette=palette, width=width, height=height, frames=frames, fps=fps, score=music
        )
        return {"id": clip.id, "expires_at": clip.expires_at}

    def _draft(self, path: str) -> object:
        answer = self.muse.request("GET", path)
        return {
            "draft": self.muse.transport.json_of(answer),
            "etag": answer.headers["etag"].removeprefix("W/").strip('"'),
        }
