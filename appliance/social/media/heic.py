"""Decodes a HEIC within a memory bound. It loads libheif, so import it only when there is a HEIC to decode."""

import ctypes

import _pi_heif
import pi_heif

from appliance.protocol.errors import TOO_LARGE, Failure
from appliance.social.media import picture_limits

LIMITS_VERSION = 3  # The first that is certain to have the layout below.
MAX_DECODER_BYTES = 240 << 20  # The largest photograph takes 4.5 bytes a pixel.
MAX_TILES = 512  # Phones use tiles of 512 pixels a side.
MAX_COSTLY_PIXELS = 12_600_000  # with transparency, more than 8 bits, or colour at full resolution


class _SecurityLimits(ctypes.Structure):
    """The start of libheif's `heif_security_limits`, which pi-heif has no way to set."""

    _fields_ = (
        ("version", ctypes.c_uint8),
        ("max_image_size_pixels", ctypes.c_uint64),
        ("max_number_of_tiles", ctypes.c_uint64),
        ("unchanged", ctypes.c_uint32 * 3),
        ("max_memory_block_size", ctypes.c_uint64),
        ("also_unchanged", ctypes.c_uint32 * 4),
        ("max_total_memory", ctypes.c_uint64),
    )


def _lower_security_limits() -> None:
    """A file's header can understate what it holds, so only the decoder can keep to a bound. Its own is 4 GB."""
    address_of_limits = ctypes.CDLL(_pi_heif.__file__).heif_get_global_security_limits
    address_of_limits.restype = ctypes.c_void_p
    limits = _SecurityLimits.from_address(address_of_limits())
    if limits.version < LIMITS_VERSION:
        raise Failure("This server's libheif is too old to decode a HEIC within a memory bound. Send a JPEG.")
    limits.max_image_size_pixels = picture_limits.MAX_PHOTO_PIXELS
    limits.max_number_of_tiles = MAX_TILES
    limits.max_total_memory = MAX_DECODER_BYTES


def decode(upload: bytes) -> pi_heif.HeifImage:
    """The file's main picture, upright. Raises ValueError, EOFError or SyntaxError for a damaged file."""
    _lower_security_limits()
    pi_heif.options.DECODE_THREADS = 1
    try:
        file = pi_heif.open_heif(upload, remove_stride=False)
        picture = file[file.primary_index]
        _require_within_limits(picture)
        picture.load()
    except RuntimeError as error:
        if "Security limit exceeded" in str(error):
            raise picture_limits.too_many_pixels() from None
        # libheif also files a damaged size under this error, but then it names the fault.
        if str(error).startswith("Memory allocation error: Unspecified"):
            raise MemoryError from error
        raise ValueError(error) from error
    return picture


def _require_within_limits(picture: pi_heif.HeifImage) -> None:
    picture_limits.require_short_sides(picture.size)
    is_usual = picture.mode == "RGB" and picture.info["bit_depth"] == 8 and picture.info.get("chroma") == 420
    if not is_usual and picture.size[0] * picture.size[1] > MAX_COSTLY_PIXELS:
        message = f"A HEIC with transparency or extra fine colour may have {MAX_COSTLY_PIXELS:,} pixels."
        raise TOO_LARGE(f"{message} Scale it down, or save it as a JPEG.", limit=MAX_COSTLY_PIXELS)
