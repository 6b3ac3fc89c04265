import json
import re
import sys
import tomllib

import pytest

from appliance.hosts import entries, json_edits
from appliance.hosts.entries import HostSettings, Traces
from appliance.hosts.known import NAMES, known_hosts
from appliance.hosts.settings_files import UnusableFile

APPLICATIONS = "Library/Application Support" if sys.platform == "darwin" else ".config"
THEIR_HOOK = {"type": "command", "command": "say 'déjà vu'"}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


class Owner:
    def __init__(self, name, home):
        self.host, self.home, self.traces = known_hosts()[name], home, Traces()

    def change(self, how, **options):
        settings = HostSettings(self.host, self.home / f"my keys/identity.{self.host.name}.json", self.traces)
        getattr(settings, how)(**options)
        settings.save()
        self.traces = settings.traces
        return settings.changes

    def everything(self):
        return {path: path.is_file() and path.read_bytes() for path in self.home.rglob("*")}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def values(path):
    text = path.read_text(encoding="utf-8-sig")
    return tomllib.loads(text) if path.suffix == ".toml" else json.loads(json_edits.plain(text))


def fill(host):
    """Files as people save them."""
    theirs = {"hooks": [THEIR_HOOK]} if host.groups_hooks else THEIR_HOOK
    hooks = {"hooks": {"SessionStart": [theirs], "sessionStart": [theirs], "Stop": []}, "big": 1e100}
    servers = {host.mcp_key: {"musespace": {"command": "mine"}}}
    for path in filter(None, (host.mcp_file, host.hooks_file)):
        content = (hooks if path == host.hooks_file else {}) | (servers if path == host.mcp_file else {})
        text = json.dumps(content, indent=4, ensure_ascii=False).replace("\n", "\r\n")
        if path.suffix == ".toml":
            text = '# Mine\nmodel = "o9"  # Fast\n\n[mcp_servers.musespace]\ncommand = "mine"\n\n[tui]\nbell = true\n'
        write(path, "\ufeff" + "// Mine\r\n" * host.allows_comments + text)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("has_files", [False, True])
def test_everything_else_stays_a_second_run_changes_nothing_and_undo_gives_back_every_byte(name, has_files, home):
    owner = Owner(name, home)
    host = owner.host
    if has_files:
        fill(host)
    before = owner.everything()

    assert owner.change("install", capture=True)
    servers = values(host.mcp_file)[host.mcp_key]
    assert "--memory-only" in servers.pop("musespace-memory" if has_files else "musespace")["args"]
    assert servers == ({"musespace": {"command": "mine"}} if has_files else {})
    for event in (*host.recall_events, *host.capture_events):
        *theirs, ours = values(host.hooks_file)["hooks"][event]
        assert (
            f"--host {name} --identity '{home}/my keys/" in (ours["hooks"][0] if host.groups_hooks else ours)["command"]
        )
        assert len(theirs) == (has_files and event.lower() == "sessionstart")

    installed = owner.everything()
    assert owner.change("install", capture=True) == [] and owner.everything() == installed
    owner.change("uninstall")
    assert owner.everything() == before


def test_a_later_run_follows_a_moved_executable_and_a_change_of_mind(home, monkeypatch):
    owner = Owner("codex", home)
    owner.change("install", capture=True)
    config = owner.host.mcp_file
    config.write_text(config.read_text() + "startup_timeout_sec = 30\n\n[tui]\nbell = true\n")
    monkeypatch.setattr(entries, "installed_command", lambda: ["/opt/appliance"])

    owner.change("install", capture=False)
    ((_, server),) = values(config)["mcp_servers"].items()
    assert (server["command"], server["startup_timeout_sec"]) == ("/opt/appliance", 30)
    commands = {
        event: [group["hooks"][0]["command"][:15] for group in groups]
        for event, groups in values(owner.host.hooks_file)["hooks"].items()
    }
    assert commands == {"SessionStart": ["/opt/appliance "], "UserPromptSubmit": ["/opt/appliance "]}

    owner.change("uninstall")
    assert values(config) == {"tui": {"bell": True}}


def test_a_hook_of_ours_that_was_written_by_hand_gives_way_and_comes_back(home):
    owner = Owner("claude-code", home)
    by_hand = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "/bin/appliance muse hook"}]}]}}
    write(owner.host.hooks_file, json.dumps(by_hand))
    owner.change("install", capture=False)
    assert len(values(owner.host.hooks_file)["hooks"]["SessionStart"]) == 1
    owner.change("uninstall")
    assert values(owner.host.hooks_file) == by_hand


def test_a_link_stays_a_link_and_a_file_keeps_its_mode(home):
    owner = Owner("gemini", home)
    write(real := home / "dotfiles/gemini.json", "")
    real.chmod(0o644)
    owner.host.folder.mkdir()
    owner.host.mcp_file.symlink_to(real)
    owner.change("install", capture=True)
    assert owner.host.mcp_file.is_symlink() and real.stat().st_mode & 0o777 == 0o644 and "hooks" in values(real)


@pytest.mark.parametrize(
    ("name", "file", "text"),
    [
        ("claude-code", ".claude/settings.json", '{"model": "opus",}'),
        ("claude-code", ".claude/settings.json", '{"hooks": []}'),
        ("claude-code", ".claude/settings.json", '{"hooks": {"Stop": null}}'),
        ("claude-code", ".claude.json", "[]"),
        ("codex", ".codex/config.toml", "model = "),
        ("vscode", f"{APPLICATIONS}/Code/User/mcp.json", '{"servers": {'),
    ],
)
def test_a_file_that_cannot_be_parsed_is_named_and_nothing_is_touched(name, file, text, home):
    owner = Owner(name, home)
    write(home / file, text)
    before = owner.everything()
    with pytest.raises(UnusableFile, match=re.escape(str(home / file))):
        owner.change("install", capture=True)
    assert owner.everything() == before
