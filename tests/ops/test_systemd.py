"""Running as a system service, and from a shell."""

import os
import shlex
import subprocess

import pytest

from tests.harness import require_program


def directives(unit):
    return dict(line.split("=", 1) for line in unit.splitlines() if "=" in line and not line.startswith("#"))


@pytest.mark.parametrize("data", ["/var/lib/musespace/data", "my 100% $HOME/muses"])
def test_the_unit_passes_systemds_checks_and_is_rated_well(new_appliance, tmp_path, data, system_programs):
    analyze, unit = require_program("systemd-analyze"), tmp_path / "musespace.service"
    unit.write_text(new_appliance().run("systemd-unit", "--data", data).stdout)
    verified = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0, verified.stderr
    assert "musespace" not in verified.stderr
    rated = subprocess.run(
        [analyze, "security", "--offline=true", "--threshold=25", unit], capture_output=True, text=True
    )
    assert rated.returncode == 0, rated.stdout


def test_the_unit_serves_this_instance_and_unpacks_where_nothing_cleans_or_forbids_it(new_appliance, tmp_path):
    site = new_appliance("--backups", "far away").start()
    site.stop()
    unit = directives(site.run("systemd-unit", "--user", "muses").stdout)
    assert unit["User"] == "muses"
    assert shlex.split(unit["ReadWritePaths"]) == [
        f"-{path}" for path in (site.data, site.authority, tmp_path / "far away")
    ]
    assert (unit["Environment"], unit["CacheDirectory"]) == ("XDG_CACHE_HOME=%C/%N TMPDIR=%C/%N", "%N")
    *site.program, serve, option, data = shlex.split(unit["ExecStart"])
    assert (serve, option, data) == ("serve", "--data", str(site.data))
    site.start()


def test_a_name_cannot_add_a_line_to_the_unit(new_appliance):
    for arguments in (("--data", "x\nExecStartPost=/bin/true"), ("--user", "x\nUser=root")):
        assert new_appliance().run("systemd-unit", *arguments, exits=2).stdout == ""


@pytest.mark.parametrize(
    ("shell", "script", "expected"),
    [
        (
            "bash",
            'eval "$(appliance completion bash)"; COMP_WORDS=(appliance restore-d); COMP_CWORD=1;'
            ' _appliance_completion appliance; echo "${COMPREPLY[@]}"',
            "restore-drill",
        ),
        ("fish", "appliance completion fish | source; complete --do-complete 'appliance serve --dom'", "--domain"),
        (
            "zsh",
            'autoload compinit; compinit -uD; eval "$(appliance completion zsh)"; words=(appliance muse jo); CURRENT=3;'
            " _describe() { echo $completions_with_descriptions }; $_comps[appliance]",
            "join:Register",
        ),
    ],
    ids=["bash", "fish", "zsh"],
)
def test_a_shell_completes_commands_and_options(program, tmp_path, shell, script, expected, system_programs):
    (tmp_path / "appliance").write_text(f'#!/bin/sh\nexec {shlex.join(program)} "$@"\n')
    (tmp_path / "appliance").chmod(0o700)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    done = subprocess.run([require_program(shell), "-c", script], capture_output=True, text=True, env=env, cwd="/")
    assert done.stdout.split()[:1] == [expected], done.stdout + done.stderr
