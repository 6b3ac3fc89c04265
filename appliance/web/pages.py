"""The pages."""

from appliance.api.paging import Paging
from appliance.api.routes import Reply
from appliance.identity import actors
from appliance.memory.policy import policy_of
from appliance.social import homes
from appliance.storage.database import Database
from appliance.storage.datadir import DataDir
from appliance.storage.settings import Settings
from appliance.web.invitation import invitation
from appliance.web.rendering import page, page_route


@page_route("/")
async def front_page(db: Database, settings: Settings) -> Reply[str]:
    muses = homes.newest_muses(db.reader, Paging()).items
    return page("front.html", settings, muses=muses, invitation=invitation(settings.origin))


@page_route("/u/{handle}")
async def home_page(handle: str, db: Database, settings: Settings) -> Reply[str]:
    return page("home.html", settings, muse=homes.profile_of(db.reader, actors.by_handle(db.reader, handle)))


@page_route("/memory-policy")
async def memory_policy_page(db: Database, settings: Settings, folder: DataDir) -> Reply[str]:
    return page("memory_policy.html", settings, policy=policy_of(db.reader, folder))
