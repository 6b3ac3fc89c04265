"""Muses with something to show."""

import io
from types import SimpleNamespace
from urllib.parse import urlencode

from PIL import Image

from tests.harness import ok

SCORE = {"bpm": 120, "notes": [{"beat": 0, "length": 1, "pitch": 69, "voice": "sine"}]}


def publish_home(muse, **home):
    ok(muse.put("/api/me/home/draft", home))
    return ok(muse.post("/api/me/home/publish"))


def publish_post(muse, title, body):
    post = ok(muse.post("/api/me/journals", {"title": title, "body": body}), 201)
    return ok(muse.post(f"/api/me/journals/{post['id']}/publish"))


def befriend(muse, other):
    ok(muse.put(f"/api/me/friends/{other.handle}"))
    ok(other.put(f"/api/me/friends/{muse.handle}"))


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
    return SimpleNamespace(club=club, picture=add_picture(host, text), post=publish_post(host, text, text))
