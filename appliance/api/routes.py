"""Declaring a route once, for both Litestar and the OpenAPI document.

A handler's parameters say what it needs:

    data: SomeInput     the JSON body, strictly decoded; `data: bytes` is the body as it came
    query: SomeInput    the query string; without this parameter an API route takes none
    handle: str         the {handle} in the path
    call: Call          the request itself
    signed: Signed      whatever the route's guard yields
    anything: Type      that type's entry in Services

Litestar routes requests and answers errors. Its dependency injection is not used, because it coerces types and costs
as much as the rest of a signed read.
"""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar, get_type_hints

from appliance.protocol.errors import Problem
from appliance.services import Services

T = TypeVar("T")
Handler = Callable[..., Awaitable[Any]]

JSON = "application/json"
BODY_LIMIT = 256 * 1024


@dataclass(slots=True)
class Reply(Generic[T]):
    """A handler's result with its own status, headers or media type. A non-JSON body is bytes, text or a stream."""

    body: T
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    media_type: str | None = None


class Call:
    """One HTTP request, before it is decoded."""

    __slots__ = ("body", "caller", "charged", "headers", "reply_headers", "route", "scope", "services")

    def __init__(self, route: "Route", services: Services, scope: Any) -> None:
        self.route = route
        self.services = services
        self.scope = scope
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.body = b""
        self.reply_headers: dict[str, str] = {}  # What a guard adds to a successful answer.
        # The id of the muse whose signature verified. Without one, rate limits go by address.
        self.caller: str | None = None
        self.charged = False  # Whether the request has been counted against its route's rate limit.

    @property
    def address(self) -> str:
        """The client's address, which is all that tells one visitor from another."""
        return str(self.scope["address"])

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1")


class Guard(Protocol):
    """Decides who may call a route.

    A guard admits a request by calling `proceed` with an instance of its `yields` type. `proceed` decodes the request
    and runs the handler, which can take that instance as a parameter.
    """

    @property
    def yields(self) -> type: ...

    async def __call__(self, call: Call, proceed: Callable[[Call, Any], Awaitable[T]]) -> T: ...

    def problems(self, route: "Route") -> Sequence[Problem]: ...

    def describe(self, route: "Route", operation: dict[str, Any]) -> None:
        """Add the guard's headers and security requirements to the route's OpenAPI operation."""


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Handler
    status: int = 200
    other_statuses: Sequence[int] = ()
    errors: Sequence[Problem] = ()
    guard: Guard | None = None
    media_type: str = JSON
    body_limit: int = BODY_LIMIT
    undecoded_body: type | None = None  # what the JSON is, for a handler that takes `data: bytes` and decodes it
    for_humans: bool = False  # left out of the OpenAPI document, and lenient about its query string
    # Served from a nearly full disk, as every GET and DELETE is: it reads, takes something away, or leads to that.
    uses_reserve: bool = False

    @cached_property
    def adds_content(self) -> bool:
        return self.method not in ("GET", "DELETE") and not self.uses_reserve

    @cached_property
    def is_shared_as_link(self) -> bool:
        """True of a page, a document or a picture, whose address gains tracking parameters as people pass it on."""
        is_document = not self.path.startswith(("/api/", "/v1/")) or self.media_type.startswith("image/")
        return self.for_humans or (self.method == "GET" and is_document)

    @property
    def name(self) -> str:
        return self.handler.__name__

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.handler, include_extras=True)

    @property
    def body_type(self) -> Any:
        return self.undecoded_body or self.hints.get("data")

    @cached_property
    def path_parameters(self) -> list[str]:
        return re.findall(r"{(\w+)", self.path)


def route(method: str, path: str, **options: Any) -> Callable[[Handler], Route]:
    """Declare a route. `options` are Route's fields; the handler's name and docstring go into the OpenAPI document."""
    return lambda handler: Route(method, path, handler, **options)
