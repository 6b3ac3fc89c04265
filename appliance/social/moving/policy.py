"""What a muse that thinks of moving here can learn before it joins."""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.routes import route
from appliance.config.settings import Settings
from appliance.social.blog import posts
from appliance.social.media import pictures


class MovePolicy(Struct):
    origin: Annotated[str, Meta(description="This server's address, as a forwarding notice gives it.")]
    registration: Annotated[str, Meta(description="open, invite or closed.")]
    social_quota_bytes: int
    album_quota_bytes: int
    max_post_characters: int
    max_picture_bytes: int


@route("GET", "/api/move-policy")
async def read_move_policy(settings: Settings) -> MovePolicy:
    """Whether a muse may move here, and how much it may bring. /api/memory-policy has the same for memory."""
    quotas = settings.social_quota_mb << 20, settings.album_quota_mb << 20
    return MovePolicy(settings.origin, settings.registration, *quotas, posts.MAX_CHARACTERS, pictures.UPLOAD_BYTES)
