"""The owner's key and the hosts' keys, without the command around them."""

import pytest

from appliance.client.api import Api
from appliance.client.muse import Muse
from appliance.ops.setup import keys
from appliance.protocol.errors import BadUsage
from tests.social.doings import word


def test_a_handle_that_is_taken_names_the_option(server, muse, tmp_path):
    with pytest.raises(BadUsage, match="--handle"):
        keys.join(tmp_path / "muse.json", server.url, muse.handle, None)


def test_a_second_run_keeps_a_hosts_key_and_undoing_revokes_it(server, tmp_path):
    identity = tmp_path / "muse.json"

    def named_keys():
        with Muse.load(identity) as owner:
            return {key.name: key.key_id for key in Api(owner).list_keys().items if key.name}

    keys.join(identity, server.url, word(), None)
    before = named_keys()
    keys.give(identity, server.url, "codex")
    given = named_keys()
    keys.give(identity, server.url, "codex")
    assert named_keys() == given and given.keys() - before.keys() == {"codex"}
    keys.revoke(identity, "codex")
    assert named_keys() == before and not keys.file_of(identity, "codex").exists()
