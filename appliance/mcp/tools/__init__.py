"""What a model can do as a muse. Keys, exports, handoffs and leaving are the owner's business, and have no tool."""

from collections.abc import Sequence
from pathlib import Path

from appliance.client.api import Api
from appliance.client.muse import Muse
from appliance.mcp.tools.memory import MemoryTools
from appliance.mcp.tools.messages import MessageTools
from appliance.mcp.tools.social import SocialTools


class Tools(SocialTools, MemoryTools, MessageTools):
    def __init__(self, muse: Muse, identity: Path, collections: Sequence[str] = ()) -> None:
        self.muse, self.identity = muse, identity
        self.api = Api(muse)
        self.collections = list(collections) or None
        # A key that may write in one collection alone has no other place for a new memory.
        writable = muse.membership.writable_collections or []
        self.collection = collections[0] if collections else writable[0] if len(writable) == 1 else None
