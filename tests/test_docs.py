"""The manual points only at things that exist."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from appliance.cli.main import appliance

ROOT = Path(__file__).resolve().parent.parent
README = ROOT / "README.md"
CHANGELOG = ROOT / "docs/changelog.md"
INDEX = ROOT / "docs/README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """Each link within the project, as a file and the heading that it names, if any."""
    for target in re.findall(r"\]\(([^):]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path)


def test_the_index_lists_every_page():
    assert set(PAGES) - {README, INDEX} <= {path for path, _ in links(INDEX)}
    assert INDEX in {path for path, _ in links(README)}


def test_the_pages_that_the_code_points_at_exist():
    files = [file for folder in ("appliance", "packaging", "tests") for file in (ROOT / folder).rglob("*")]
    texts = [file.read_text() for file in files if file.suffix in {".py", ".sql", ".js", ".html", ".txt", ".yaml"}]
    named = {name for text in texts for name in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", text)}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_reference_of_commands_is_current():
    generator = runpy.run_path(str(ROOT / "packaging/generate_reference.py"))
    written = generator["generate"]()
    assert "## appliance muse home set\n" in written
    assert generator["PAGE"].read_text() == written, "Run `.venv-dev/bin/python packaging/generate_reference.py`."


def mistakes_in(typed):
    """The words of a command line that are not one of its subcommands or options."""
    command, words = appliance, typed.split()
    while isinstance(command, click.Group) and words and re.fullmatch("[a-z][a-z-]*", words[0]):
        if not (command := command.get_command(click.Context(command), words[0])):
            return words[:1]
        words.pop(0)
    options = {"--help", *(name for param in command.params for name in (*param.opts, *param.secondary_opts))}
    return [word for word in words if re.fullmatch("--[a-z-]+", word) and word not in options]


def test_the_commands_and_options_that_the_manual_shows_exist():
    assert (mistakes_in("muse remeber tea"), mistakes_in("muse recall --lmit 3")) == (["remeber"], ["--lmit"])
    shown = set()
    for page in PAGES:
        for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
            shown |= set(re.findall(r"(?<!dist/)\bappliance ([^\n#;|)]+)", block.replace("\\\n", " ")))
        shown |= set(re.findall(r"`(?:sudo )?(?:\./)?appliance ([^`]+)`", prose(page)))
    assert len(shown) > 100
    assert {typed: mistakes for typed in shown if (mistakes := mistakes_in(typed))} == {}


def test_only_the_changelog_speaks_of_releases():
    releases = re.findall(r"^## (\d[\d.]+)", CHANGELOG.read_text(), re.MULTILINE)
    assert len(releases) > 1
    named = re.compile(rf"(?<![\d.])({'|'.join(map(re.escape, releases))})(?!\d)")
    assert [page for page in PAGES if named.search(page.read_text())] == [CHANGELOG]


def test_the_tests_that_the_manual_names_exist():
    files = list((ROOT / "tests").rglob("test_*.py"))
    known = {file.stem for file in files}
    known |= {name for file in files for name in re.findall(r"def (test_\w+)", file.read_text())}
    prose = [re.sub(r"```python.*?```", "", page.read_text(), flags=re.DOTALL) for page in PAGES]
    named = {name for text in prose for name in re.findall(r"\btest_\w+", text)}
    assert named
    assert named - known == set()


def test_every_benchmark_has_its_command_on_the_performance_page():
    named = set(re.findall(r"-m tests\.benchmarks\.(\w+)", (ROOT / "docs/project/performance.md").read_text()))
    files = (ROOT / "tests/benchmarks").glob("*.py")
    assert named == {file.stem for file in files if "__main__" in file.read_text()}


@pytest.mark.slow
def test_the_example_in_the_guide_for_contributors_works(tmp_path):
    for folder in ("appliance", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    blocks = re.findall(
        r"```\w+\n(?:#|--) ([\w/.]*\w).*\n([^`]*)```", (ROOT / "docs/project/contributing.md").read_text()
    )
    for path, code in blocks:
        with (tmp_path / path).open("a") as file:
            file.write(code)
    features = tmp_path / "appliance/server/features.py"
    listed = features.read_text().replace("    account.FEATURE,", "    bookmarks.FEATURE,\n    account.FEATURE,")
    features.write_text(f"from appliance.social import bookmarks\n{listed}")
    command = [sys.executable, "-m", "pytest", "-q", blocks[-1][0]]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout + done.stderr
