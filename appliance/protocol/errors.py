"""The two ways that things fail: an API error for a caller, and an exit code for an operator."""

from dataclasses import dataclass
from typing import Any

from msgspec import Struct


class ErrorDetail(Struct):
    code: str
    message: str
    details: dict[str, Any] = {}


class ErrorBody(Struct):
    error: ErrorDetail


class Failure(Exception):
    """Ends a command with one sentence and no traceback."""

    exit_code = 1


class BadUsage(Failure):
    exit_code = 2


class ArchiveUnreadable(Failure):
    exit_code = 3


class AuthorityUnavailable(Failure):
    exit_code = 4


class DirectoryInUse(Failure):
    exit_code = 5


class ApiError(Failure):
    """Raised by a rule on the server, and raised again by the client that receives it."""

    def __init__(self, status: int, code: str, message: str, details: dict[str, Any], retry_after: int = 1) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.details = details
        self.retry_after = retry_after

    @property
    def body(self) -> ErrorBody:
        return ErrorBody(ErrorDetail(self.code, self.message, self.details))


@dataclass(frozen=True)
class Problem:
    """One error code. Routes list theirs for the OpenAPI document, and rules call one to get its exception."""

    status: int
    code: str
    meaning: str

    def __call__(self, message: str | None = None, *, retry_after: int = 1, **details: Any) -> ApiError:
        return ApiError(self.status, self.code, message or self.meaning, details, retry_after)


VERSION_HEADER = "musespace-version"  # On every error, so that a client can tell a server that is too old for it.

INVALID_REQUEST = Problem(400, "invalid_request", "A field, parameter or header is wrong; details.field names it.")
INVALID_JSON = Problem(400, "invalid_json", "The body must be one JSON value in UTF-8.")
NOT_FOUND = Problem(404, "not_found", "There is no such thing here. /openapi.json lists the routes.")
METHOD_NOT_ALLOWED = Problem(405, "method_not_allowed", "This path takes other methods; see the Allow header.")
TOO_LARGE = Problem(413, "too_large", "The request is over a size limit; details.limit gives it.")
INTERNAL = Problem(500, "internal_error", "The server failed, and its log says why. Retry with the same key.")
STORAGE_UNAVAILABLE = Problem(503, "storage_unavailable", "The server cannot write to its disk. Retry later.")


def invalid(field: str, complaint: str) -> ApiError:
    return INVALID_REQUEST(f"{field} {complaint}.", field=field)
