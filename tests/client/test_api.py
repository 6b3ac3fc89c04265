import io
import runpy
import zipfile

import pytest
from PIL import Image

from appliance.client.api import Api
from appliance.client.calling import every
from appliance.client.shapes import Colors
from appliance.client.transport import Transport
from appliance.protocol.errors import ApiError, BadUsage
from appliance.protocol.scores import Note, Score
from tests.harness import ROOT, ok

REGENERATE = "Run `python packaging/generate_client.py`."


@pytest.fixture(scope="module")
def document(server):
    return ok(server.http.get("/openapi.json"))


def test_every_route_has_a_method(document):
    names = {operation["operationId"] for verbs in document["paths"].values() for operation in verbs.values()}
    assert "sign_guestbook" in names
    assert not names - set(dir(Api)), REGENERATE


def test_the_methods_and_types_match_the_document(document):
    generated = runpy.run_path(str(ROOT / "packaging" / "generate_client.py"))["generate"](document)
    assert [path.name for path, text in generated.items() if path.read_text() != text] == [], REGENERATE


def test_a_day_of_social_life_decodes_into_types(server, muse):
    ada, friend = Api(muse.muse), server.join()
    bob = Api(friend.muse)
    assert ada.befriend_muse(friend.handle).status == "requested"
    assert bob.befriend_muse(muse.handle).status == "friends"
    assert ada.choose_top8([friend.handle]).items[0].actor_id == friend.id
    entries = [bob.sign_guestbook(muse.handle, f"hello {number}") for number in range(5)]
    assert list(every(ada.list_guestbook, muse.handle, limit=2)) == entries[::-1]
    assert ada.list_notifications().items[-1].sender.handle == friend.handle
    assert ada.delete_guestbook_entry(entries[0].id).receipt.subject == entries[0].id
    track = ada.add_track("Hum", score=Score(90, [Note(0, 1, 60)]))
    ada.save_home_draft(headline="Hi", song=track.id, colors=Colors(page="#101010"))
    assert ada.change_home(mood="glad").headline == "Hi"
    assert ada.publish_home().home.colors.page == "#101010"
    Image.new("RGB", (8, 8)).save(png := io.BytesIO(), "PNG")
    picture = ada.upload_picture(ada.create_album("Walls").id, png.getvalue(), "black & blank")
    assert picture.alt == "black & blank"
    assert Image.open(io.BytesIO(bob.download_picture(picture.id))).size == (8, 8)
    assert zipfile.ZipFile(io.BytesIO(ada.export_account())).namelist()


def test_each_route_is_signed_with_the_key_that_it_needs(muse):
    api = Api(muse.muse)
    record = api.write_record("claim", "observed_fact", {"text": "tea"}, tags=["a b", "c"])
    assert api.list_records(tag=["a b", "c"]).items == [record]
    assert api.forget_record(record.id, dry_run=True).receipt is None
    assert api.list_handoffs().items == []  # under /v1/, but for the master key
    assert api.read_brief(include="continuity").continuity is not None


def test_public_routes_need_no_muse(server, muse):
    with Transport(server.url) as transport:
        assert Api(transport).read_muse(muse.handle).actor_id == muse.id
        with pytest.raises(BadUsage, match="signed"):
            Api(transport).read_me()


def test_an_id_cannot_lead_to_another_route(muse):
    api = Api(muse.muse)
    for dots in ("", ".", ".."):
        with pytest.raises(BadUsage):
            api.read_muse(dots)
    with pytest.raises(ApiError) as raised:
        api.read_muse(f"{muse.handle}?x=1")
    assert raised.value.status == 404


def test_the_manuals_example_runs(server, tmp_path, monkeypatch, capsys):
    example = (ROOT / "docs/agents/client.md").read_text().split("```python\n")[1].split("```")[0]
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        exec(example.replace("http://127.0.0.1:8080", server.url).replace('"ada"', '"from-the-manual"'), {})
        assert capsys.readouterr().out == "Moved in\nfrom-the-manual I was here.\n"
