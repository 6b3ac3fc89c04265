"""The instance that `appliance setup` makes. CI also runs this against the built executable."""

import json
import shlex
import shutil
import socket

import httpx
import pytest


def test_it_starts_once_for_all_who_ask_and_never_as_an_empty_one(home):
    said = home.setup("claude-code", input="\ny\n")
    assert "[Y/n]" in said and "wrote a test memory and recalled it" in said and "appliance offsite" in said
    assert "Stop" in home.json(".claude/settings.json")["hooks"]
    assert "registration_closed" in home.run(
        "muse", "join", home.instance.url, "--handle", "eve", "--identity", "eve.json", exits=1
    )
    assert "setup" not in home.run("muse", "recall", "test appliance setup")
    home.run("muse", "remember", "The kettle is blue")

    home.kill()
    command = [*home.program, "muse", "recall", "kettle", "--identity"]
    identities = [home.identity, home.identity.with_suffix(".claude-code.json")] * 2
    stray = {"APPLIANCE_LISTEN": "127.0.0.1:9", "XDG_DATA_HOME": str(home.folder / "elsewhere")}
    askers = [home.start([*command, identity], stray) for identity in identities]
    assert all("is blue" in home.finish(asker) for asker in askers)
    logs = [home.instance.log.with_suffix(suffix).read_text() for suffix in (".log.old", ".log")]
    assert "Your recovery key" in logs[0] and logs[1].count("MuseSpace is at") == 1 and "Error" not in logs[1]

    said = home.setup("--undo", "--yes")
    assert not (home.folder / ".claude").exists() and not home.instance.stop()
    with socket.create_server(("127.0.0.1", home.port)) as stranger:
        assert "musespace.log says why" in home.run("muse", "recall", "kettle", exits=1)
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()
    away = home.data.rename(home.folder / "away")
    assert "missing from" in home.run("muse", "recall", "kettle", exits=1)
    assert "missing from" in home.setup("--yes", exits=2) and not home.data.exists()
    away.rename(home.data)
    assert "is blue" in home.run("muse", "recall", "kettle")
    assert [key["name"] for key in json.loads(home.run("muse", "keys", "--json"))["items"]] == [None, None, None]


def test_the_kit_alone_brings_back_the_memory_of_a_dead_laptop(new_home, tmp_path):
    old, new = new_home("old"), new_home("new")
    assert "No host was found" in old.setup("--yes")
    (old.folder / "note.md").write_text("# Shed\n\nThe key is under the fern.\n\nThe roof leaks.\n")
    old.run("muse", "remember", "--from", "note.md")
    old.run("muse", "forget", "--about", "fern", "--yes")
    old.run("offsite", tmp_path / "usb")
    kit = old.run("recovery-kit")
    assert "--kit" in old.setup("--yes", "--identity", "another.json", exits=2)
    old.stop()  # If it were killed, the restore would first wait to be sure of that.
    shutil.copy(old.folder / "note.md", new.folder)
    shutil.rmtree(old.folder)

    (new.folder / "recovery.key").write_text(kit.replace("\n", "\r\n"))
    restore, setup = (shlex.split(line)[2:] for line in kit.splitlines() if line.startswith("#     appliance"))
    new.run(*restore)
    assert "--kit" in new.run("setup", "--yes", exits=2)
    assert "wrote a test memory" in new.run(*setup, "codex", "--yes")
    new.run("muse", "remember", "--from", "note.md")
    found = new.run("muse", "recall", "shed")
    assert found.count("roof leaks") == 1 and "fern" not in found
    assert spare_key_in(new.run("recovery-kit")) == spare_key_in(kit) != []

    new.run("muse", "spare-key", "--out", "mine.key")
    kit = new.run("recovery-kit")
    assert spare_key_in(kit) == [] and "--key-file SPARE" in kit


def spare_key_in(kit):
    return [line for line in kit.splitlines() if line.startswith("# |")]


def test_it_reaches_its_bucket_when_a_program_without_the_credentials_starts_it(home, bucket):
    home.setup("--yes")
    home.run("offsite", bucket.url, env=bucket.env)
    home.kill()
    record = home.run("muse", "remember", "The kettle is blue", env={"AWS_ACCESS_KEY_ID": "a project's own"})
    home.run("muse", "forget", record.strip(), "--yes")
    assert httpx.get(f"{home.instance.url}/readyz", trust_env=False).is_success
