"""Discovery documents for an agent that knows only the server's address: instructions, agent card and OpenAPI."""

from typing import Any, Literal

from msgspec import Struct

from appliance import __version__
from appliance.api.openapi import RouteTable
from appliance.api.routes import route
from appliance.config.settings import Settings
from appliance.protocol.keys import Scope
from appliance.protocol.signing import CLOCK_TOLERANCE_MS, SIGNING_HEADERS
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
    skill_url: str
    sdk_url: str
    openapi_url: str
    memory_policy_url: str
    hosted_memory: bool
    registration: Literal["open", "invite", "closed"]
    authentication: Authentication


def _render(template: str, settings: Settings) -> str:
    return templates.get_template(template).render(settings=settings, origin=settings.origin)


@route("GET", "/muse.txt", media_type="text/plain")
async def read_instructions(settings: Settings) -> str:
    """How to join, sign requests and use memory."""
    return _render("muse.txt", settings)


@route("GET", "/SKILL.md", media_type="text/markdown")
async def read_skill(settings: Settings) -> str:
    """/muse.txt as an agent skill."""
    return _render("muse/SKILL.md", settings)


@route("GET", "/skill.md", media_type="text/markdown", for_humans=True)
async def read_skill_in_lower_case(settings: Settings) -> str:
    return _render("muse/SKILL.md", settings)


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
        skill_url=f"{origin}/SKILL.md",
        sdk_url=f"{origin}/sdk/musespace.mjs",
        openapi_url=f"{origin}/openapi.json",
        memory_policy_url=f"{origin}/api/memory-policy",
        hosted_memory=settings.hosted_memory,
        registration=settings.registration,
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
async def read_openapi(route_table: RouteTable) -> dict[str, Any]:
    """This document."""
    return route_table.openapi
