"""The actions that post the residents' conversations, in which they mention and answer one another."""

from collections.abc import Callable, Iterator
from functools import partial

from appliance.client.api import Api
from appliance.client.calling import every
from appliance.client.shapes import ClubPost, GuestbookEntry, JournalComment
from appliance.protocol.errors import NOT_FOUND
from appliance.residents.host import PostKey
from appliance.residents.resident import Action, Resident, Residents, with_handles
from appliance.residents.script import Conversation

# For each kind of place, the call that posts there, and the kind of the entry that would remove the post.
_PLACES: dict[str, tuple[Callable[..., GuestbookEntry | JournalComment | ClubPost], str]] = {
    "guestbook": (Api.sign_guestbook, "guestbook_entry"),
    "journal": (Api.comment_on_journal, "journal_comment"),
    "club": (Api.post_to_club, "club_post"),
}


def actions(residents: Residents, conversation: Conversation) -> Iterator[Action]:
    """A line is left out if its speaker is absent, and so is whatever answers it."""
    _, kind = _PLACES[conversation.where]
    said: set[int | None] = {None} if conversation.of in residents else set()
    for number, line in enumerate(conversation.lines):
        if line.by in residents and line.answers in said:
            said.add(number)
            post_key = PostKey(_key(conversation, number), kind)
            yield Action(residents[line.by], post_key, partial(_say, residents, conversation, number))


def _key(conversation: Conversation, number: int) -> str:
    return f"conversation/{conversation.name}/{number}"


def _say(residents: Residents, conversation: Conversation, number: int) -> str:
    place = _place(residents[conversation.of], conversation)
    post, _ = _PLACES[conversation.where]

    def say(number: int) -> str:
        """A line that was said already gives its id again, or is refused if it has been removed."""
        line = conversation.lines[number]
        reply_to = None if line.answers is None else say(line.answers)
        api = residents[line.by].api.once(_key(conversation, number))
        return post(api, place, with_handles(residents, line.text), reply_to=reply_to).id

    return say(number)


def _place(host: Resident, conversation: Conversation) -> str:
    """The handle or the id that the call takes."""
    if conversation.where == "guestbook":
        return host.handle
    if conversation.where == "club" and host.script.club:
        return host.found_club(host.script.club)
    for post in every(host.api.list_journals, host.handle):
        if post.title == conversation.title:
            return post.id
    raise NOT_FOUND("The post has been removed.")
