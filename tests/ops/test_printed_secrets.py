"""A shell makes a redirected file readable to all, so a command that prints a secret closes it first."""

from contextlib import redirect_stdout

import pytest

from appliance.cli.main import appliance
from tests.ops.machine import DATA, machine  # noqa: F401


@pytest.mark.parametrize(
    ("command", "mode"),
    [("recovery-kit", 0o600), ("admin", 0o600), ("invite create", 0o600), ("config show", 0o600), ("backups", 0o644)],
)
def test_a_file_that_gets_a_secret_is_private(server, tmp_path, command, mode):
    (path := tmp_path / "printed").touch()
    path.chmod(0o644)
    with path.open("w") as file, redirect_stdout(file):
        appliance([*command.split(), "--data", str(server.data)], standalone_mode=False)
    assert (path.stat().st_mode & 0o777, bool(path.read_text())) == (mode, True)


def test_under_sudo_the_kit_is_private_and_fixes_are_ready_to_paste(machine):  # noqa: F811
    machine.install("--set drill_days=0")
    kept = machine.sh("umask 022; sudo appliance recovery-kit > recovery.key; stat -c '%a %U' recovery.key")
    assert (kept.stdout, kept.stderr) == ("600 root\n", "")

    machine.sh(f"chown root {DATA}/keys/signing.key; chmod 644 {DATA}/keys/signing.key")
    names = {"drill_off", "file_owner", "key_permissions"}
    fixes = {one["name"]: one["fix"].split("`")[1::2] for one in machine.json("status")["findings"]}
    assert fixes["drill_off"] == ["sudo appliance config set drill_days 7", "sudo systemctl restart musespace"]
    machine.sh("\n".join(command for name in sorted(names, reverse=True) for command in fixes[name]))
    assert not names & {one["name"] for one in machine.json("status")["findings"]}
