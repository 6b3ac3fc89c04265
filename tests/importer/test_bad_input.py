import stat
import zipfile

import pytest

from appliance.importer.formats import json_items
from appliance.protocol.errors import BadUsage
from tests.importer.samples import Read, chatgpt_conversation, save, zipped

DAMAGED = bytearray(zipped({"a.md": "Likes tea. " * 20}))
DAMAGED[40] ^= 0xFF

REFUSED = {
    r"a.json, line 3, item 2: .*truncated": '[\n{"text": "a"},\n{"text": "b',
    r"b.json, line 4, item 2: this JSON cannot be read": '[\n{"text": "a"},\n{"text": "b"\n "tags": []}\n]',
    r"c.json, line 1, item 1: .*nested more than 200": "[" * 100_000,
    r"d.json, item 2: .*`mapping`": [chatgpt_conversation(1, "a"), {"title": "b"}],
    r"e.json: it could be chatgpt or claude; say which with --format": [
        {"mapping": {}, "title": "", "chat_messages": []}
    ],
    r"f.json, item 1: it needs a .*has colour": [{"colour": "red"}],
    r"g.json, item 1: each note must be one JSON object": [1, 2],
    r"h.json, line 9001: this is not UTF-8": b"[" + b"        \n" * 9_000 + b'"caf\xe9"]',
    r"i.json, line 1, item 1: .*half of a character": '["\\ude00"]',
    r"package.json, item 1: it needs a": {"description": "A tool", "scripts": {"test": "true"}},
    r"a.csv, line 1: no header row": "Ada,Porto\nBob,Lyon\n",
    r"b.csv, line 3: it has more cells": "text,who\na,Ada\nb, c,Bob\n",
    r"c.csv, line 2: .*unclosed": 'text,who\n"a,Ada\nb,Bob\n',
    r"d.csv, line 2: '46085' is not a date": "text,date\na,46085\n",
    r"e.csv, row 1: two columns": "text,Text\na,b\n",
    r"a.txt: it could be csv or markdown": "Ada,Porto\nBob,Lyon\n",
    r"b.txt: its format is none of": "<!DOCTYPE html><p>Tea",
    r"a.yaml: its format is none of": "tea: green",
    r"a.md, line 3: its front matter is not YAML": "---\ntitle: a\ntags: ]\n---\nTea",
    r"b.md: its front matter cannot be read: .*line 2": "+++\ntitle = \n+++\nTea",
    r"c.md, line 1: .*nested too deeply": f"---\ntags: {'[' * 600}\n---\nTea",
    r"d.md, line 1: the aliases": f"---\na: &a {'x' * 9_000}\ntags: [{'*a, ' * 99}]\n---\nTea",
    r"e.md, line 2: it has a NUL character": "Tea\n\0",
    r"h.md, line 1: it has a NUL character": "\0" * 9 + "Tea",
    r"i.md, line 1: its front matter does not end": "---\n" + "a: b\n" * 20_000,
    r"k.json, line 90002, item 2: this JSON cannot be read": '["a",' + "\n" * 90_001 + "b]",
    r"a.jsonl, line 2, item 2: .*truncated": '"Tea"\n"Cof',
    r"f.md, line 1: .*nested too deeply": f"+++\n{'a.' * 30_000}a = 1\n+++\nTea",
    r"g.md: it has more than 100,000 lines": "---\n" + "a: b\n" * 100_000,
    r"f.csv, row 1: it has more than 1,000 columns": "text" + "," * 200_000,
    r"g.csv: it has more than 1,000,000 lines": "text" + "\n" * 1_000_001,
    r"j.json: it has no notes, and this is not understood: the field 'facts'": {"memory_files": [], "facts": ["Tea"]},
    r"a.png, line 1: this is not UTF-8": b"\x89PNG\r\n",
    r"a.zip: it is a damaged or unfinished zip": zipped({"a.md": "Tea"})[:50],
    r"b.zip/a.md cannot be read": bytes(DAMAGED),
    r"c.zip has no file in a known format": zipped({"a.png": "x", "inner.zip": zipped({"a.md": "Tea"})}),
    r"a.xlsx: it is an office document": zipped({"[Content_Types].xml": ""}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_file_that_cannot_be_read_whole_is_named_with_its_place_and_cause(tmp_path, message):
    name = message.replace("/", " ").split()[0].rstrip(",:")
    with pytest.raises(BadUsage, match=message):
        Read(save(tmp_path / name, REFUSED[message]))


def test_prose_is_not_taken_for_a_table_or_for_json(tmp_path):
    for text in (
        "Well, tea\nThen, home",
        "[12:00] Tea",
        "[[Ada]] came",
        "\tTea\n\tHome",
        "Note, tea is out\nWell, buy it",
    ):
        assert Read(save(tmp_path / "a.txt", text)).texts == [text.strip()]


def test_a_zip_bomb_and_an_endless_value_are_refused(tmp_path, monkeypatch):
    with pytest.raises(BadUsage, match="over 200 times its size"):
        Read(save(tmp_path / "a.zip", zipped({"a.md": b"a" * (17 << 20)})))
    monkeypatch.setattr(json_items, "MAX_ITEM_CHARACTERS", 100_000)
    assert len(Read(save(tmp_path / "a.json", ["a" * 20_000] * 10)).texts) == 10
    with pytest.raises(BadUsage, match="one value has over"):
        Read(save(tmp_path / "a.json", ["a" * 200_000]))


def test_nothing_outside_a_folder_or_a_zip_is_reached(tmp_path):
    secret, vault = save(tmp_path / "outside" / "secret.md", "Secret"), tmp_path / "vault"
    for name, content in {"a.md": "Tea", ".obsidian/b.md": "Hidden", "c.png": b"\x89", "d.json": {"zoom": 1}}.items():
        save(vault / name, content)
    (vault / "file.md").symlink_to(secret)
    (vault / "folder").symlink_to(secret.parent)
    read = Read(vault)
    assert read.texts == ["Tea"]
    assert read.skipped == {
        "hidden files and folders": 1,
        "links and special files": 2,
        ".png files that are not in a known format": 1,
        ".json files that are not in a known format": 1,
    }

    link = zipfile.ZipInfo("link.md")
    link.external_attr = stat.S_IFLNK << 16
    members = {"a.md": "Tea", "../outside/secret.md": "x", "..\\b.md": "x", str(secret): "x", link: str(secret)}
    read = Read(save(tmp_path / "vault.zip", zipped(members)))
    assert (read.texts, secret.read_text()) == (["Tea"], "Secret")
    assert read.skipped == {"files whose names lead out of the zip": 3, "links and special files": 1}
