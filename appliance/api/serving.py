"""Serving declared routes: building a handler's arguments from the request, and sending its result as the response."""

import re
from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from functools import cached_property
from typing import Any

import msgspec
from litestar.handlers import HTTPRouteHandler
from litestar.response.base import ASGIResponse
from litestar.types import ASGIApp

from appliance.api.downloads import LARGE_BYTES, Downloads
from appliance.api.gate import Gate, is_served_while_closed
from appliance.api.inputs import Input, decode_json, decode_query, list_parameters, read_body
from appliance.api.limiter import Limiter
from appliance.api.rates import Rates
from appliance.api.routes import BODY_LIMIT, JSON, Call, Reply, Route
from appliance.api.uploads import Uploads
from appliance.protocol.errors import ApiError
from appliance.services import Services
from appliance.storage.disk_reserve import DiskReserve

_COMMON_HEADERS = {"x-content-type-options": "nosniff", "cache-control": "no-store"}
_JSON_HEADERS_BY_NAME = _COMMON_HEADERS | {"content-type": JSON}
_JSON_HEADERS = [(name.encode(), value.encode()) for name, value in _JSON_HEADERS_BY_NAME.items()]
_encode = msgspec.json.Encoder().encode


def litestar_handlers(routes: Iterable[Route], services: Services) -> list[HTTPRouteHandler]:
    """Wrap the routes for Litestar's router, as one handler to a path, since registering a handler is slow."""
    paths: dict[str, dict[str, ASGIApp]] = defaultdict(dict)
    for route in routes:
        methods = ["GET", "HEAD"] if route.method == "GET" and not route.guard else [route.method]
        paths[route.path] |= dict.fromkeys(methods, _Endpoint(route, services).serve)
    return [_handler(path, by_method) for path, by_method in paths.items()]


def _handler(path: str, by_method: dict[str, ASGIApp]) -> HTTPRouteHandler:
    """The endpoints are installed as the handler's middleware, so that they answer before Litestar builds a request.

    An ASGI handler would be simpler, but Litestar's router fails on one that has path parameters.
    """
    methods: list[Any] = sorted([*by_method, "OPTIONS"])
    by_method = by_method | {"OPTIONS": ASGIResponse(status_code=204, headers={"allow": ", ".join(methods)})}

    def serve(scope: Any, receive: Any, send: Any) -> Awaitable[None]:
        return by_method[scope["method"]](scope, receive, send)

    typed_path = re.sub(r"{(\w+)}", r"{\1:str}", path)
    return _Handler(typed_path, http_method=methods, middleware=[lambda app: serve])(_never_reached)


async def _never_reached() -> None:
    raise NotImplementedError


class _Handler(HTTPRouteHandler):
    """Litestar never calls this handler's function, so it is spared preparing to, which slows the server's start."""

    def on_registration(self, app: Any) -> None:
        pass

    def create_kwargs_model(self, path_parameters: Any) -> Any:
        return None

    def resolve_exception_handlers(self) -> Any:
        return self._resolved

    @cached_property
    def _resolved(self) -> Any:
        """Cached, because Litestar would otherwise collect the exception handlers from every layer on each request."""
        return super().resolve_exception_handlers()


