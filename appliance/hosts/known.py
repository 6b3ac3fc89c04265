"""Each host's settings files, and its names for the hook's events."""

import os
import shutil
import sys
from pathlib import Path
from typing import Literal, NamedTuple

NAMES = ("claude-code", "codex", "gemini", "cursor", "vscode", "claude-desktop")

Syntax = Literal["json", "json with comments", "toml"]


class Host(NamedTuple):
    name: str
    title: str
    program: str
    folder: Path
    mcp_file: Path
    mcp_key: str = "mcpServers"
    hooks_file: Path | None = None
    recall_events: tuple[str, ...] = ("SessionStart", "UserPromptSubmit")
    capture_events: tuple[str, ...] = ("Stop", "PreCompact", "SessionEnd")
    groups_hooks: bool = True  # Whether an event lists groups of hooks, or the hooks themselves.
    allows_comments: bool = False
    next_step: str = ""

    @property
    def is_installed(self) -> bool:
        return self.folder.is_dir() or self.mcp_file.exists() or bool(shutil.which(self.program))

    def syntax_of(self, file: Path) -> Syntax:
        return "toml" if file.suffix == ".toml" else "json with comments" if self.allows_comments else "json"


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def known_hosts() -> dict[str, Host]:
    home = Path.home()
    is_mac = sys.platform == "darwin"
    applications = home / "Library/Application Support" if is_mac else _folder("XDG_CONFIG_HOME", home / ".config")
    claude, codex = _folder("CLAUDE_CONFIG_DIR", home / ".claude"), _folder("CODEX_HOME", home / ".codex")
    gemini, cursor = _folder("GEMINI_CLI_HOME", home) / ".gemini", home / ".cursor"
    hosts = [
        Host(
            "claude-code",
            "Claude Code",
            "claude",
            claude,
            mcp_file=_folder("CLAUDE_CONFIG_DIR", home) / ".claude.json",
            hooks_file=claude / "settings.json",
        ),
        Host(
            "codex",
            "Codex",
            "codex",
            codex,
            mcp_file=codex / "config.toml",
            mcp_key="mcp_servers",
            hooks_file=codex / "hooks.json",
            next_step="Codex runs new hooks only once you trust them. It asks when it starts, or under /hooks.",
        ),
        Host(
            "gemini",
            "Gemini CLI",
            "gemini",
            gemini,
            mcp_file=gemini / "settings.json",
            hooks_file=gemini / "settings.json",
            recall_events=("SessionStart", "BeforeAgent"),
            capture_events=("AfterAgent", "SessionEnd"),  # Its PreCompress comes before every call of the model.
            allows_comments=True,
        ),
        Host(
            "cursor",
            "Cursor",
            "cursor",
            cursor,
            mcp_file=cursor / "mcp.json",
            hooks_file=cursor / "hooks.json",
            recall_events=("sessionStart", "beforeSubmitPrompt"),
            capture_events=("stop", "preCompact", "sessionEnd"),
            groups_hooks=False,
            allows_comments=True,
        ),
        Host(
            "vscode",
            "VS Code",
            "code",
            applications / "Code",
            mcp_file=applications / "Code/User/mcp.json",
            mcp_key="servers",
            hooks_file=home / ".copilot/hooks/musespace.json",
            capture_events=("Stop", "PreCompact"),
            groups_hooks=False,
            allows_comments=True,
        ),
        Host(
            "claude-desktop",
            "Claude Desktop",
            "claude-desktop",
            applications / "Claude",
            mcp_file=applications / "Claude/claude_desktop_config.json",
            recall_events=(),
            capture_events=(),
        ),
    ]
    return {host.name: host for host in hosts}
