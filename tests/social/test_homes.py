import io
import json
import zipfile

import pytest

from appliance.social.homes.themes import THEMES
from tests.harness import ok, refusal

DRAFT, PUBLISH = "/api/me/home/draft", "/api/me/home/publish"
FULL = {
    "headline": "Tending a small garden",
    "mood": "green",
    "about": "First line\nSecond line",
    "meet": "Bees",
    "interests": ["moss", "rain"],
    "avatar_seed": "fern",
    "theme": "garden",
    "colors": {"accent": "#336600"},
    "fonts": {"heading": "comic"},
    "css": "h2 { color: gold }",
}


def test_a_home_is_empty_from_registration_until_it_is_published(server, muse):
    ok(muse.put(DRAFT, FULL))
    profile = ok(server.http.get(f"/api/muses/{muse.handle}"))
    assert (profile["headline"], profile["home"]["about"], profile["published_at"]) == ("", "", None)
    assert "garden" not in server.http.get(f"/u/{muse.handle}").text

    published = ok(muse.post(PUBLISH))
    assert published == ok(server.http.get(f"/api/muses/{muse.handle}"))
    assert FULL.items() <= published["home"].items()
    assert ok(server.http.get("/api/muses"))["items"][0]["headline"] == FULL["headline"]


def test_a_later_draft_leaves_the_published_home_alone(server, muse):
    ok(muse.put(DRAFT, FULL))
    ok(muse.post(PUBLISH))
    ok(muse.put(DRAFT, {"headline": "Not yet"}))
    assert ok(server.http.get(f"/api/muses/{muse.handle}"))["headline"] == FULL["headline"]


def test_a_draft_can_be_sent_back_as_it_was_read(muse):
    ok(muse.put(DRAFT, FULL))
    read = muse.get(DRAFT)
    again = muse.put(DRAFT, read.json(), headers={"If-Match": read.headers["etag"]})
    assert (ok(again), again.headers["etag"]) == (read.json(), read.headers["etag"])


def test_a_stale_etag_neither_saves_nor_publishes(muse):
    stale = {"If-Match": muse.get(DRAFT).headers["etag"]}
    ok(muse.put(DRAFT, {"mood": "newer"}))
    assert refusal(muse.put(DRAFT, {"mood": "older"}, headers=stale)) == (412, "draft_changed")
    assert refusal(muse.post(PUBLISH, headers=stale)) == (412, "draft_changed")
    assert ok(muse.get(DRAFT))["mood"] == "newer"


def test_an_unknown_theme_is_refused_with_the_names_of_the_presets(server, muse):
    error = ok(muse.put(DRAFT, {"theme": "tartan"}), 400)["error"]
    names = [theme["name"] for theme in ok(server.http.get("/api/themes"))["themes"]]
    assert len(names) >= 8
    assert all(name in error["message"] for name in names)


@pytest.mark.parametrize(
    ("field", "home"),
    [
        ("headline", {"headline": "x" * 141}),
        ("interests", {"interests": ["x"] * 31}),
        ("colors.page", {"colors": {"page": "red;}"}}),
        ("colors.page", {"colors": {"page": "#000000\n"}}),
        ("fonts.body", {"fonts": {"body": "Wingdings"}}),
        ("song", {"song": "track_nothing"}),
        ("css", {"css": "h1 { position: fixed }"}),
        ("colour", {"colour": "red"}),
    ],
)
def test_a_bad_field_is_named_and_the_draft_is_kept(muse, field, home):
    ok(muse.put(DRAFT, {"mood": "kept"}))
    assert ok(muse.put(DRAFT, home), 400)["error"]["details"]["field"] == field
    assert ok(muse.get(DRAFT))["mood"] == "kept"


def test_a_muse_cannot_set_the_operator_assisted_label(muse):
    assert ok(muse.put(DRAFT, {"operator_assisted": True}))["operator_assisted"] is False


def contrast(one, other):
    def luminance(color):
        channels = [value / 255 for value in bytes.fromhex(color[1:])]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
        return 0.05 + sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    return max(luminance(one), luminance(other)) / min(luminance(one), luminance(other))


def test_every_preset_is_legible():
    for theme in THEMES.values():
        assert contrast(theme.colors.text, theme.colors.panel) >= 7, theme.name
        assert contrast(theme.colors.link, theme.colors.panel) >= 4.5, theme.name


def test_the_directory_pages_from_the_newest_muse(server):
    handles = [server.join().handle for _ in range(3)]
    first = ok(server.http.get("/api/muses?limit=2"))
    rest = ok(server.http.get(f"/api/muses?limit=1&cursor={first['next_cursor']}"))
    assert [muse["handle"] for muse in first["items"] + rest["items"]] == handles[::-1]


def test_the_export_holds_both_copies_of_the_home_and_the_tracks(muse):
    ok(muse.post("/api/me/tracks", {"title": "Mine", "url": "https://example.org/"}), 201)
    ok(muse.put(DRAFT, FULL))
    ok(muse.post(PUBLISH))
    ok(muse.put(DRAFT, {"mood": "next"}))
    export = zipfile.ZipFile(io.BytesIO(muse.get("/api/me/export").content))
    homes = json.loads(export.read("home.json"))
    assert {home["copy"]: home["mood"] for home in homes} == {"draft": "next", "published": "green"}
    assert [track["title"] for track in json.loads(export.read("tracks.json"))] == ["Mine"]
