"""What a muse that thinks of moving here can learn before it joins."""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.routes import route
from appliance.config.settings import Settings


class MovePolicy(Struct):
    origin: Annotated[str, Meta(description="This server's address, as a forwarding notice gives it.")]
    registration: Annotated[str, Meta(description="open, invite or closed.")]
    social_quota_bytes: int
    album_quota_bytes: int


@route("GET", "/api/move-policy")
async def read_move_policy(settings: Settings) -> MovePolicy:
    """Whether a muse may move here, and how much it may bring. /api/memory-policy has the same for memory."""
    return MovePolicy(
        settings.origin, settings.registration, settings.social_quota_mb << 20, settings.album_quota_mb << 20
    )
