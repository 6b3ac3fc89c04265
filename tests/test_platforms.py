"""What can be checked quickly about the workflow and the scripts that test other platforms, which CI does not run."""

import os
import re
import subprocess
import sys

import pytest
import yaml

from tests.harness import ROOT, require_program, unavailable

WORKFLOW = ROOT / ".github/workflows/platforms.yml"
STORIES = ["tests/platforms/on_systemd.py", "tests/platforms/on_arm.py"]


def run(*command, **options):
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **options)


def test_actionlint_finds_no_fault_in_the_workflow_or_its_commands(system_programs):
    installed = run("packaging/test-actionlint")
    if installed.returncode:
        unavailable(installed.stderr)
    actionlint = [installed.stdout.strip(), "-shellcheck", require_program("shellcheck"), "-"]
    sound = run(*actionlint, input=WORKFLOW.read_text())
    assert (sound.returncode, sound.stdout + sound.stderr) == (0, "")

    spoiled = WORKFLOW.read_text().replace("macos-15", "macos-51").replace('"$EXECUTABLE"', "$EXECUTABLE")
    assert {"[runner-label]", "[shellcheck]"} <= set(run(*actionlint, input=spoiled).stdout.split())


def test_the_workflow_pins_its_actions_may_only_read_and_names_files_that_exist():
    workflow = yaml.safe_load(WORKFLOW.read_text())
    jobs = workflow["jobs"].values()
    actions = [step["uses"] for job in jobs for step in job["steps"] if "uses" in step]
    assert actions and [action for action in actions if not re.search("@[0-9a-f]{40}$", action)] == []
    assert workflow["permissions"] == {"contents": "read"} and not any(job.get("permissions") for job in jobs)
    named = re.findall(r"\b(?:packaging|tests|docs)/[\w/.-]*\w", WORKFLOW.read_text())
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_shellcheck_finds_no_fault_in_the_scripts(system_programs):
    files = [file for folder in ("packaging", "tests/platforms") for file in (ROOT / folder).rglob("*")]
    scripts = [file for file in files if file.is_file() and file.read_bytes().startswith(b"#!/bin/sh")]
    assert ROOT / "packaging/test-systemd" in scripts
    options = ["--external-sources", "--check-sourced", "--source-path=SCRIPTDIR"]
    checked = run(require_program("shellcheck"), *options, *scripts)
    assert checked.returncode == 0, checked.stdout


@pytest.mark.slow
def test_the_platforms_tests_still_load_and_refuse_to_run_outside_their_scripts():
    """They mount over /etc/hosts and listen on port 443, which is safe only in the scripts' namespaces."""
    outside = {name: value for name, value in os.environ.items() if name != "DEBIAN_ROOT"}
    done = run(sys.executable, "-m", "pytest", *STORIES, env=outside)
    assert re.search(r"collected \d+ items\n", done.stdout), done.stdout
    assert "Start these tests with packaging/test-systemd" in done.stdout and done.returncode != 0
