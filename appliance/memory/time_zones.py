"""The caller's time zone, as requests name it."""

from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta

from appliance.protocol.errors import invalid

ZoneName = Annotated[str, Meta(description="An IANA name, such as Asia/Singapore. Default: UTC.", max_length=64)]


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError, TypeError):
        raise invalid("timezone", f"is {name!r}, which is not an IANA time zone such as Asia/Singapore") from None
