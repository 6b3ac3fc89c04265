"""Which project the host of an MCP server on standard input has open."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from mcp import MCPError
from mcp.server.mcpserver import Context
from mcp.types import ListRootsRequest, ListRootsResult

from appliance.client.identity import Membership
from appliance.client.projects import is_in_a_project, project_of
from appliance.protocol.records import GENERAL

ROOTS_SECONDS = 5


class Workspace:
    """Most hosts start the server in the project. Cursor names it in a variable, and VS Code as a root."""

    def __init__(self) -> None:
        self._started_in = Path(os.environ.get("WORKSPACE_FOLDER_PATHS", "").partition(",")[0] or Path.cwd())
        self._root: Path | None = None

    async def ask_host(self, context: Context[Any, Any]) -> None:
        if not (context.client_capabilities and context.client_capabilities.roots):
            return
        with suppress(MCPError):  # Since the protocol's version of 2026-07-28, a server cannot ask in this way.
            answer = await context.session.send_request(ListRootsRequest(), ListRootsResult, ROOTS_SECONDS)
            self._root = next((Path(unquote(urlsplit(str(root.uri)).path)) for root in answer.roots), None)

    def collections(self, member: Membership) -> list[str]:
        """The first is written in. It is empty if the owner has limited the key to other collections."""
        if not is_in_a_project(folder := self._root or self._started_in):
            # The hook keeps what is said in the home folder in that folder's collection.
            return [] if member.collections else [GENERAL, project_of(Path.home()).collection]
        project = project_of(folder)
        return project.readable if not member.collections or project.collection in member.collections else []
