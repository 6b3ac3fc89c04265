"""The routes of OAuth, around the MCP server's own, and whose key a tool call signs with."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from mcp.server.auth import routes as sdk
from mcp.server.auth.handlers.metadata import MetadataHandler
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenErrorResponse, TokenHandler
from mcp.server.auth.middleware.auth_context import AuthContextMiddleware, get_access_token
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.middleware.client_auth import ClientAuthenticator
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import RequestBodyLimitMiddleware
from pydantic import AnyHttpUrl
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from appliance.mcp.http import Access
from appliance.mcp.oauth.pages import WAIT_PATH, Pages
from appliance.mcp.oauth.provider import APPROVE_PATH, Provider
from appliance.mcp.server import Caller

MAX_BODY_BYTES = 16 << 10
BODY_SECONDS = 10
OWNER = "owner"  # The subject of the owner's own token. A host's id is hexadecimal.


def caller(provider: Provider, collections: Sequence[str]) -> Caller:
    """Who sent the request that is being served. `collections` are those of --collection, which narrow every caller."""
    token = get_access_token()
    if token and token.subject == OWNER:
        return Caller(provider.hosts.owner, collections)
    if not (token and (host := provider.hosts.get(token.subject))):
        raise ToolError("This host has been disconnected. Connect again.")
    reached = sorted(host.collections, key=lambda name: host.collections[name] != "write")  # New memories go first.
    in_use = [name for name in reached if not collections or name in collections]
    return Caller(provider.hosts.identity_of(host.id), in_use or collections)


@dataclass(frozen=True)
class _Verifier:
    provider: Provider
    access: Access

    async def verify_token(self, token: str) -> AccessToken | None:
        if self.access.is_token(token):
            return AccessToken(token=token, subject=OWNER, client_id=OWNER, scopes=[])
        return await self.provider.load_access_token(token)


@dataclass(frozen=True)
class BodyDeadline:
    """ASGI middleware that takes a sender who is too slow for one who has left."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        deadline = asyncio.get_running_loop().time() + BODY_SECONDS

        async def receive_in_time() -> Message:
            try:
                async with asyncio.timeout_at(deadline):
                    return await receive()
            except TimeoutError:
                return {"type": "http.disconnect"}

        await self.app(scope, receive_in_time, send)


def around(mcp: Starlette, provider: Provider, access: Access) -> Starlette:
    resource = AnyHttpUrl(provider.resource)
    # The settings keep the issuer free of the final slash that AnyHttpUrl would add. Clients compare it exactly.
    issuer = AuthSettings.model_validate({"issuer_url": provider.origin, "resource_server_url": None}).issuer_url
    registration = ClientRegistrationOptions(enabled=True)
    metadata = sdk.build_metadata(issuer, None, registration, RevocationOptions(enabled=True))
    metadata.authorization_response_iss_parameter_supported = True
    clients, pages = ClientAuthenticator(provider), Pages(provider)
    tokens = TokenHandler(provider, clients)

    async def token(request: Request) -> Response:
        """The SDK's handler does not look at the resource."""
        response: Response
        if provider.is_our_resource(str((await request.form()).get("resource", ""))):
            response = await tokens.handle(request)
        else:
            response = tokens.response(TokenErrorResponse(error="invalid_target"))
        return response

    signed_in = [
        Middleware(AuthenticationMiddleware, backend=BearerAuthBackend(_Verifier(provider, access))),
        Middleware(AuthContextMiddleware),
    ]
    routes = [
        Route("/mcp", RequireAuthMiddleware(mcp, [], sdk.build_resource_metadata_url(resource)), middleware=signed_in),
        *sdk.create_protected_resource_routes(resource, [issuer], resource_name="MuseSpace"),
        _open("/.well-known/oauth-authorization-server", MetadataHandler(metadata).handle, "GET"),
        _open(sdk.REGISTRATION_PATH, RegistrationHandler(provider, registration).handle, "POST"),
        _open(sdk.AUTHORIZATION_PATH, pages.authorize, "GET"),
        _open(APPROVE_PATH, pages.ask_for_code, "GET", "POST"),
        _open(WAIT_PATH, pages.wait, "GET"),
        _open(sdk.TOKEN_PATH, token, "POST"),
        _open(sdk.REVOCATION_PATH, RevocationHandler(provider, clients).handle, "POST"),
    ]
    # These warn of each malformed request, which would let a stranger write over the owner's questions.
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    return Starlette(
        routes=routes,
        lifespan=mcp.router.lifespan_context,
        exception_handlers={ClientDisconnect: lambda *_: Response(status_code=408, headers={"Connection": "close"})},
    )


def _open(path: str, handle: Callable[[Request], Awaitable[Response]], *methods: str) -> Route:
    """A route that anyone may call."""
    limits = [Middleware(BodyDeadline), Middleware(RequestBodyLimitMiddleware, MAX_BODY_BYTES)]
    return Route(path, handle, methods=methods, middleware=limits)
