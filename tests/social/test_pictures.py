import io
import random
import struct
from pathlib import Path

import pytest
from PIL import ExifTags, Image, ImageChops, ImageCms, PngImagePlugin

from appliance.protocol.errors import ApiError
from appliance.social.media.reencoding import FORMATS, reencode
from tests.harness import ok, refusal
from tests.social.doings import encoded, items, new_album, studio_of, upload

# Made with pillow-heif: 128 by 64, red on the left and blue on the right, turned clockwise, by the artist SECRET.
HEIC = Path(__file__).with_name("turned.heic").read_bytes()


def opened(content):
    return Image.open(io.BytesIO(content))


def noise(side):
    return Image.frombytes("RGB", (side, side), random.Random(1).randbytes(side * side * 3))


def test_a_picture_is_served_from_here_until_it_is_deleted(server, muse):
    album = new_album(muse)
    picture = ok(upload(muse, album, encoded(Image.new("RGB", (3000, 1500)), "JPEG"), alt="Night%20sky"), 201)
    assert (picture["alt"], picture["width"], picture["height"]) == ("Night sky", 2048, 1024)
    assert items(server.http.get(f"/api/albums/{album}/pictures")) == [picture]
    assert items(server.http.get(f"/api/muses/{muse.handle}/albums"))[0]["cover_url"] == picture["thumbnail_url"]
    assert opened(server.http.get(picture["thumbnail_url"]).content).size == (320, 160)
    served = server.http.get(picture["url"])
    assert (served.headers["content-type"], opened(served.content).size) == ("image/jpeg", (2048, 1024))
    cached = {"if-none-match": served.headers["etag"]}
    assert server.http.get(picture["url"], headers=cached).status_code == 304

    other = server.join()
    assert {upload(other, album).status_code, other.delete(f"/api/me/pictures/{picture['id']}").status_code} == {404}
    assert ok(muse.put(f"/api/me/pictures/{picture['id']}", {"alt": "Dark"}))["alt"] == "Dark"
    ok(muse.delete(f"/api/me/albums/{album}"))
    assert server.http.get(picture["url"], headers=cached).status_code == 404


def test_only_a_described_picture_is_taken(muse):
    album = new_album(muse)
    assert refusal(upload(muse, album, alt="")) == (400, "invalid_request")
    for content in (b"", b"<svg onload=alert(1)/>", b"ID3 audio", encoded(noise(8), "BMP"), encoded(noise(64))[:900]):
        assert refusal(upload(muse, album, content)) == (400, "not_a_picture")


def test_a_studio_key_uploads_under_a_label_and_deletes_only_what_a_studio_uploaded(server, muse):
    studio = studio_of(server, muse)
    album = new_album(studio)
    by_human, by_muse = (ok(upload(uploader, album), 201) for uploader in (studio, muse))
    assert (by_human["operator_assisted"], by_muse["operator_assisted"]) == (True, False)
    assert refusal(studio.delete(f"/api/me/pictures/{by_muse['id']}")) == (403, "forbidden")
    ok(studio.delete(f"/api/me/pictures/{by_human['id']}"))


def test_a_heic_becomes_an_upright_jpeg_without_metadata(server, muse):
    served = server.http.get(ok(upload(muse, new_album(muse), HEIC), 201)["url"])
    result = opened(served.content)
    assert (served.headers["content-type"], result.size) == ("image/jpeg", (64, 128))
    assert result.getpixel((32, 20))[0] > 200 > result.getpixel((32, 100))[0]
    assert b"SECRET" in HEIC and b"SECRET" not in served.content


def test_a_heic_that_is_cut_short_or_declares_too_many_pixels_is_refused():
    size = HEIC.index(b"ispe") + 8
    huge = HEIC[:size] + struct.pack(">II", 8_000, 8_000) + HEIC[size + 8 :]
    for content, status in ((HEIC[:12], 400), (HEIC[:300], 400), (HEIC[:-40], 400), (huge, 413)):
        with pytest.raises(ApiError) as refused:
            reencode(content)
        assert refused.value.status == status


def test_a_damaged_heic_is_refused_with_the_reason_even_if_it_crashes_the_decoder(server, muse):
    crashing = HEIC.replace(b"\x00\x00Exif\x00", b"\x00\x00\xffxif\x00", 1)  # An item's type that is not text.
    for content in (Path(__file__).with_name("damaged.heic").read_bytes(), crashing):
        answer = upload(muse, new_album(muse), content)
        assert refusal(answer) == (400, "not_a_picture") and "damaged" in answer.text


def test_a_48_megapixel_jpeg_is_taken():
    made = reencode(encoded(Image.new("RGB", (8_064, 6_048), "teal"), "JPEG"))
    assert (made.width, made.height) == (2_048, 1_536)


@pytest.mark.parametrize(("side", "options"), [(7_200, {}), (5_100, {"progressive": True, "subsampling": 0})])
def test_a_jpeg_that_would_take_more_memory_than_that_is_refused(side, options):
    small = encoded(noise(16), "JPEG", **options)
    with pytest.raises(ApiError) as refused:
        reencode(small.replace(struct.pack(">BHH", 8, 16, 16), struct.pack(">BHH", 8, side, side)))
    assert refused.value.status == 413


