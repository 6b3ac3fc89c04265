"""Which files share the owner's note secret. tests/importer/test_keys.py shows what that means for an import."""

import json
import shutil

import pytest

from appliance.client import identity, joining, note_secret
from appliance.client.key_files import load_key
from appliance.protocol.errors import BadUsage
from tests.cli.test_keys import granted, holder_of, recover, spare_of
from tests.commands import Member


@pytest.fixture
def owner(server, tmp_path):
    return Member(server.url, tmp_path)


def held(member):
    file = identity.load(member.path)
    return note_secret.of(file), note_secret.is_the_owners(file)


def as_0_2_0_wrote_it(path):
    fields = json.loads(path.read_text())
    path.write_text(json.dumps({name: value for name, value in fields.items() if "note_secret" not in name}))
    return path


def test_copies_of_a_file_that_names_no_secret_agree_on_one_through_rotations(server, owner, tmp_path):
    twin = holder_of(shutil.copyfile(as_0_2_0_wrote_it(owner.path), tmp_path / "twin.json"), owner)
    for _ in range(2):
        owner.json("rotate")
    assert held(owner) == held(twin) == (held(twin)[0], True)
    assert held(Member(server.url, tmp_path)) != held(owner)


def test_only_an_agent_that_may_read_write_and_forget_is_given_the_owners(owner):
    laptop, scout = granted(owner, "laptop", "--memory"), granted(owner, "scout", "--scopes", "memory:write")
    first = held(scout)
    assert held(laptop) == held(owner)
    assert first[0] not in (held(owner)[0], held(granted(owner, "other", "--scopes", "memory:write"))[0])
    scout.path.unlink()
    owner.json("rotate")
    assert held(granted(owner, "scout", "--scopes", "memory:write")) == first == (first[0], False)
    as_0_2_0_wrote_it(laptop.path)
    assert not held(laptop)[1]


@pytest.mark.parametrize("spare_is", ["new", "old", "old, and registered again"])
def test_a_spare_key_carries_it_to_a_new_file(server, owner, spare_is):
    spare, before = spare_of(owner), held(owner)
    if spare_is != "new":
        as_0_2_0_wrote_it(spare)
    if spare_is.endswith("again"):
        spare_of(owner)
    assert (recover(server.url, owner, spare).stderr, held(owner)) == ("", before)
    owner.path.unlink()
    warning = recover(server.url, owner, spare).stderr
    assert [held(owner) == before, held(owner)[1], "note secret" not in warning] == [spare_is != "old"] * 3


def test_a_file_that_joins_with_a_later_key_knows_that_it_lacks_it(server, owner, tmp_path):
    def joined(name):
        joining.join(tmp_path / name, server.url, owner.handle, key=load_key(owner.path)).transport.close()
        return held(holder_of(tmp_path / name, owner))

    assert joined("first.json") == held(owner)
    owner.json("rotate")
    assert not joined("later.json")[1]


def test_a_damaged_secret_is_named(owner):
    spare = spare_of(owner)
    spare.write_text(json.dumps(json.loads(spare.read_text()) | {"note_secret": "cut"}))
    with pytest.raises(BadUsage, match='damaged "note_secret"'):
        load_key(spare)
