"""Re-encodes an uploaded picture from its pixels alone: upright, of bounded size, and with no metadata."""

import io
import math
import struct
import warnings
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from appliance.protocol.errors import TOO_LARGE, Problem

if TYPE_CHECKING:
    from PIL.Image import Image

NOT_A_PICTURE = Problem(400, "not_a_picture", "The body must be the bytes of a whole PNG, JPEG, WebP or GIF file.")

MAX_PIXELS = 25_000_000  # counting every frame
MAX_COSTLY_PIXELS = 9_000_000  # in a frame of a WebP, a CMYK JPEG or an animation, whose decoders hold several copies
MAX_UPLOADED_SIDE = 32_768  # Each row and column costs memory of its own, however few pixels it has.
MAX_FRAMES = 200
MAX_PNG_TEXT_BYTES = 4 << 20
MAX_SIDE = 2_048
MAX_STORED_PIXELS = 12_000_000  # An animation is scaled down to this, since its encoder holds every frame twice.
THUMBNAIL_SIDE = 320
BAND_ROWS = 64

FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
THUMBNAIL_TYPE = "image/webp"


class Reencoded(NamedTuple):
    media_type: str
    width: int
    height: int
    full: bytes
    thumbnail: bytes


def reencode(upload: bytes) -> Reencoded:
    """Slow, so call it in a thread. Keeps the file's actual format, whatever the request's Content-Type claims."""
    from PIL import Image, PngImagePlugin

    PngImagePlugin.MAX_TEXT_MEMORY = MAX_PNG_TEXT_BYTES
    warnings.filterwarnings("ignore", module="PIL")  # Keep warnings about malformed uploads out of the log.
    try:
        with Image.open(io.BytesIO(upload), formats=FORMATS) as source:
            kind = "JPEG" if source.format == "MPO" else str(source.format)  # MPO: a phone's multi-image JPEG.
            frames, durations = _frames(source, 1 if kind == "JPEG" else getattr(source, "n_frames", 1))
            looping = {"loop": source.info["loop"]} if "loop" in source.info else {}
            source.close()  # Frees its pixels, which leaving the block does not.
    except Image.DecompressionBombError:
        raise _too_many_pixels() from None
    except (OSError, ValueError, SyntaxError, EOFError, LookupError, TypeError, struct.error):
        raise NOT_A_PICTURE() from None
    first, *rest = frames
    animation = {"save_all": True, "append_images": rest, "duration": durations, **looping} if rest else {}
    if rest and kind == "GIF" and first.mode == "RGBA":
        animation["disposal"] = 2  # Each frame is whole, and the one before must not show through it.
    full, size = _encoded(first, kind, quality=88, **animation), first.size
    first.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    return Reencoded(f"image/{kind.lower()}", *size, full, _encoded(first, "WEBP", quality=80))


def _too_many_pixels() -> Exception:
    message = f"A picture may have {MAX_FRAMES} frames, and {MAX_PIXELS:,} pixels in all of them. Scale it down."
    return TOO_LARGE(message, limit=MAX_PIXELS)


def _require_within_limits(source: "Image", count: int) -> None:
    if count > MAX_FRAMES or source.width * source.height * count > MAX_PIXELS:
        raise _too_many_pixels()
    if max(source.size) > MAX_UPLOADED_SIDE:
        message = f"A picture may be {MAX_UPLOADED_SIDE:,} pixels wide or tall. Scale it down."
        raise TOO_LARGE(message, limit=MAX_UPLOADED_SIDE)
    is_costly = count > 1 or source.format == "WEBP" or source.mode == "CMYK"
    if is_costly and source.width * source.height > MAX_COSTLY_PIXELS:
        message = f"A WebP, a CMYK JPEG or a frame of an animation may have {MAX_COSTLY_PIXELS:,} pixels."
        raise TOO_LARGE(f"{message} Scale it down.", limit=MAX_COSTLY_PIXELS)


def _frames(source: "Image", count: int) -> tuple[list["Image"], list[int]]:
    _require_within_limits(source, count)  # Before anything is decoded.
    scale = min(1, MAX_SIDE / max(source.size), math.sqrt(MAX_STORED_PIXELS / (source.width * source.height * count)))
    size = max(1, round(source.width * scale)), max(1, round(source.height * scale))
    source.draft(None, size)  # A JPEG can be decoded at a half, a quarter or an eighth of its size.
    frames, durations = [], []
    for index in range(count):
        source.seek(index)
        _require_within_limits(source, count)  # A GIF's later frame may enlarge it.
        frames.append(_only_pixels(source, size))
        durations.append(min(int(source.info.get("duration", 100)), 60_000))
    if len({frame.mode for frame in frames}) > 1:
        for index, frame in enumerate(frames):
            frames[index] = frame.convert("RGBA")
    return frames, durations


def _only_pixels(source: "Image", size: tuple[int, int]) -> "Image":
    from PIL import ExifTags, ImageCms, ImageOps

    source.load()
    mode = "RGBA" if source.has_transparency_data else "RGB"
    frame = _scaled(source, "CMYK" if source.mode == "CMYK" else mode, size)
    frame.getexif()[ExifTags.Base.Orientation] = source.getexif().get(ExifTags.Base.Orientation, 1)
    ImageOps.exif_transpose(frame, in_place=True)
    if profile := source.info.get("icc_profile"):  # The profile is dropped, so convert to sRGB first.
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            frame = ImageCms.profileToProfile(frame, io.BytesIO(profile), srgb, outputMode=mode) or frame
    frame = frame.convert(mode)
    frame.info = {}
    return frame


def _scaled(source: "Image", mode: str, size: tuple[int, int]) -> "Image":
    """Convert and scale a band of rows at a time, since each of those steps copies all that it is given."""
    from PIL import Image

    scaled, step = Image.new(mode, size), source.height / size[1]
    margin = math.ceil(2 * step)  # The rows on each side that bicubic scaling also reads.
    for row in range(0, size[1], BAND_ROWS):
        rows = min(BAND_ROWS, size[1] - row)
        top, bottom = row * step, min(source.height, (row + rows) * step)
        first, last = max(0, int(top) - margin), min(source.height, math.ceil(bottom) + margin)
        band = source.crop((0, first, source.width, last))
        if band.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white.
            band = band.point(lambda level: level / 257)
        box = (0, top - first, source.width, bottom - first)
        scaled.paste(band.convert(mode).resize((size[0], rows), box=box), (0, row))
    return scaled


def _encoded(image: "Image", kind: str, **options: Any) -> bytes:
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()
