"""`remember --from` and `remember -`: what they print, and what they leave when they stop."""

import json
import random

import pytest

from appliance.client.transport import Transport
from appliance.protocol.errors import BadUsage, Failure
from tests.commands import Member
from tests.importer.samples import chatgpt_conversation, save, zipped


@pytest.fixture
def member(server, tmp_path):
    return Member(server.url, tmp_path)


def texts(member):
    return [record["payload"]["text"] for record in member.json("memory", "list")["items"][::-1]]


def test_a_dry_run_shows_only_what_is_new_and_the_summary_says_what_was_skipped(member, tmp_path):
    folder = save(tmp_path / "notes" / "Ada.md", "Tea").parent
    member.text("remember", "--from", folder)
    save(folder / "2026-03-04.md", "- [ ] Call \x1b[2JBob #work\n- [ ] Call \x1b[2JBob #work")
    save(folder / "photo.png", b"\x89")
    assert member.text("remember", "--from", folder, "--dry-run").splitlines() == [
        f"{folder}/2026-03-04.md, line 1:  2026-03-04  intention (active)  Call \\x1b[2JBob #work  #work",
        "Would write 1 record; 2 already there.",
        "Read 2 files as markdown.",
        "Skipped .png files that are not in a known format: 1.",
    ]
    assert member.json("remember", "--from", folder, "--dry-run")["items"][0]["record"]["status"] == "active"
    assert texts(member) == ["Tea"]


def test_with_strict_one_bad_file_in_a_folder_writes_nothing(member, tmp_path):
    save(tmp_path / "notes" / "a.md", "Tea")
    save(tmp_path / "notes" / "z.json", '[{"text": "a"}, {"te')
    with pytest.raises(BadUsage, match=r"z.json, line 1, item 2: .*Nothing was written"):
        member.text("remember", "--from", tmp_path / "notes", "--strict")
    assert texts(member) == []


def test_standard_input_is_one_note_or_a_file(member):
    first = member.json("remember", "-", "--subject", "Ada", input="\ufeffLyon #home\r\n")
    assert (first["payload"], first["subject"]) == ({"text": "Lyon #home"}, "Ada")
    assert member.json("remember", "-", "--supersedes", first["id"], input="Porto")["supersedes"] == [first["id"]]
    for piped in ("text,who\nTea,Ada\n", '[{"text": "Go"}]', zipped({"a.md": "Zipped"})):
        assert member.json("remember", "-", input=piped)["written"] == 1
    assert member.json("remember", "--from", "-", input="One\n\nTwo")["written"] == 2
    for arguments, piped, cause in ((["-"], " \n", "no note"), (["-", "--sync"], "Tea", "not a file")):
        with pytest.raises(BadUsage, match=cause):
            member.text("remember", *arguments, input=piped)
    assert texts(member) == ["Lyon #home", "Porto", "Tea", "Go", "Zipped", "One", "Two"]


def test_an_import_stops_at_the_quota_and_later_sends_only_the_rest(live, tmp_path, monkeypatch):
    live.stop()
    live.env["APPLIANCE_MEMORY_QUOTA_MB"] = "1"
    live.start()
    member, noise = Member(live.url, tmp_path), random.Random(0)
    path = save(tmp_path / "chats.json", [chatgpt_conversation(n, noise.randbytes(15_000).hex()) for n in range(80)])
    with pytest.raises(Failure, match=r"item (\d+), message 1: .*quota.*resumes") as stopped:
        member.text("remember", "--from", path)
    kept = int(str(stopped.value).split("item ")[1].split(",")[0]) - 1
    assert 0 < kept < 80

    member.text("forget", "--tag", "chatgpt", "--yes")
    save(path, json.loads(path.read_text())[: kept + 5])
    sent, send = [], Transport.request

    def recording(transport, method, target, body=None, **options):
        sent.extend(body["items"] if target.endswith("/batch") else ())
        return send(transport, method, target, body, **options)

    monkeypatch.setattr(Transport, "request", recording)
    result = member.json("remember", "--from", path)
    assert (result["forgotten"], result["written"], len(sent)) == (kept, 5, 5)
