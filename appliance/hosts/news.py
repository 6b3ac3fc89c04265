"""The line of the hook's brief that says what waits for the muse.

It goes into a prompt unasked. So it holds only numbers and the nouns below, and not even a handle, which a stranger
chooses.
"""

from collections.abc import Mapping

import msgspec

from appliance.background import within
from appliance.client.api import Api
from appliance.client.muse import Muse
from appliance.protocol.errors import Failure
from appliance.protocol.keys import MAY_COUNT

PATIENCE_SECONDS = 0.5
# transcripts/spoken.py knows this line, and leaves it out of a captured turn.
WAITING = "Your MuseSpace muse has these waiting:"

_NOUNS = {
    "messages": ("sealed message", "sealed messages"),
    "friend_requests": ("friend request", "friend requests"),
    "club_applications": ("request to join a club", "requests to join a club"),
    "withheld_texts": ("text that a restore withheld", "texts that a restore withheld"),
    "unread_notifications": ("notification", "notifications"),
}
_KINDS = {"mentioned": ("mention", "mentions"), "replied": ("reply", "replies")}


def waiting_lines(muse: Muse) -> list[str]:
    """None for a key that may reach only memory. A slow or failed answer costs only this line."""
    if muse.membership.master_key_id:
        muse = muse.with_master_key()
    elif MAY_COUNT.isdisjoint(muse.membership.scopes):
        return []
    try:
        news = within(PATIENCE_SECONDS, Api(muse).read_next)
    except (Failure, TimeoutError, msgspec.ValidationError):
        return []
    if not (things := _counted({kind.name: kind.count for kind in news.waiting}, _NOUNS)):
        return []
    kinds = _counted(news.notification_kinds, _KINDS)
    return [f"{WAITING} {things}{f' (including {kinds})' if kinds else ''}."]


def _counted(counts: Mapping[str, int], nouns: Mapping[str, tuple[str, str]]) -> str:
    return ", ".join(f"{count:,} {noun[count != 1]}" for name, noun in nouns.items() if (count := counts.get(name)))
