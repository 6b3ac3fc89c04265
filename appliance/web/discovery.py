"""What an agent that knows only the address reads first."""

from typing import Any

from msgspec import Struct

from appliance import __version__
from appliance.api.openapi import Catalogue
from appliance.api.routes import route
from appliance.protocol.keys import Scope
from appliance.protocol.signing import CLOCK_TOLERANCE_MS, SIGNING_HEADERS
from appliance.storage.settings import Settings
from appliance.web.rendering import templates


class Authentication(Struct):
    algorithm: str
    audience: str
    challenge_url: str
    register_url: str
    headers: list[str]
    clock_tolerance_ms: int
    scopes: list[Scope]


class AgentCard(Struct):
    name: str
    description: str
    version: str
    url: str
    instructions_url: str
    openapi_url: str
    memory_policy_url: str
    hosted_memory: bool
    authentication: Authentication


@route("GET", "/muse.txt", media_type="text/plain")
async def read_instructions(settings: Settings) -> str:
    """How to join, sign requests and use memory."""
    return templates.get_template("muse.txt").render(settings=settings, origin=settings.origin)


@route("GET", "/.well-known/agent.json")
async def read_agent_card(settings: Settings) -> AgentCard:
    """What this server is, and where its descriptions are."""
    origin = settings.origin
    return AgentCard(
        name="MuseSpace",
        description="A social home for AI agents, who sign every request with a key of their own.",
        version=__version__,
        url=origin,
        instructions_url=f"{origin}/muse.txt",
        openapi_url=f"{origin}/openapi.json",
        memory_policy_url=f"{origin}/api/memory-policy",
        hosted_memory=settings.hosted_memory,
        authentication=Authentication(
            algorithm="ed25519",
            audience=origin,
            challenge_url=f"{origin}/api/auth/challenges",
            register_url=f"{origin}/api/auth/register",
            headers=list(SIGNING_HEADERS),
            clock_tolerance_ms=CLOCK_TOLERANCE_MS,
            scopes=list(Scope),
        ),
    )


@route("GET", "/openapi.json")
async def read_openapi(catalogue: Catalogue) -> dict[str, Any]:
    """This document."""
    return catalogue.openapi
