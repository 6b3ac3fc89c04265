"""Folders as people keep them: what is left out, and what becomes of a file that cannot be read."""

import pytest

from appliance.importer import finding
from appliance.protocol.errors import BadUsage, Failure
from tests.importer.owners import SYNC, counts
from tests.importer.samples import Read, save, zipped

VAULT = {
    ".gitignore": "private/\n*.tmp.md\n/top.md\n\\\n",
    "a.md": "Kept",
    "a.tmp.md": "Ignored",
    "top.md": "Ignored",
    "private/.gitignore": "!b.md",
    "private/b.md": "Ignored",
    "work/.gitignore": "!*.tmp.md\r\nc.md\r\n",
    "work/b.tmp.md": "Let back in",
    "work/c.md": "Ignored",
    "work/top.md": "Not at the top",
}


def saved(folder, files):
    for name, content in files.items():
        save(folder / name, content)
    return folder


def test_what_git_ignores_stays_out_of_a_folder_and_of_a_zip(tmp_path):
    for path in (saved(tmp_path / "vault", VAULT), save(tmp_path / "vault.zip", zipped(VAULT))):
        assert Read(path).texts == ["Kept", "Let back in", "Not at the top"]


def test_a_repositorys_rules_hold_in_its_folders_unless_one_that_it_ignores_is_named(tmp_path):
    saved(tmp_path, {".git/info/exclude": "x.md", ".gitignore": "*.tmp.md\n/mine/", "mine/a.tmp.md": "Mine"})
    assert Read(saved(tmp_path / "notes", {"a.md": "Kept", "a.tmp.md": "Ignored", "x.md": "Ignored"})).texts == ["Kept"]
    assert Read(tmp_path / "mine").texts == Read(tmp_path / "mine" / "a.tmp.md").texts == ["Mine"]


@pytest.mark.parametrize("glob", ["old", "old/", "./old", "old/*.md", "**/b.md", "vault/old/", "{vault}/old"])
def test_exclude_takes_a_pattern_or_a_path_as_the_shell_completes_it(tmp_path, monkeypatch, glob):
    vault = saved(tmp_path / "vault", {"a.md": "Kept", "old/b.md": "Excluded"})
    monkeypatch.chdir(tmp_path)
    read = Read(vault, exclude=[glob.format(vault=vault)])
    assert (read.texts, read.skipped) == (["Kept"], {"paths that --exclude names": 1})


def test_an_apps_own_backups_and_drawings_stay_out(tmp_path):
    files = dict.fromkeys(["logseq/bak/pages/a/1.md", "logseq/version-files/a.md", "Plan.excalidraw.md"], "Deleted")
    files |= {"Sketch.md": "---\nexcalidraw-plugin: parsed\n---\nShapes", "backup.zip": zipped({"a.md": "Deleted"})}
    read = Read(saved(tmp_path, files | {"pages/a.md": "Kept"}))
    assert (read.texts, read.skipped["an app's own backups and drawings"]) == (["Kept"], 4)


def test_unreadable_files_are_each_named_the_rest_loads_and_a_sync_leaves_their_records(owner):
    owner.load({"a.md": "Tea", "b.md": "Go", "c.md": "Lyon", "d.jsonl": '"Rail"', "old/e.md": "Old", "f.md": "Gone"})
    broken = {"a.md": "---\ntags: ]\n---\nTea", "b.md": "---\na: [\n---\nGo", "c.md": "Ly\0on"}
    with pytest.raises(Failure) as failure:
        owner.load(broken | {"d.jsonl": '"Half"\n"Ra', "f.md": None, "g.md": "New"}, *SYNC, "--exclude", "old")
    assert failure.value.exit_code == 1
    named = [line.removeprefix(f"{owner.folder}/") for line in str(failure.value).splitlines()]
    assert [line[:4] for line in named] == ["a.md", "b.md", "c.md", "d.js", "4 pa"]
    assert "NUL" in named[2]
    assert (owner.current(), owner.trash()) == (["Go", "Lyon", "New", "Old", "Rail", "Tea"], ["Gone"])
    mended = {"a.md": "Tea", "b.md": "Go", "c.md": "Lyon", "d.jsonl": '"Rail"'}
    assert counts(owner.load(mended, *SYNC)) == {"already_present": 6}


def test_a_folder_that_is_too_deep_is_named_and_a_sync_leaves_its_records(owner, monkeypatch):
    owner.load({"a.md": "Tea", "b/c/d.md": "Deep"})
    monkeypatch.setattr(finding, "MAX_FOLDER_DEPTH", 1)
    with pytest.raises(Failure, match=r"b/c: it is more than \d+ folders deep"):
        owner.load({}, *SYNC)
    assert owner.current() == ["Deep", "Tea"]


def test_a_zip_within_a_zip_counts_against_the_same_limits(tmp_path):
    inner = zipped({"conversations.json": b" " * (9 << 20) + b"[]"})
    with pytest.raises(BadUsage, match=r"conversations-001.zip: it unpacks to over 200 times"):
        Read(save(tmp_path / "a.zip", zipped({f"conversations-00{number}.zip": inner for number in range(2)})))
    for _ in range(3):
        inner = zipped({"conversations-000.zip": inner})
    with pytest.raises(BadUsage, match="more than 3 zips deep"):
        Read(save(tmp_path / "a.zip", inner))


def test_a_zip_of_too_many_files_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(finding, "_MAX_ZIP_INDEX_BYTES", 1_000)
    with pytest.raises(BadUsage, match=r"it holds more than .* files"):
        Read(save(tmp_path / "a.zip", zipped({f"{number}.md": "Tea" for number in range(100)})))
