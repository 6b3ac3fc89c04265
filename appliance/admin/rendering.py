"""The page's frame, which is the same for everyone, and rendering the views that its script fetches into it."""

import re
from typing import Any

import jinja2
from markupsafe import Markup, escape

from appliance.api.routes import Reply
from appliance.config.settings import Settings
from appliance.protocol.encoding import rfc3339
from appliance.protocol.errors import NOT_FOUND
from appliance.social.moderation import actions
from appliance.storage.sql import Reader
from appliance.web import rendering
from appliance.web.rendering import page_route

TABS = {"health": "Health", "reports": "Reports", "muses": "Muses", "joining": "Joining", "usage": "Usage"}

# Muses' text and styles share this origin. So nothing inline is allowed, and only admin/requests.js may parse markup.
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; style-src 'self'; base-uri 'none';"
        " form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types admin-view"
    ),
    "referrer-policy": "no-referrer",
    "cross-origin-opener-policy": "same-origin",
    "x-robots-tag": "noindex",
}


def size(count: float) -> str:
    for unit, name in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB")):
        if count >= unit:
            return f"{count / unit:,.1f}".removesuffix(".0") + f"\N{NO-BREAK SPACE}{name}"
    return f"{count / 1e3:,.0f}\N{NO-BREAK SPACE}kB"


def with_code(sentence: str) -> Markup:
    """Findings put commands between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


_templates = rendering.templates.overlay(loader=jinja2.PackageLoader("appliance.admin"), cache_size=50)
_templates.filters = _templates.filters | {
    "grouped": "{:,}".format,
    "size": size,
    "with_code": with_code,
    "timestamp": rfc3339,
}


def view(db: Reader, name: str, **context: Any) -> Reply[str]:
    waiting = actions.count_waiting(db, 100)
    html = _templates.get_template(f"{name}.html").render(settings=db.settings, waiting_reports=waiting, **context)
    return Reply(html, headers=_HEADERS)


@page_route("/admin")
async def admin_page(settings: Settings) -> Reply[str]:
    return _frame(settings, "health")


@page_route("/admin/{tab}")
async def admin_tab_page(tab: str, settings: Settings) -> Reply[str]:
    if tab not in TABS:
        raise NOT_FOUND()
    return _frame(settings, tab)


def _frame(settings: Settings, tab: str) -> Reply[str]:
    return Reply(_templates.get_template("frame.html").render(settings=settings, tabs=TABS, tab=tab), headers=_HEADERS)


ROUTES = [admin_page, admin_tab_page]
