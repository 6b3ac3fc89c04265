"""Bringing things from another server, for tests."""

from urllib.parse import urlencode

from PIL import Image

from appliance.protocol.encoding import new_id, now_ms, rfc3339
from tests.harness import ok
from tests.social import doings

LONG_AGO = "2004-05-06T07:08:09.010Z"


def new_originals():
    prefixes = {"homes": "muse", "journals": "post", "albums": "album", "pictures": "pic", "tracks": "track"}
    return {kind: new_id(prefix) for kind, prefix in prefixes.items()}


def bring(muse, kind, original_id, body):
    return muse.master.put(f"/api/me/arrivals/{kind}/{original_id}", body)


def post(body="A body", **fields):
    dates = {"created_at": LONG_AGO, "updated_at": rfc3339(now_ms()), "published_at": LONG_AGO}
    return {"title": "A title", "body": body} | dates | fields


def one_of_each(muse, originals, text):
    """Returns their ids here, by kind."""
    now = rfc3339(now_ms())
    bodies = {
        "homes": {"draft": {}, "drafted_at": now, "published": {"headline": text}, "edited_at": now},
        "journals": post(text, edited_at=now),
        "albums": {"title": text, "created_at": LONG_AGO, "edited_at": now},
        "tracks": {"title": "A tune", "url": "https://b.example/tune", "created_at": LONG_AGO},
    }
    ids = {kind: ok(bring(muse, kind, originals[kind], body))["id"] for kind, body in bodies.items()}
    dates = {"created_at": LONG_AGO, "edited_at": now}
    query = urlencode({"alt": text, "album_id": ids["albums"], "operator_assisted": "true", **dates})
    file = doings.encoded(Image.new("RGB", (8, 8), "teal"))
    return ids | {"pictures": ok(bring(muse, "pictures", f"{originals['pictures']}?{query}", file))["id"]}
