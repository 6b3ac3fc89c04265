"""Templates, and the headers that every page carries."""

from collections.abc import Callable
from typing import Any

import jinja2

from appliance.api.routes import Handler, Reply, Route, route
from appliance.protocol.errors import ApiError
from appliance.storage.services import Services
from appliance.storage.settings import Settings

PAGE_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; img-src 'self';"
        " base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "referrer-policy": "same-origin",
}

templates = jinja2.Environment(
    loader=jinja2.PackageLoader("appliance.web"),
    autoescape=jinja2.select_autoescape(),
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def page_route(path: str) -> Callable[[Handler], Route]:
    return route("GET", path, media_type="text/html", for_humans=True)


def page(template: str, settings: Settings, **context: Any) -> Reply[str]:
    return Reply(templates.get_template(template).render(settings=settings, **context), headers=PAGE_HEADERS)


def error_page(services: Services, error: ApiError) -> Reply[str]:
    return page("error.html", services[Settings], error=error)
