"""The Litestar application: every route, and one shape for every error."""

import logging
from typing import Any

from litestar import Litestar, Request, Response
from litestar.exceptions import HTTPException

from appliance.api.openapi import Catalogue
from appliance.protocol import errors
from appliance.protocol.errors import ApiError
from appliance.storage.services import Services
from appliance.web.rendering import error_page

log = logging.getLogger(__name__)


def create_app(services: Services) -> Litestar:
    def answer_error(request: Request[Any, Any, Any], exception: Exception) -> Response[Any]:
        error = _as_api_error(request, exception)
        headers = {"cache-control": "no-store"} | (getattr(exception, "headers", None) or {})
        if error.status in (429, 503):
            headers["retry-after"] = str(error.retry_after)
        if request.scope["path"].startswith(("/api/", "/v1/")) or "html" not in request.headers.get("accept", ""):
            return Response(error.body, status_code=error.status, headers=headers, media_type="application/json")
        page = error_page(services, error)
        return Response(
            page.body, status_code=error.status, headers={**headers, **page.headers}, media_type="text/html"
        )

    return Litestar(
        [route.bind(services) for route in services[Catalogue].routes],
        exception_handlers={Exception: answer_error},
        openapi_config=None,
        logging_config=None,
    )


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
    # The route's template, since a path can hold what a muse would not want logged.
    log.error("%s %s failed", request.method, request.scope.get("path_template"), exc_info=exception)
    return errors.INTERNAL()
