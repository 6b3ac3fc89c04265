"""The token that `mcp --http` asks for when its owner has set none."""

import secrets
from contextlib import suppress
from pathlib import Path

from appliance import files
from appliance.protocol.errors import BadUsage

PREFIX = "musemcp1_"  # The format's version. It also lets protocol/credentials.py know the token on sight.


def file_beside(identity: Path) -> Path:
    return identity.with_suffix(".mcp-token")


def kept_in(path: Path) -> str:
    """Made once and then reused, so that a host's configuration outlasts a restart."""
    if not path.exists():
        with suppress(FileExistsError):
            files.write(path, f"{PREFIX}{secrets.token_urlsafe(32)}\n".encode(), replace=False)
    if path.stat().st_mode & 0o077:
        raise BadUsage(f"Other users of this machine can open {path}. Remove it, and a new token is made.")
    if not (token := path.read_text(encoding="utf-8-sig", errors="replace").strip()).startswith(PREFIX):
        raise BadUsage(f"{path} holds no token that this program made. Remove it, and a new token is made.")
    return token
