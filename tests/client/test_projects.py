import subprocess

import pytest

from appliance.client.projects import project_of
from tests.harness import require_program


@pytest.fixture
def git(tmp_path, monkeypatch, system_programs):
    monkeypatch.setenv("HOME", str(tmp_path))
    program = [require_program("git"), "-c", "user.name=Ada", "-c", "user.email=ada@muses.example"]

    def run(*words):
        subprocess.run([*program, *words], cwd=tmp_path, env={"HOME": str(tmp_path)}, check=True, capture_output=True)

    return run


def test_every_spelling_of_a_remote_gives_one_collection_without_its_password(git, tmp_path):
    git("init", "garden")
    git("-C", "garden", "remote", "add", "fork", "https://forge.example/bob/garden")
    git("-C", "garden", "remote", "add", "origin", "none")
    for url in (
        "git@forge.example:Ada/garden.git",
        "https://ada:kettle9blue@Forge.example/ada/garden/",
        "ssh://git@forge.example:2222/ada/garden.git",
    ):
        git("-C", "garden", "remote", "set-url", "origin", url)
        assert project_of(tmp_path / "garden/src/gone").readable == ["forge.example/ada/garden", "garden", "general"]


def test_worktrees_and_clones_share_a_collection_and_namesakes_do_not(git, tmp_path):
    git("init")  # Dotfiles.
    git("init", "work/app")
    git("init", "play/app")
    git("-C", "work/app", "commit", "--allow-empty", "-m", "Begin")
    git("-C", "work/app", "worktree", "add", "../../branch")
    git("clone", "work/app", "copy")
    folders = ("work/app/src", "branch", "copy", "play/app", "notes", "general", ".")
    names = [project_of(tmp_path / folder).collection for folder in folders]
    assert names == ["work/app", "work/app", "work/app", "play/app", "notes", "~/general", "~"]


def test_a_long_or_odd_name_is_fitted_and_stays_its_own(git, tmp_path):
    names = {project_of(tmp_path / start / end).collection for start in "ab" for end in ("x" * 80, "caf\udce9\n")}
    assert len(names) == 4 and all(len(name) <= 64 and name.isprintable() for name in names)
