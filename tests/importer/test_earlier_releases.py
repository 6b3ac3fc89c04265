"""What 0.1.0 and 0.2.0 imported is neither doubled nor revived. Those releases wrote the files used here."""

import copy
import json
import shutil
from pathlib import Path

import pytest

from appliance.importer import old_keys
from appliance.storage import migrations
from tests.harness import ok
from tests.importer.owners import SYNC, Owner, counts
from tests.importer.samples import Read

STORED = Path(__file__).with_name("earlier_releases")
since_0_2 = pytest.mark.parametrize("ada", ["0.2.0"], indirect=True)


@pytest.fixture(params=["0.1.0", "0.2.0"])
def ada(request, tmp_path, new_instance):
    shutil.unpack_archive(STORED / f"{request.param}.tar.xz", tmp_path)
    ada = Owner.__new__(Owner)
    ada.handle, ada.path, ada.folder, ada.version = "ada", tmp_path / "ada.json", tmp_path / "notes", request.param
    ada.site = new_instance()
    migrations.migrate(ada.site.database)
    ada.site.start()
    ada.follow(ada.site)
    return ada


def texts_and_ids(member):
    return member.current("id")


def assert_no_secret(member):
    assert [text for text in member.current() if "Secret" in text] == []


@pytest.mark.parametrize("flags", [(), SYNC], ids=["plain", "sync"])
def test_the_same_files_add_nothing_and_are_followed_from_then_on(ada, flags):
    before = set(texts_and_ids(ada))
    result = ada.load({}, *flags)
    assert result["forgotten"] == {"0.1.0": 3, "0.2.0": 6}[ada.version]
    # Without --sync, 0.2.0 wrote an edit beside its old record, and left a record under its old heading.
    gone, new = before - set(texts_and_ids(ada)), set(texts_and_ids(ada)) - before
    changed = [sorted(text for text, _ in some) for some in (gone, new)]
    assert changed == {"0.1.0": [[], []], "0.2.0": [["Iron 10 mg", "Stays"], ["Stays"]]}[ada.version]
    assert counts(ada.load({}, *flags)).keys() == {"already_present", "forgotten"}
    assert "Trip" in ada.text("recall", "Plans")  # An outer heading, which neither release made searchable.

    later = (ada.folder / "Ada.md").read_text().replace("Soon", "Later").replace("[ ]", "[x]")
    ada.load({"Ada.md": later, "Di.md": "Tea\n\nGo"}, *flags)
    assert {("Tea", "Di"), ("Trip", "Later")} <= set(ada.current("subject"))
    assert ("Trip", "Soon") not in ada.current("subject")
    assert_no_secret(ada)


def test_a_machine_with_no_state_file_adds_nothing(ada):
    laptop, before = ada.elsewhere("laptop"), texts_and_ids(ada)
    shutil.copytree(ada.folder, laptop.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("renamed.md"))
    assert laptop.load({}, *SYNC)["written"] == 0
    assert texts_and_ids(ada) == before


def test_a_line_that_was_dropped_for_its_second_subject_now_loads_and_again_loads_the_forgotten(ada, tmp_path):
    for subject, written in (("Bob", 1), ("Ana", 0), ("Bob", 0)):
        assert ada.json("remember", "--from", tmp_path / subject.lower(), "--subject", subject)["written"] == written
    assert [subject for text, subject in ada.current("subject") if text == "Shared"] == ["Ana", "Bob"]
    ada.load({}, "--again", "--yes")
    assert {"Secret plan", "Secret song", "Secret line"} <= set(ada.current())
    assert counts(ada.load({})).keys() == {"already_present"}


def test_two_machines_with_copies_of_the_old_identity_file_agree_on_new_notes(ada):
    laptop, files = ada.elsewhere("laptop"), {"new.md": "# New\nSecret news\n\nOther news"}
    laptop.load(files)
    laptop.forget("Secret news")
    laptop.json("rotate")
    keys = {name: json.loads(laptop.path.read_text())[name] for name in ("secret", "former_secrets", "memberships")}
    ada.path.write_text(json.dumps(json.loads(ada.path.read_text()) | keys))
    ada.load(files)
    assert ada.current().count("Other news") == 1
    assert_no_secret(ada)


@since_0_2
@pytest.mark.parametrize("way", ["laptop.json", "spare.key"])
def test_an_agents_file_and_a_spare_key_of_that_release_know_what_it_imported(ada, tmp_path, way):
    other, before = copy.copy(ada), texts_and_ids(ada)
    other.path = tmp_path / way.replace(".key", ".json")
    if way == "laptop.json":
        other.follow(ada.site)
    else:
        other.run("recover", ada.site.url, "--handle", "ada", "--key-file", tmp_path / way)
    assert other.load({"renamed.md": None}, *SYNC)["written"] == 0
    assert texts_and_ids(other) == before


def test_forget_from_undoes_what_that_release_imported_even_with_no_state_file(ada):
    laptop, before = ada.elsewhere("laptop"), set(ada.current())
    laptop.json("forget", "--from", ada.folder / "Ada.md", "--yes")
    gone, text = before - set(ada.current()), (ada.folder / "Ada.md").read_text()
    assert any(one.startswith("Trip") for one in gone)
    assert all(one in text for one in gone)


def old_keys_known_to(member, keys):
    """By each way in which the server can show that an Idempotency-Key has been used."""
    agent = member.agent
    listed = {item["key"] for item in ok(agent.post("/v1/me/memory/used-keys", {"keys": keys}))["items"]}
    looked_up = {key for key in keys if agent.get(f"/v1/me/memory/operations/{key}").status_code != 404}
    assert listed == looked_up
    return listed


def test_a_narrow_key_from_after_the_upgrade_cannot_confirm_a_guess_at_a_note(ada):
    guesses = sorted({key for note in Read(ada.folder).notes for key in old_keys.of(note)})
    right = sorted(old_keys_known_to(ada, guesses))
    assert len(right) > 5
    guesser = ada.elsewhere("guesser", "--name", "guesser", "--scopes", "memory:read,memory:write")
    assert old_keys_known_to(guesser, guesses) == set()
    assert guesser.agent.post("/v1/me/memory/batch", {"items": []}, key=right[0]).is_success
    for key in right[1:]:
        assert guesser.agent.remember("A guess", key=key) == guesser.agent.remember("A guess", key=key)
    ada.json("grant", "--scopes", "memory:write")  # The owner's own file is no stranger, whatever its scopes.
    assert old_keys_known_to(ada, guesses) == set(right)


@since_0_2
def test_a_narrow_key_from_before_the_upgrade_knows_what_it_imported_and_so_does_its_renewal(ada, tmp_path):
    laptop, before = copy.copy(ada), texts_and_ids(ada)
    laptop.path = tmp_path / "renewed.json"
    ada.json("grant", "--name", "laptop", "--scopes", "memory:write", "--out", laptop.path)
    assert laptop.load({"renamed.md": None})["written"] == 0
    assert texts_and_ids(ada) == before
    ada.site.backup()
    assert ada.site.json("restore-drill")["ok"]
