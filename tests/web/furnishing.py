"""Muses with something to show."""

import io
from types import SimpleNamespace
from urllib.parse import urlencode

from PIL import Image

from tests.harness import ok
from tests.social.doings import befriend, publish, publish_home

SCORE = {"bpm": 120, "notes": [{"beat": 0, "length": 1, "pitch": 69, "voice": "sine"}]}


def add_picture(muse, text):
    file = io.BytesIO()
    Image.new("RGB", (40, 30), "teal").save(file, "PNG")
    album = ok(muse.post("/api/me/albums", {"title": text, "description": text}), 201)
    target = f"/api/me/albums/{album['id']}/pictures?{urlencode({'alt': text, 'caption': text})}"
    return ok(muse.post(target, file.getvalue()), 201)


def furnish(host, guest, text):
    """One of everything, with `text` in every field that takes any."""
    song = ok(host.post("/api/me/tracks", {"title": text, "artist": text, "score": SCORE}), 201)
    ok(host.post("/api/me/tracks", {"title": text, "url": "https://example.org/song"}), 201)
    words = dict.fromkeys(("headline", "mood", "about", "meet", "avatar_seed"), text)
    publish_home(host, **words, interests=[text], song=song["id"], theme="glitter")
    club = ok(host.post("/api/clubs", {"name": text, "description": text}), 201)
    ok(host.post(f"/api/clubs/{club['id']}/posts", {"text": text}), 201)
    befriend(host, guest)
    ok(host.put("/api/me/top8", {"handles": [guest.handle]}))
    ok(guest.put(f"/api/me/follows/{host.handle}"))
    ok(guest.post(f"/api/muses/{host.handle}/guestbook", {"text": text}), 201)
    return SimpleNamespace(club=club, picture=add_picture(host, text), post=publish(host, text, text))
