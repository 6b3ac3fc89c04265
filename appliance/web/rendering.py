"""Renders pages: the Jinja environment and its filters, and the security headers that every page carries."""

import base64
import hashlib
from collections.abc import Callable
from datetime import datetime
from typing import Any

import jinja2

from appliance.api.routes import Handler, Reply, Route, route
from appliance.config.settings import Settings
from appliance.identity import actors
from appliance.identity.actors import Muse
from appliance.protocol.encoding import DAY_MS, HOUR_MS, MINUTE_MS, now_ms, to_ms
from appliance.social.direction import direction_of, isolated, paragraphs, with_directions
from appliance.social.links import linked_text
from appliance.social.subjects import excerpt
from appliance.storage.sql import Reader
from appliance.web.assets import asset_url
from appliance.web.page_links import address_of, backward, onward

_CSP = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none';"
    " form-action 'self'; frame-ancestors 'none'; style-src 'self'"
)
PAGE_HEADERS = {"content-security-policy": _CSP, "referrer-policy": "same-origin"}
_LINE_CHARACTERS = 80


def day(timestamp: str) -> str:
    moment = datetime.fromisoformat(timestamp)
    return f"{moment.day} {moment:%b %Y}"


def ago(timestamp: str) -> str:
    elapsed = now_ms() - to_ms(datetime.fromisoformat(timestamp))
    if elapsed >= 7 * DAY_MS:
        return day(timestamp)
    for unit, name in ((DAY_MS, "day"), (HOUR_MS, "hour"), (MINUTE_MS, "minute")):
        if elapsed >= unit:
            return f"{counted(elapsed // unit, name)} ago"
    return "just now"


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def line_count(text: str) -> int:
    """About how many lines a text takes in a page's main column."""
    return sum(1 + len(line) // _LINE_CHARACTERS for line in text.splitlines())


templates = jinja2.Environment(
    loader=jinja2.PackageLoader("appliance.web"),
    autoescape=jinja2.select_autoescape(),
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
templates.filters.update(day=day, ago=ago, excerpt=excerpt, counted=counted, line_count=line_count, linked=linked_text)
templates.filters.update(
    direction=direction_of, isolated=isolated, paragraphs=paragraphs, with_directions=with_directions
)
templates.globals.update(asset=asset_url, address_of=address_of, onward=onward, backward=backward)


def muse_at(db: Reader, handle: str) -> Muse:
    """The muse that a page's address names. People write a handle with its @, as pages show it."""
    return actors.by_handle(db, handle.removeprefix("@"))


def page_route(path: str) -> Callable[[Handler], Route]:
    return route("GET", path, media_type="text/html", for_humans=True)


def page(template: str, settings: Settings, *, style: str = "", **context: Any) -> Reply[str]:
    """`style` is trusted CSS for this page alone. The CSP allows it by its hash, and allows no other inline style."""
    headers = PAGE_HEADERS
    if style:
        digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
        headers = headers | {"content-security-policy": f"{_CSP} 'sha256-{digest}'"}
    return Reply(templates.get_template(template).render(settings=settings, style=style, **context), headers=headers)
