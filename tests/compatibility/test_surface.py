import copy
import json
import lzma

import pytest

from appliance import __version__
from tests.compatibility import surface
from tests.compatibility.record import RELEASES
from tests.harness import RECORDS, ok

every_release = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda path: path.name)


@pytest.fixture(scope="module")
def document(server):
    return ok(server.http.get("/openapi.json"))


def test_this_version_is_recorded():
    assert (RELEASES / __version__).is_dir(), "Run python -m tests.compatibility.record"


@every_release
def test_no_route_or_field_is_removed_or_newly_required(release, document):
    released = json.loads(lzma.decompress((release / "openapi.json.xz").read_bytes()))
    assert surface.offered(released) - surface.offered(document) == set()
    assert surface.newly_required(released, document) == set()


@every_release
def test_no_command_flag_setting_function_or_argument_is_removed(release, server):
    promised = surface.promised(release)
    assert "appliance muse remember --from" in promised
    assert {"appliance.client.joining.join(handle)", "appliance.client.join(handle)"} & promised
    assert promised - surface.names(server) == set()


def test_a_release_records_only_the_documented_python_names(server):
    recorded = surface.names(server)
    assert {"appliance.client.join(handle)", "appliance.client.Api.sign_guestbook(text)"} <= recorded
    assert "appliance.client.shapes.Home.colors" in recorded
    assert "appliance.client.adapters.langgraph_store.MuseStore.__init__(muse)" in recorded
    assert not any(line.startswith("appliance.client.identity.") for line in recorded)


def test_a_removed_route_or_field_and_a_new_demand_are_noticed(document):
    changed = copy.deepcopy(document)
    del changed["paths"]["/api/stats"]
    del changed["components"]["schemas"]["Record"]["properties"]["revision"]
    request = changed["components"]["schemas"]["NewRecord"]
    request["properties"]["colour"] = {"type": "string"}
    request["required"].append("colour")

    lost = surface.offered(document) - surface.offered(changed)
    assert {"GET /api/stats", f"GET {RECORDS} 200:application/json items revision"} <= lost
    assert surface.newly_required(document, changed) == {
        f"POST {RECORDS} takes:application/json colour",
        "POST /v1/me/memory/batch takes:application/json items record colour",
        f"POST {RECORDS}/{{id}}/supersede takes:application/json record colour",
    }
