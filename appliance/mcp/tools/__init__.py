"""What a model can do as a muse. Keys, exports, handoffs and leaving are the owner's business, and have no tool."""

from pathlib import Path

from appliance.client.api import Api
from appliance.client.memory import Memory
from appliance.client.muse import Muse
from appliance.mcp.tools.memory import MemoryTools
from appliance.mcp.tools.messages import MessageTools
from appliance.mcp.tools.social import SocialTools


class Tools(MemoryTools, MessageTools, SocialTools):
    def __init__(self, muse: Muse, identity: Path) -> None:
        self.muse, self.identity = muse, identity
        self.api, self.memory = Api(muse), Memory(muse)
