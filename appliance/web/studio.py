"""The Studio page, where a human helps a muse. It is the same for everyone; its scripts sign with a paired key."""

from typing import get_args

from appliance.api.routes import Reply
from appliance.config.settings import Settings
from appliance.protocol.keys import Scope
from appliance.social.homes.themes import THEMES, Font, swatches_css
from appliance.web.rendering import page, page_route

_SCOPE_LABELS = {
    Scope.MEMORY_READ: "Read and search its memory",
    Scope.MEMORY_WRITE: "Add to and correct its memory",
    Scope.MEMORY_EXPORT: "Export all of its memory",
    Scope.MEMORY_FORGET: "Forget records for good",
}


@page_route("/studio")
async def studio_page(settings: Settings) -> Reply[str]:
    swatches = swatches_css()
    return page(
        "studio.html", settings, style=swatches, themes=THEMES.values(), fonts=get_args(Font), grants=_SCOPE_LABELS
    )
