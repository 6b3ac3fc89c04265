"""The move in docs/operators/operating.md, with a folder in the place of the bucket."""

import json

from appliance.deletion.journal import SUPERSEDED
from tests.harness import refusal


def test_an_instance_moves_from_a_laptop_to_a_server_under_a_new_origin(new_appliance, tmp_path):
    laptop = new_appliance("--hosted-memory").start()

    def muse(*args):
        return laptop.run("muse", *args, "--identity", "muse.json").stdout

    before = json.loads(muse("join", laptop.url, "--handle", "fern", "--memory", "--json"))
    kept, left_behind = muse("remember", "Ada likes green tea").strip(), laptop.join()
    laptop.run("config", "set", "registration", "closed")
    laptop.stop()
    laptop.run("offsite", "bucket")

    server = new_appliance(name="server")
    place = ("--authority", "bucket/authority", "--origin", server.url)
    server.run("restore", "bucket/backups", "--data", server.data, "--key", laptop.key, *place)
    server.run("config", "set", "listen", "", "--data", server.data)
    server.start()

    after = json.loads(muse("join", server.url, "--handle", "fern", "--json"))
    assert (after["actor_id"], after["audience"]) == (before["actor_id"], server.url)
    assert "stays there" not in muse("use", server.url)
    assert [hit["id"] for hit in json.loads(muse("recall", "tea", "--json"))["items"]] == [kept]
    laptop.start()
    assert refusal(left_behind.master.get("/api/me"))[1] == SUPERSEDED.code
