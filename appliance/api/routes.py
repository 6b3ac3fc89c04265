"""Declaring a route once, for both Litestar and the OpenAPI document.

A handler's parameters say what it needs:

    data: SomeInput     the JSON body, strictly decoded; `data: bytes` is the body as it came
    query: SomeInput    the query string; without this parameter an API route takes none
    handle: str         the {handle} in the path
    call: Call          the request itself
    signed: Signed      whatever the route's guard yields
    anything: Type      that type's entry in Services

Litestar's own injection is passed over because it coerces types, decodes before the signature is checked, and
costs as much as the rest of a signed read.
"""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar, get_type_hints

import msgspec
from litestar import Request
from litestar.handlers import HTTPRouteHandler
from litestar.response.base import ASGIResponse
from litestar.response.streaming import ASGIStreamingResponse

from appliance.api.inputs import Input, decode_json, decode_query, list_parameters, read_body
from appliance.api.rates import Rates
from appliance.api.uploads import Uploads
from appliance.protocol.errors import ApiError, Problem
from appliance.storage.services import Services

T = TypeVar("T")
Handler = Callable[..., Awaitable[Any]]

JSON = "application/json"
BODY_LIMIT = 256 * 1024
_COMMON_HEADERS = {"x-content-type-options": "nosniff", "cache-control": "no-store"}
_encode = msgspec.json.Encoder().encode


@dataclass(slots=True)
class Reply(Generic[T]):
    """For a handler with more to say than its body. Under another media type, that is bytes, text or a stream."""

    body: T
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    media_type: str | None = None


class Call:
    """One request, as it came off the wire."""

    __slots__ = ("body", "caller", "charged", "headers", "route", "scope", "services")

    def __init__(self, route: "Route", services: Services, scope: Any) -> None:
        self.route = route
        self.services = services
        self.scope = scope
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.body = b""
        self.caller: str | None = None  # The muse whose signature holds. Without one, limits go by address.
        self.charged = False

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1")


class Guard(Protocol):
    """Decides who may call a route. `proceed` decodes the request and runs the handler, passing it a `yields`."""

    @property
    def yields(self) -> type: ...

    async def __call__(self, call: Call, proceed: Callable[[Call, Any], Awaitable[T]]) -> T: ...

    def problems(self, route: "Route") -> Sequence[Problem]: ...

    def describe(self, route: "Route", operation: dict[str, Any]) -> None:
        """Add its headers and requirements to the route's OpenAPI operation."""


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
    for_humans: bool = False  # left out of the OpenAPI document, and lenient about its query string

    @property
    def name(self) -> str:
        return self.handler.__name__

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.handler, include_extras=True)

    @cached_property
    def path_parameters(self) -> list[str]:
        return re.findall(r"{(\w+)", self.path)

    def _source(self, name: str, services: Services) -> Callable[[Call, Any], Any]:
        kind = self.hints[name]
        if name == "data":
            return lambda call, _: call.body if kind is bytes else decode_json(call.body or b"{}", kind)
        if name == "query":
            lists = list_parameters(kind)
            return lambda call, _: decode_query(call.scope["query_string"], kind, lists)
        if name in self.path_parameters:
            return lambda call, _: call.scope["path_params"][name]
        if kind is Call:
            return lambda call, _: call
        if self.guard and kind is self.guard.yields:
            return lambda _, granted: granted
        service = services[kind]
        return lambda *_: service

    def bind(self, services: Services) -> HTTPRouteHandler:
        sources = [(name, self._source(name, services)) for name in self.hints if name != "return"]
        takes_no_query = "query" not in self.hints and not self.for_humans
        takes_no_body = "data" not in self.hints and not self.for_humans
        name, rates = self.name, services[Rates]
        unsigned = rates.unsigned(self.method, self.for_humans)

        async def proceed(call: Call, granted: Any) -> Any:
            if rates.enabled:
                (rates.muse if call.caller else unsigned).charge(call.caller or call.scope["address"], call.scope)
                call.charged = True
            if takes_no_query and call.scope["query_string"]:
                decode_query(call.scope["query_string"], Input, frozenset())
            if takes_no_body and call.body:
                decode_json(call.body, Input)
            return await self.handler(**{name: source(call, granted) for name, source in sources})

        async def handle(request: Request[Any, Any, Any]) -> ASGIResponse:
            call = Call(self, services, request.scope)
            call.scope["operation"] = name
            length = call.headers.get(b"content-length")
            if length or b"transfer-encoding" in call.headers:
                call.body = await read_body(request.receive, length, self.body_limit)
            try:
                result = await (self.guard(call, proceed) if self.guard else proceed(call, None))
            except ApiError as error:
                # Whoever replays a muse's request must not spend that muse's allowance.
                if error.status == 401 and call.caller and call.charged:
                    rates.muse.give_back(call.caller)
                raise
            return respond(result if isinstance(result, Reply) else Reply(result), self.status, self.media_type)

        async def handle_upload(request: Request[Any, Any, Any]) -> ASGIResponse:
            scope: Any = request.scope
            size = min(int(request.headers.get("content-length") or self.body_limit), self.body_limit)
            with services[Uploads].room_for(size if size > BODY_LIMIT else 0, scope["address"]):
                return await handle(request)

        methods: list[Any] = ["GET", "HEAD"] if self.method == "GET" and not self.guard else [self.method]
        typed_path = re.sub(r"{(\w+)}", r"{\1:str}", self.path)
        register = HTTPRouteHandler(typed_path, http_method=methods, name=self.name, status_code=self.status)
        return register(handle_upload if self.body_limit > BODY_LIMIT else handle)


def respond(reply: Reply[Any], status: int = 200, media_type: str = JSON) -> ASGIResponse:
    status, media_type = reply.status or status, reply.media_type or media_type
    headers = _COMMON_HEADERS | dict(reply.headers)
    if hasattr(reply.body, "__aiter__"):
        return ASGIStreamingResponse(iterator=reply.body, status_code=status, headers=headers, media_type=media_type)
    body = _encode(reply.body) if media_type == JSON else reply.body
    return ASGIResponse(body=body, status_code=status, headers=headers, media_type=media_type)


def route(method: str, path: str, **options: Any) -> Callable[[Handler], Route]:
    """An unsigned route. The options are Route's fields; the handler's name and docstring are its operation's."""
    return lambda handler: Route(method, path, handler, **options)
