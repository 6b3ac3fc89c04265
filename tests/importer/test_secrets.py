import json

import pytest

from appliance.importer import read
from tests.client.credential_samples import made
from tests.commands import Member
from tests.importer.samples import save

TOKEN = f"ghp_{made(36)}"


@pytest.fixture
def member(server, tmp_path):
    return Member(server.url, tmp_path)


def stored(member):
    return member.json("memory", "list")["items"]


def test_credentials_are_masked_in_every_field_and_the_import_says_where(member, tmp_path):
    body = "\n".join([made(64), made(64), made(20)])
    key = f"-----BEGIN PGP PRIVATE KEY BLOCK-----\n\n{body}\n-----END PGP PRIVATE KEY BLOCK-----"
    save(tmp_path / "notes/keys.md", f"# Token {TOKEN}\n\nPush with {TOKEN}.\n\n{key}\n")
    save(tmp_path / "notes/logins.csv", "note,password\nThe router,swordfishes\n")
    said = member.run("remember", "--from", tmp_path / "notes")
    assert "keys.md, line 3: what looks like a credential is masked" in said.stderr
    everything = json.dumps(stored(member))
    assert "Push with [masked]." in everything and "The router" in everything
    assert [secret for secret in (TOKEN[-20:], body[:20], body[-20:], "swordfishes") if secret in everything] == []


def test_better_rules_load_nothing_again(member, tmp_path, monkeypatch):
    file = save(tmp_path / "keys.md", f"Push with {TOKEN}.")
    with monkeypatch.context() as earlier:
        earlier.setattr(read, "without_credentials", lambda content: content)
        member.text("remember", "--from", file)
    member.text("forget", stored(member)[0]["id"])
    member.text("remember", "--from", file)
    assert stored(member) == []


def test_one_that_is_remembered_on_purpose_stays_whole_through_an_export(member, server, tmp_path):
    member.text("remember", "-", input=f"Push with {TOKEN}")
    member.text("export", "--format", "jsonl", "--out", tmp_path / "all.jsonl")
    other = Member(server.url, tmp_path)
    other.text("remember", "--from", tmp_path / "all.jsonl")
    assert [record["payload"]["text"] for record in stored(other)] == [f"Push with {TOKEN}"]
