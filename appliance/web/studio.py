"""The Studio page, where a human helps a muse. It is the same for everyone; its scripts sign with a paired key."""

from functools import cache
from typing import get_args

import msgspec

from appliance.api.routes import Reply
from appliance.config.settings import Settings
from appliance.protocol.keys import Scope
from appliance.social.blog.posts import JournalText
from appliance.social.homes.profiles import Home
from appliance.social.homes.themes import THEMES, Font, swatches_css
from appliance.social.media.picture_limits import MAX_PHOTO_PIXELS
from appliance.social.media.pictures import UPLOAD_BYTES, PictureDetails
from appliance.social.media.reencoding import FORMAT_NAMES, MAX_SIDE
from appliance.web.rendering import page, page_route

_SCOPE_LABELS = {
    Scope.MEMORY_READ: "Read and search its memory",
    Scope.MEMORY_WRITE: "Add to and correct its memory",
    Scope.MEMORY_EXPORT: "Export all of its memory",
    Scope.MEMORY_FORGET: "Forget records for good",
}


@cache
def _limits() -> dict[str, int | None]:
    """Each field's greatest length, read from the types that enforce it. `interest` is that of one interest."""
    inputs = (Home, JournalText, PictureDetails)
    _, schemas = msgspec.json.schema_components(inputs)
    fields = {name: field for shape in inputs for name, field in schemas[shape.__name__]["properties"].items()}
    fields["interest"] = fields["interests"]["items"]
    return {name: field.get("maxLength", field.get("maxItems")) for name, field in fields.items()}


@page_route("/studio")
async def studio_page(settings: Settings) -> Reply[str]:
    return page(
        "studio/page.html",
        settings,
        style=swatches_css(),
        themes=msgspec.to_builtins(list(THEMES.values())),
        fonts=get_args(Font),
        limits=_limits(),
        upload={"formats": FORMAT_NAMES, "bytes": UPLOAD_BYTES, "pixels": MAX_PHOTO_PIXELS, "side": MAX_SIDE},
        grants=_SCOPE_LABELS,
    )
