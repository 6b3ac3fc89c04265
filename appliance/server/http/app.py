"""The Litestar application: every route, and one shape for every error."""

import logging
import re
from collections.abc import Mapping
from typing import Any

from litestar import Litestar, Request, Response
from litestar.exceptions import HTTPException
from litestar.plugins import PluginProtocol
from litestar.response.base import ASGIResponse

from appliance import __version__
from appliance.api.openapi import RouteTable
from appliance.api.routes import Reply
from appliance.api.serving import litestar_handlers, respond
from appliance.config.settings import Settings
from appliance.protocol import errors
from appliance.protocol.errors import ApiError
from appliance.services import Services
from appliance.web.error_pages import error_page

log = logging.getLogger(__name__)

# Where even a browser gets an error as JSON. Pictures' files are left out, since pages link to them.
_ALWAYS_JSON = re.compile(r"/api/(?!pictures/[^/]+/(?:full|thumbnail)$)|/v1/|/readyz")


class _LitestarWithoutPlugins(Litestar):
    """Routes here do their own decoding, so they need no plugin.

    Litestar would load one for each modelling library that is installed, and the MCP SDK brings pydantic and attrs.
    """

    @staticmethod
    def _get_default_plugins(plugins: list[PluginProtocol]) -> list[PluginProtocol]:
        return plugins


def create_app(services: Services) -> Litestar:
    def answer_error(request: Request[Any, Any, Any], exception: Exception) -> Response[Any]:
        error = _as_api_error(request, exception)
        reply = _error_reply(services, request.scope, error, getattr(exception, "headers", None) or {})
        return Response(reply.body, status_code=reply.status, headers=reply.headers, media_type=reply.media_type)

    return _LitestarWithoutPlugins(
        litestar_handlers(services[RouteTable].routes, services),
        exception_handlers={Exception: answer_error},
        openapi_config=None,
        logging_config=None,
    )


def error_response(services: Services, scope: Any, error: ApiError) -> ASGIResponse:
    """For a request that is refused before it reaches the application."""
    return respond(_error_reply(services, scope, error, {}))


def _error_reply(services: Services, scope: Any, error: ApiError, extra: Mapping[str, str]) -> Reply[Any]:
    headers = {
        "cache-control": "no-store",
        "x-content-type-options": "nosniff",
        errors.VERSION_HEADER: __version__,
        **extra,
    }
    if error.status in (429, 503):
        headers["retry-after"] = str(error.retry_after)
    if _ALWAYS_JSON.match(scope["path"]) or b"html" not in dict(scope["headers"]).get(b"accept", b""):
        return Reply(error.body, error.status, headers, "application/json")
    page = error_page(services[Settings], scope["path"], error)
    return Reply(page.body, error.status, {**headers, **page.headers}, "text/html")


def _as_api_error(request: Request[Any, Any, Any], exception: Exception) -> ApiError:
    match exception:
        case ApiError():
            return exception
        case HTTPException(status_code=404):
            return errors.NOT_FOUND()
        case HTTPException(status_code=405):
            return errors.METHOD_NOT_ALLOWED()
        case HTTPException(status_code=400):
            return errors.INVALID_REQUEST(f"{exception.detail}.")
    # Log the route's template, not the path, which can hold private values.
    log.error("%s %s failed", request.method, request.scope.get("path_template"), exc_info=exception)
    return errors.INTERNAL()
