"""`appliance setup` with another's server."""

import json
import secrets
import subprocess

from appliance.client.muse import Muse
from appliance.hosts.news import WAITING
from tests.harness import Agent
from tests.messages.test_messages import send


def keys_of(home):
    return {key["name"]: key for key in json.loads(home.run("muse", "keys", "--json"))["items"]}


def test_it_shows_its_plan_and_changes_nothing_unless_it_is_confirmed(home, server):
    (home.folder / ".cursor").mkdir()
    plan = home.setup("--dry-run")
    assert "Cursor:" in plan and "Codex" not in plan and "make your own instance" in plan and "stop" in plan
    assert "--yes" in home.setup(exits=2)
    asked = home.setup("--server", server.url, input="\nn\n", exits=2)
    assert "operator can read it" in asked and "Credentials are masked. [y/N]" in asked and "stop" not in asked
    assert [path.name for path in home.folder.rglob("*")] == [".cursor"]


def test_each_host_gets_a_key_of_its_own_and_a_broken_file_stops_only_its_host(new_home, server):
    home, broken = new_home(), "[tui\n"
    (home.folder / ".codex").mkdir()
    (config := home.folder / ".codex/config.toml").write_text(broken)
    said = home.setup(
        "codex", "gemini", "--server", server.url, "--handle", f"m{secrets.token_hex(6)}", "--yes", exits=2
    )
    assert f"{config} is not TOML" in said and config.read_text() == broken and not home.data.exists()
    assert list(home.json(".gemini/settings.json")["hooks"]) == ["SessionStart", "BeforeAgent"]
    first = keys_of(home)
    assert "codex" not in first and first["gemini"]["scopes"] == [
        "counts",
        "memory:forget",
        "memory:read",
        "memory:write",
    ]
    send(server.join(), Agent(Muse.load(home.identity)))
    ((hook,),) = (group["hooks"] for group in home.json(".gemini/settings.json")["hooks"]["SessionStart"])
    start = json.dumps({"hook_event_name": "SessionStart", "cwd": str(home.folder)})
    told = subprocess.run(hook["command"], shell=True, env=home.env, input=start, capture_output=True, text=True)
    assert f"{WAITING} 1 sealed message." in told.stdout, told

    laptop = new_home("laptop")
    laptop.identity.parent.mkdir(parents=True)
    laptop.identity.write_bytes(home.identity.read_bytes())
    assert "Leave `appliance muse` with its memory at" in laptop.setup("--dry-run")
    laptop.setup("gemini", "--server", server.url, "--capture", "--yes")
    assert keys_of(home).keys() - first.keys() == {"gemini-2"} and keys_of(home)["gemini"] == first["gemini"]

    home.run("muse", "keys", "--revoke", "gemini-2")
    assert "wrote a test memory" in laptop.setup("--yes") and not laptop.data.exists()
    assert "AfterAgent" in laptop.json(".gemini/settings.json")["hooks"]
    laptop.setup("--undo", "--yes")
    assert keys_of(home) == first
