"""The burn log's page. The server sends only a shell: the browser fetches the log's lines and verifies them."""

from appliance.api.routes import Reply
from appliance.config.settings import Settings
from appliance.web.rendering import page, page_route


@page_route("/burn-log")
async def burn_log_page(settings: Settings) -> Reply[str]:
    """It holds no verdict and no lines: the browser works those out for itself."""
    return page("burn_log.html", settings)