class _Endpoint:
    """Serves one route. Whatever does not depend on the request is computed once, in the constructor."""

    def __init__(self, route: Route, services: Services) -> None:
        self._route, self._services, self._rates = route, services, services[Rates]
        self._disk, self._limiter, self._downloads = services[DiskReserve], services[Limiter], services[Downloads]
        self._name = route.name
        self._gate = None if is_served_while_closed(route) else services[Gate]
        self._argument_getters = [(name, self._argument_getter(name)) for name in route.hints if name != "return"]
        self._takes_no_query = "query" not in route.hints and not route.is_shared_as_link
        self._takes_no_body = "data" not in route.hints and not route.for_humans
        self._unsigned_rate = self._rates.unsigned(route.method, route.for_humans)
        self.serve = self._serve_upload if route.body_limit > BODY_LIMIT else self._serve

    def _argument_getter(self, name: str) -> Callable[[Call, Any], Any]:
        route = self._route
        kind = route.hints[name]
        if name == "data":
            return lambda call, _: call.body if kind is bytes else decode_json(call.body or b"{}", kind)
        if name == "query":
            lists = list_parameters(kind)
            return lambda call, _: decode_query(call.scope["query_string"], kind, lists)
        if name in route.path_parameters:
            return lambda call, _: call.scope["path_params"][name]
        if kind is Call:
            return lambda call, _: call
        if route.guard and kind is route.guard.yields:
            return lambda _, granted: granted
        if kind not in self._services:
            raise LookupError(f"The handler {route.name} asks for {kind}, which is not a service.")
        return lambda call, _: call.services[kind]  # Looked up each time, since Settings is replaced when it changes.

    async def _serve_upload(self, scope: Any, receive: Any, send: Any) -> None:
        limit = self._route.body_limit
        size = min(int(dict(scope["headers"]).get(b"content-length") or limit), limit)
        with self._services[Uploads].reserve(size if size > BODY_LIMIT else 0, scope["address"]):
            await self._serve(scope, receive, send)

    async def _serve(self, scope: Any, receive: Any, send: Any) -> None:
        route = self._route
        call = Call(route, self._services, scope)
        scope["operation"] = self._name
        length = call.headers.get(b"content-length")
        if length or b"transfer-encoding" in call.headers:
            call.body = await read_body(receive, length, route.body_limit)
        if route.guard:
            self._disk.make_room_if_full()  # Even a signed read writes its nonce.
        else:
            await self._limiter.pace(call.address)
        try:
            result = await (route.guard(call, self._proceed) if route.guard else self._proceed(call, None))
        except ApiError as error:
            # Someone who replays a muse's request must not use up that muse's rate limit.
            if error.status == 401 and call.caller and call.charged:
                self._rates.muse.refund(call.caller)
            raise
        if call.reply_headers:
            result = result if isinstance(result, Reply) else Reply(result)
            result.headers = {**result.headers, **call.reply_headers}
        if route.media_type == JSON and not isinstance(result, Reply):
            body = _encode(result)
            if len(body) <= LARGE_BYTES:
                headers = [*_JSON_HEADERS, (b"content-length", b"%d" % len(body))]
                await send({"type": "http.response.start", "status": route.status, "headers": headers})
                await send({"type": "http.response.body", "body": body})
                return
            sending: Awaitable[None] = self._downloads.send(
                send, call.address, route.status, _JSON_HEADERS_BY_NAME, body
            )
        else:
            sending = self._send_reply(result if isinstance(result, Reply) else Reply(result), call, receive, send)
        del result  # While a slow client reads, only the bytes are kept.
        call.body = b""
        await sending

    def _send_reply(self, reply: Reply[Any], call: Call, receive: Any, send: Any) -> Awaitable[None]:
        route, body = self._route, reply.body
        headers = {**_COMMON_HEADERS, "content-type": reply.media_type or route.media_type, **reply.headers}
        if not isinstance(body, AsyncGenerator):
            response = respond(reply, route.status, route.media_type)
            if len(body := response.body) <= LARGE_BYTES:
                return response(call.scope, receive, send)
            headers["content-type"] = response.headers["content-type"]
        return self._downloads.send(send, call.address, reply.status or route.status, headers, body)

    def _proceed(self, call: Call, granted: Any) -> Any:
        """Apply the rate limit and the disk's reserve, decode the arguments, and return the handler's coroutine."""
        if self._gate:  # After the guard, which uses up the nonce of a request that is refused.
            self._gate.require_open()
        if self._rates.enabled:
            rate = self._rates.muse if call.caller else self._unsigned_rate
            rate.charge(call.caller or call.scope["address"], call.scope)
            call.charged = True
        if self._route.adds_content:
            self._disk.require_room()
        if self._takes_no_query and call.scope["query_string"]:
            decode_query(call.scope["query_string"], Input, frozenset())
        if self._takes_no_body and call.body:
            decode_json(call.body, Input)
        return self._route.handler(**{name: getter(call, granted) for name, getter in self._argument_getters})


def respond(reply: Reply[Any], status: int = 200, media_type: str = JSON) -> ASGIResponse:
    media_type = reply.media_type or media_type
    return ASGIResponse(
        body=_encode(reply.body) if media_type == JSON else reply.body,
        status_code=reply.status or status,
        headers=_COMMON_HEADERS | dict(reply.headers),
        media_type=media_type,
    )
