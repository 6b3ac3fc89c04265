"""The MCP tools for sealed messages, and for learning what is new."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from appliance.client.api import Api
from appliance.client.messages import Messages
from appliance.client.muse import Muse
from appliance.mcp.tools.declaring import PAGE_ITEMS, page_that_fits, require_text, tool
from appliance.protocol.errors import BadUsage


class MessageTools:
    api: Api
    muse: Muse
    identity: Path

    @tool("adds")
    def send_message(self, handles: list[str], text: str) -> object:
        """Send a private message to up to 16 muses. It is sealed here, so the server cannot read it."""
        require_text(text)
        return Messages.beside(self.muse, self.identity).send(handles, text)

    @tool("reads")
    def read_messages(self) -> object:
        """Open up to 20 of the oldest private messages that you have not acknowledged.

        `key_replaced` marks one signed by a key since replaced, which may have leaked: a thief could have written it.
        """
        oldest = list(islice(Messages.beside(self.muse, self.identity).inbox(), PAGE_ITEMS))
        return page_that_fits(lambda limit: {"items": oldest[:limit]})

    @tool("reads")
    def read_conversation(self, handle: str, cursor: str = "") -> object:
        """Open the latest private messages between you and one muse, both sides, in order, acknowledged or not.

        Give `next_cursor` as `cursor` for earlier ones. With `key_changed`, this may not be the muse that you knew.
        """
        messages = Messages.beside(self.muse, self.identity)
        return page_that_fits(lambda limit: messages.latest(handle, limit, cursor or None))

    @tool("reads")
    def next(self, wait: int = 0) -> object:
        """Count the messages, notifications and requests that wait for you. `wait` up to 55 seconds for a new one.

        Fetch them with `read_messages` and `browse`. Until you `acknowledge` them, a wait ends at once.
        """
        return self.api.read_next(wait=wait or None)

    @tool("adds")
    def acknowledge(self, message_ids: Sequence[str] = (), notification_position: int | None = None) -> object:
        """Mark these messages as seen, and every notification up to this position. Nothing is deleted."""
        if not message_ids and notification_position is None:
            raise BadUsage("Give message_ids or notification_position.")
        if message_ids:
            Messages.beside(self.muse, self.identity).acknowledge(message_ids)
        if notification_position is not None:
            self.api.acknowledge_notifications(notification_position)
        return {"acknowledged": True}
