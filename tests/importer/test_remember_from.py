import json

import pytest

from appliance.client.transport import Transport
from appliance.protocol.encoding import sha256_hex
from appliance.protocol.errors import BadUsage
from tests.commands import Member
from tests.harness import citing, note, ok

NOTES = """\
---
title: Notes
---
Loose thought,
on two lines.

# People
## Ada
- Likes tea
  - green
- Plays go

Bob
---
1. Likes tea

```
# not a heading

still code
```
# Buy string
"""


@pytest.fixture
def member(server, tmp_path):
    return Member(server.url, tmp_path)


def load(member, content, *flags, name="notes.jsonl"):
    if isinstance(content, list):
        content = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in content)
    path = member.path.with_name(name)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return member.json("remember", "--from", path, *flags)


def outcomes(result):
    return [item["outcome"] for item in result["items"]]


def held(member):
    return member.json("memory", "list")["items"][::-1]


def test_plain_lines_and_record_bodies_load_whole(member):
    lines = [{"text": "one\u2028line", "mood": "calm", "tags": ["own"]}, note("two", kind="claim", subject="Ada")]
    assert load(member, lines, "--tag", "batch", "--kind", "reflection")["written"] == 2
    assert [(record["payload"], record["kind"], record["tags"]) for record in held(member)] == [
        ({"text": "one\u2028line", "mood": "calm"}, "reflection", ["own", "batch"]),
        ({"text": "two"}, "claim", ["batch"]),
    ]


def test_a_rerun_adds_only_what_is_new_however_the_file_was_saved(member):
    first = load(member, [{"text": "a", "subject": "s"}, {"text": "b"}, {"text": "b"}])
    assert outcomes(first) == ["written", "written", "already_present"]
    resaved = '\ufeff{"text": "new"}\r\n\r\n{"text":"b"}\r\n{ "subject": "s", "text": "\\u0061" }'
    second = load(member, resaved, "--tag", "other", name="renamed.txt")
    assert outcomes(second) == ["written", "revised", "revised"]
    assert second["items"][2]["id"] == first["items"][0]["id"]
    assert len(held(member)) == 3


def test_another_spelling_of_an_accent_a_space_or_a_time_is_the_same_note(member):
    lines = [
        {"text": "caf\u00e9 noir", "occurred_at": "2026-01-02T03:00:00Z"},
        {"text": "cafe\u0301\u00a0noir", "occurred_at": "2026-01-02T08:30:00+05:30"},
        {"text": "caf\u00e9 noir", "occurred_at": "2026-01-03T03:00:00Z"},
    ]
    assert outcomes(load(member, lines)) == ["written", "already_present", "written"]


@pytest.mark.parametrize("flags", [(), ("--kind", "claim")])
def test_a_forgotten_line_stays_forgotten_and_is_reported(member, flags):
    lines = [{"text": "keep"}, {"text": "secret"}]
    member.json("forget", load(member, lines)["items"][1]["id"])
    assert outcomes(load(member, lines, *flags)) == ["revised" if flags else "already_present", "forgotten"]
    assert "line 2 was forgotten" in member.text("remember", "--from", member.path.with_name("notes.jsonl"))
    assert len(held(member)) == 1


BAD_LINES = {
    "truncated": b'{"text": "cut',
    "one JSON object": b'["text"]',
    "not blank": b'{"text": " "}',
    "kind": b'{"text": "x", "kind": "dream"}',
    "only for records of kind intention": b'{"text": "x", "status": "paused"}',
    "no field 'tag'": b'{"payload": {}, "tag": "x"}',
    "occurred_at": b'{"text": "x", "occurred_at": "01/02/2024"}',
    "split it": b'{"text": "%s"}' % (b"x" * 40_000),
    "nested": b'{"text": "x", "deep": %s}' % (b"[" * 32 + b"]" * 32),
    "not UTF-8": '{"text": "café"}'.encode("cp1252"),
    "mem_missing": b'{"text": "x", "sources": [{"id": "mem_missing", "revision": 1}]}',
}


@pytest.mark.parametrize("cause", BAD_LINES)
def test_a_bad_line_is_named_before_anything_is_written(member, cause):
    with pytest.raises(BadUsage, match=f"line 3: .*{cause}"):
        load(member, b'{"text": "good"}\n\n' + BAD_LINES[cause])
    assert held(member) == []


