"""Re-encodes an uploaded picture from its pixels alone: upright, of bounded size, and with no metadata."""

import io
import struct
import warnings
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from appliance.protocol.errors import TOO_LARGE, Problem

if TYPE_CHECKING:
    from PIL.Image import Image

NOT_A_PICTURE = Problem(400, "not_a_picture", "The body must be the bytes of a whole PNG, JPEG, WebP or GIF file.")

MAX_PIXELS = 25_000_000  # counting every frame
MAX_FRAMES = 200
MAX_SIDE = 2_048
THUMBNAIL_SIDE = 320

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
    from PIL import Image

    warnings.filterwarnings("ignore", module="PIL")  # Keep warnings about malformed uploads out of the log.
    try:
        with Image.open(io.BytesIO(upload), formats=FORMATS) as source:
            kind = "JPEG" if source.format == "MPO" else str(source.format)  # MPO: a phone's multi-image JPEG.
            frames, durations = _frames(source, 1 if kind == "JPEG" else getattr(source, "n_frames", 1))
            looping = {"loop": source.info["loop"]} if "loop" in source.info else {}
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


def _frames(source: "Image", count: int) -> tuple[list["Image"], list[int]]:
    frames, durations = [], []
    for index in range(count):
        source.seek(index)
        if count > MAX_FRAMES or source.width * source.height * count > MAX_PIXELS:  # Before any is decoded.
            raise _too_many_pixels()
        frames.append(_only_pixels(source))
        durations.append(min(int(source.info.get("duration", 100)), 60_000))
    if len({frame.mode for frame in frames}) > 1:
        frames = [frame.convert("RGBA") for frame in frames]
    return frames, durations


def _only_pixels(source: "Image") -> "Image":
    from PIL import ImageCms, ImageOps

    frame = ImageOps.exif_transpose(source)
    if frame.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white.
        frame = frame.point(lambda level: level / 257)
    mode = "RGBA" if frame.has_transparency_data else "RGB"
    if frame.mode not in (mode, "CMYK"):
        frame = frame.convert(mode)
    frame.thumbnail((MAX_SIDE, MAX_SIDE))
    if profile := source.info.get("icc_profile"):  # The profile is dropped, so convert to sRGB first.
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            frame = ImageCms.profileToProfile(frame, io.BytesIO(profile), srgb, outputMode=mode) or frame
    frame = frame.convert(mode)
    frame.info = {}
    return frame


def _encoded(image: "Image", kind: str, **options: Any) -> bytes:
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()
