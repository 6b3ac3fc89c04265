"""Re-encodes an uploaded picture from its pixels alone: upright, of bounded size, and with no metadata."""

import io
import math
import struct
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from appliance.protocol.errors import Problem
from appliance.social.media import allocator, picture_limits

if TYPE_CHECKING:
    from PIL.Image import Image

FORMAT_NAMES = "PNG, JPEG, WebP, GIF or HEIC"

NOT_A_PICTURE = Problem(400, "not_a_picture", f"That is not a whole {FORMAT_NAMES} file.")
DAMAGED_HEIC = "That file begins as a HEIC does, but is damaged, cut short or of another kind. Save it again as a JPEG."

MAX_PNG_TEXT_BYTES = 4 << 20
MAX_SIDE = 2_048
MAX_STORED_PIXELS = 12_000_000  # An animation is scaled down to this, since its encoder holds every frame twice.
THUMBNAIL_SIDE = 320
BAND_ROWS = 64

FORMATS = ("PNG", "JPEG", "WEBP", "GIF")  # These are kept. Few browsers show a HEIC, so it becomes a JPEG or a PNG.
THUMBNAIL_TYPE = "image/webp"


class Reencoded(NamedTuple):
    media_type: str
    width: int
    height: int
    full: bytes
    thumbnail: bytes


def is_heic(upload: bytes) -> bool:
    return upload[4:8] == b"ftyp"


def reencode(upload: bytes) -> Reencoded:
    """Slow, so call it in a thread. Goes by the file's actual format, whatever the request's Content-Type says."""
    from PIL import Image, PngImagePlugin

    allocator.return_large_blocks()
    PngImagePlugin.MAX_TEXT_MEMORY = MAX_PNG_TEXT_BYTES
    warnings.filterwarnings("ignore", module="PIL")  # Keep warnings about malformed uploads out of the log.
    file = io.BytesIO(upload)
    try:
        with _open_heic(upload) if is_heic(upload) else Image.open(file, formats=FORMATS) as source:
            kind = _stored_format(source)
            is_photo = picture_limits.is_jpeg_photo(source, upload[: file.tell()])
            frames, durations = _frames(source, _frame_numbers(source, kind), is_photo=is_photo)
            looping = {"loop": source.info["loop"]} if "loop" in source.info else {}
            source.close()  # Frees its pixels, which leaving the block does not.
    except Image.DecompressionBombError:
        raise picture_limits.too_many_pixels() from None
    except (OSError, ValueError, SyntaxError, EOFError, LookupError, TypeError, struct.error):
        raise NOT_A_PICTURE(DAMAGED_HEIC if is_heic(upload) else None) from None
    first, *rest = frames
    animation = {"save_all": True, "append_images": rest, "duration": durations, **looping} if rest else {}
    if rest and kind == "GIF" and first.mode == "RGBA":
        animation["disposal"] = 2  # Each frame is whole, and the one before must not show through it.
    full, size = _encoded(first, kind, quality=88, **animation), first.size
    first.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    return Reencoded(f"image/{kind.lower()}", *size, full, _encoded(first, "WEBP", quality=80))


def _open_heic(upload: bytes) -> "Image":
    """Its main picture, upright and scaled down. Pillow's plugin would first copy it whole, which doubles the cost."""
    from PIL import Image

    from appliance.social.media import heic

    whole = heic.decode(upload)

    def band(top: int, bottom: int) -> "Image.Image":
        rows = whole.data[top * whole.stride : bottom * whole.stride]
        return Image.frombytes(whole.mode, (whole.size[0], bottom - top), rows, "raw", whole.mode, whole.stride)

    picture = _scaled(band, whole.size, "RGBA" if whole.has_alpha else "RGB", _stored_size(whole.size, 1))
    picture.info["icc_profile"] = whole.info.get("icc_profile")
    return picture


def _stored_format(source: "Image") -> str:
    if source.format is None:  # It came from a HEIC.
        return "PNG" if source.has_transparency_data else "JPEG"
    return "JPEG" if source.format == "MPO" else source.format  # MPO: a phone's multi-image JPEG.


def _frame_numbers(source: "Image", kind: str) -> range:
    """Leaves out the default image that an animated PNG may have for programs that show only stills."""
    count = 1 if kind == "JPEG" else getattr(source, "n_frames", 1)
    return range(1 if source.info.get("default_image") and count > 1 else 0, count)


def _stored_size(size: tuple[int, int], frames: int) -> tuple[int, int]:
    width, height = size
    scale = min(1, MAX_SIDE / max(size), math.sqrt(MAX_STORED_PIXELS / (width * height * frames)))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _frames(source: "Image", numbers: range, *, is_photo: bool) -> tuple[list["Image"], list[int]]:
    picture_limits.require_within_limits(source, numbers.stop, is_photo=is_photo)  # Before anything is decoded.
    size = _stored_size(source.size, len(numbers))
    source.draft(None, size)  # A JPEG can be decoded at a half, a quarter or an eighth of its size.
    frames, durations = [], []
    for number in numbers:
        source.seek(number)
        picture_limits.require_within_limits(source, numbers.stop, is_photo=is_photo)  # A GIF's frame may enlarge it.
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
    frame = _scaled(
        lambda top, bottom: source.crop((0, top, source.width, bottom)),
        source.size,
        "CMYK" if source.mode == "CMYK" else mode,
        size,
    )
    frame.getexif()[ExifTags.Base.Orientation] = source.getexif().get(ExifTags.Base.Orientation, 1)
    ImageOps.exif_transpose(frame, in_place=True)
    if profile := source.info.get("icc_profile"):  # The profile is dropped, so convert to sRGB first.
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            frame = ImageCms.profileToProfile(frame, io.BytesIO(profile), srgb, outputMode=mode) or frame
    frame = frame.convert(mode)
    frame.info = {}
    return frame


def _scaled(
    band_of: Callable[[int, int], "Image"], whole: tuple[int, int], mode: str, size: tuple[int, int]
) -> "Image":
    """Convert and scale a band of rows at a time, since each of those steps copies all that it is given."""
    from PIL import Image

    width, height = whole
    scaled, step = Image.new(mode, size), height / size[1]
    margin = math.ceil(2 * step)  # The rows on each side that bicubic scaling also reads.
    for row in range(0, size[1], BAND_ROWS):
        rows = min(BAND_ROWS, size[1] - row)
        top, bottom = row * step, min(height, (row + rows) * step)
        first, last = max(0, int(top) - margin), min(height, math.ceil(bottom) + margin)
        band = band_of(first, last)
        if band.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white.
            band = band.point(lambda level: level / 257)
        box = (0, top - first, width, bottom - first)
        scaled.paste(band.convert(mode).resize((size[0], rows), box=box), (0, row))
    return scaled


def _encoded(image: "Image", kind: str, **options: Any) -> bytes:
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()
