"""Writing and recalling a test memory through an installed MCP entry, as its host will."""

import asyncio
import secrets
import shlex
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import TextContent

from appliance.background import outside_environment
from appliance.client.api import Api
from appliance.client.muse import Muse
from appliance.protocol.errors import Failure

SECONDS = 120


def try_entry(command: list[str], key_file: Path) -> None:
    """The test memory is forgotten afterwards."""
    word, written = f"trial{secrets.token_hex(6)}", list[str]()
    try:
        fault = asyncio.run(_fault_in(command, word, written))
    except (OSError, ExceptionGroup) as error:
        fault = f"it did not answer as an MCP server ({error})"
    finally:
        with Muse.load(key_file) as muse:
            for record_id in written:
                Api(muse).forget_record(record_id)
    if fault:
        raise Failure(f"The test of `{shlex.join(command)}` failed: {fault}")


async def _fault_in(command: list[str], word: str, written: list[str]) -> str | None:
    server = StdioServerParameters(command=command[0], args=command[1:], env=outside_environment(), cwd=Path.home())
    async with asyncio.timeout(SECONDS), Client(server) as client:
        remembered = await client.call_tool("remember", {"text": f"A test by `appliance setup`: {word}"})
        if remembered.is_error:
            return _text_of(remembered)
        written.append(remembered.structured_content["id"])
        found = _text_of(await client.call_tool("recall", {"query": word}))
        return None if written[0] in found else f"what it remembered was not recalled: {found}"


def _text_of(result: Any) -> str:
    return " ".join(part.text for part in result.content if isinstance(part, TextContent))
