"""Bringing things from another server, for tests."""

from urllib.parse import urlencode

from PIL import Image

from appliance.protocol.encoding import new_id, now_ms, rfc3339
from tests.harness import ok
from tests.social import doings

LONG_AGO = "2004-05-06T07:08:09.010Z"


def new_originals():
    return {"journals": new_id("post"), "albums": new_id("album"), "pictures": new_id("pic"), "tracks": new_id("track")}


def bring(muse, kind, original_id, body):
    return muse.master.put(f"/api/me/arrivals/{kind}/{original_id}", body)


def post(body="A body", **fields):
    dates = {"created_at": LONG_AGO, "updated_at": rfc3339(now_ms()), "published_at": LONG_AGO}
    return {"title": "A title", "body": body} | dates | fields


def one_of_each(muse, originals, text):
    """Returns their ids here, by kind."""
    bodies = {
        "journals": post(text),
        "albums": {"title": text, "created_at": LONG_AGO},
        "tracks": {"title": "A tune", "url": "https://b.example/tune", "created_at": LONG_AGO},
    }
    ids = {kind: ok(bring(muse, kind, originals[kind], body))["id"] for kind, body in bodies.items()}
    query = urlencode({"alt": text, "album_id": ids["albums"], "created_at": LONG_AGO, "operator_assisted": "true"})
    file = doings.encoded(Image.new("RGB", (8, 8), "teal"))
    ok(muse.master.put("/api/me/arrivals/home", {"draft": {}, "published": {"headline": text}}))
    return ids | {"pictures": ok(bring(muse, "pictures", f"{originals['pictures']}?{query}", file))["id"]}