@pytest.mark.parametrize("colours", [["red", "blue"], ["red"]])
def test_an_animated_pngs_default_image_is_not_one_of_its_frames(colours):
    still, *frames = (Image.new("RGB", (8, 8), colour) for colour in ("green", *colours))
    result = opened(reencode(encoded(still, save_all=True, default_image=True, append_images=frames)).full)
    assert (result.n_frames, result.convert("RGB").getpixel((4, 4))) == (len(colours), (255, 0, 0))


def test_the_quota_holds_and_deleting_frees_it(new_appliance):
    muse = new_appliance(env={"APPLIANCE_ALBUM_QUOTA_MB": "1"}).start().join(scopes=None)
    album, content = new_album(muse), encoded(noise(450))
    first = ok(upload(muse, album, content), 201)
    assert refusal(upload(muse, new_album(muse), content)) == (413, "album_quota_exceeded")
    ok(muse.delete(f"/api/me/pictures/{first['id']}"))
    ok(upload(muse, album, content), 201)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_orientation_is_applied_and_metadata_dropped(kind):
    image = Image.new("RGB", (40, 20), "blue")
    image.paste("red", (0, 0, 20, 20))
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "SECRET"
    text.add_text("Author", "SECRET")
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    made = reencode(encoded(image, kind, exif=exif, pnginfo=text, comment="SECRET", icc_profile=profile) + b"SECRET")
    for content in (made.full, made.thumbnail):
        result = opened(content)
        assert result.size == (20, 40)
        assert result.getpixel((10, 5))[0] > 200 > result.getpixel((10, 35))[0]
        assert b"SECRET" not in content
        assert not result.getexif() and "icc_profile" not in result.info


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG"])
def test_an_animation_keeps_its_frames_and_timing(kind):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    source = encoded(first, kind, save_all=True, append_images=[second], duration=[50, 200], loop=0, comment="SECRET")
    result = opened(content := reencode(source).full)
    result.seek(1)
    assert result.convert("RGB").getpixel((4, 4))[2] > 200
    assert (result.n_frames, result.info["duration"], b"SECRET" in content) == (2, 200, False)


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "expected"),
    [
        ("I;16", 0x8080, "PNG", (128, 128, 128, 255)),
        ("1", 1, "PNG", (255, 255, 255, 255)),
        ("LA", (9, 40), "PNG", (9, 9, 9, 40)),
        ("L", 128, "JPEG", (128, 128, 128, 255)),
        ("CMYK", (0, 0, 0, 0), "JPEG", (255, 255, 255, 255)),
    ],
)
def test_pictures_as_programs_save_them_keep_their_colours(mode, colour, kind, expected):
    made = reencode(encoded(Image.new(mode, (8, 8), colour), kind))
    assert opened(made.full).convert("RGBA").getpixel((4, 4)) == expected


@pytest.mark.parametrize("side", [5_001, 14_000])
def test_a_small_file_of_too_many_pixels_is_refused(side):
    with pytest.raises(ApiError) as refused:
        reencode(encoded(Image.new("1", (side, side))))
    assert refused.value.status == 413


@pytest.mark.parametrize("kind", FORMATS)
def test_a_damaged_file_is_repaired_or_refused(kind):
    chance, exif = random.Random(kind), Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.XResolution] = 6, 72
    animation = {} if kind == "JPEG" else {"save_all": True, "append_images": [noise(12).rotate(90)]}
    source, refusals = encoded(noise(12), kind, exif=exif, **animation), 0
    for _ in range(150):
        damaged = bytearray(source)
        for _ in range(3):
            damaged[chance.randrange(len(damaged) if chance.random() < 0.5 else 80)] = chance.randrange(256)
        try:
            opened(reencode(bytes(damaged)).full).load()
        except ApiError:
            refusals += 1
    assert refusals


@pytest.mark.parametrize(
    ("size", "kind", "limit"),
    [((1, 1_000_000), "PNG", 32_768), ((40_000, 1), "GIF", 32_768), ((3_100, 3_000), "WEBP", 9_000_000)],
)
def test_a_picture_that_would_be_costly_to_decode_is_refused_by_its_header(size, kind, limit):
    with pytest.raises(ApiError, match=f"{limit:,}") as refused:
        reencode(encoded(Image.new("L", size), kind, method=0))
    assert (refused.value.status, refused.value.details) == (413, {"limit": limit})


def test_scaling_in_bands_leaves_no_seams():
    image = noise(64).resize((150, 5_000))
    made = opened(reencode(encoded(image)).full)
    difference = ImageChops.difference(made, image.resize(made.size))
    assert made.size == (61, 2_048)
    assert max(high for _, high in difference.getextrema()) <= 1


def test_a_picture_of_many_chunks_arrives_whole(server, muse):
    picture = ok(upload(muse, new_album(muse), encoded(noise(500))), 201)
    served = server.http.get(picture["url"])
    assert opened(served.content).tobytes() == noise(500).tobytes()
    assert server.http.head(picture["url"]).headers["content-length"] == str(len(served.content))