def test_markdown_gives_a_record_for_each_paragraph_and_item(member):
    load(member, NOTES, name="notes.md")
    assert [(record["payload"]["text"], record["subject"], record["thread"]) for record in held(member)] == [
        ("Loose thought,\non two lines.", "Notes", "Notes"),
        ("Likes tea\n  - green", "Ada", "People / Ada"),
        ("Plays go", "Ada", "People / Ada"),
        ("Likes tea", "Bob", "People / Bob"),
        ("```\n# not a heading\n\nstill code\n```", "Bob", "People / Bob"),
        ("Buy string", "Notes", "Notes"),
    ]
    assert len(member.agent.find("Ada")) == 2
    assert load(member, NOTES.replace("\n", " \r\n"), name="notes.md")["written"] == 0


@pytest.mark.parametrize("form", ["jsonl", "archive"])
def test_an_export_loads_with_its_citations_and_last_revisions(server, member, tmp_path, form):
    agent = member.agent
    early, source = agent.remember("draft"), agent.remember("source")
    agent.correct(early, "derived", sources=citing(source))  # Now it cites a later record.
    member.json("export", "--format", form, "--out", tmp_path / "export")
    file = tmp_path / "export" / "part-0.jsonl" if form == "archive" else tmp_path / "export"

    other = Member(server.url, tmp_path)
    assert outcomes(other.json("remember", "--from", file)) == ["written"] * 2
    copied, derived = held(other)
    assert (derived["payload"], derived["sources"]) == ({"text": "derived"}, citing(copied))
    assert outcomes(other.json("remember", "--from", file)) == ["already_present"] * 2
    other.json("forget", copied["id"])
    assert outcomes(other.json("remember", "--from", file)) == ["forgotten"] * 2

    assert outcomes(member.json("remember", "--from", file)) == ["already_present"] * 2
    ok(agent.forget(early))
    assert outcomes(member.json("remember", "--from", file)) == ["already_present", "forgotten"]
    assert (len(held(member)), held(other)) == (1, [])


def test_an_invalidated_record_is_not_passed_off_as_sound(server, member, tmp_path):
    source = member.agent.remember("source")
    member.agent.remember("derived", sources=citing(source))
    member.agent.correct(source, "corrected")
    other = Member(server.url, tmp_path)
    load(other, member.text("export", "--format", "jsonl"))
    assert [record["tags"] for record in held(other)] == [[], ["invalidated"]]
    with pytest.raises(BadUsage, match="--format jsonl"):
        load(other, member.text("export", "--format", "markdown"), name="export.md")


def test_notes_go_in_batches_and_those_written_singly_are_neither_doubled_nor_revived(member, monkeypatch):
    lines = [{"text": f"note {number}"} for number in range(120)]
    # The key that 0.1.0 gives a note.
    keys = ["note-1-" + sha256_hex(b'{"payload":{"text":"note %d"}}' % number) for number in range(2)]
    member.agent.remember("note 0", key=keys[0])
    ok(member.agent.forget(member.agent.remember("note 1", key=keys[1])))
    paths, send = [], Transport.send

    def recording(transport, method, target, *args, **options):
        paths.append(target.rpartition("/")[2])
        return send(transport, method, target, *args, **options)

    monkeypatch.setattr(Transport, "send", recording)
    assert outcomes(load(member, lines)) == ["already_present", "forgotten", *["written"] * 118]
    assert (paths.count("batch"), paths.count("records")) == (2, 0)


def test_the_day_of_an_import_is_not_when_its_undated_notes_happened(member, tmp_path):
    today = member.json("remember", "Fixed the login page")["id"]
    changelog = tmp_path / "CHANGES.md"
    changelog.write_text("# Version 1.2\n\n- Dropped Python 2.6\n\n# 2016-03-04\n\n- Added a plugin system\n")
    member.text("remember", "--from", changelog)
    assert [hit["id"] for hit in member.json("recall", "What did we do today?")["items"]] == [today]
    assert "plugin" in member.text("recall", "What happened in March 2016?")
    assert "Python 2.6" in member.text("recall", "python")
