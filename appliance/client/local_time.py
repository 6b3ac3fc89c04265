"""This machine's time zone: telling it to a server, and reading the dates that a person or a model types."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from appliance.protocol.errors import ApiError, BadUsage

T = TypeVar("T")


def zone_name() -> str | None:
    """The IANA name, if the machine is set to one."""
    import tzlocal

    try:
        return tzlocal.get_localzone_name()
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def zone_named(name: str | None) -> ZoneInfo | None:
    """None stands for this machine's, as it does in `datetime`."""
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadUsage(f"{name!r} is not an IANA time zone such as Asia/Singapore.") from None


def send_with_zone(send: Callable[[dict[str, Any]], T], body: Mapping[str, Any]) -> T:
    """Send `body` with this machine's `timezone`, unless it names one or the server does not know that zone."""
    if "timezone" not in body and (name := zone_name()):
        try:
            return send({**body, "timezone": name})
        except ApiError as error:
            if error.details.get("field") != "timezone":
                raise
    return send(dict(body))


def moment_of(text: str | None, zone: ZoneInfo | None = None, *, end_of_day: bool = False) -> str | None:
    """A date or a time as RFC 3339. One without an offset is in `zone`, and a date is its first or last moment."""
    if not text:
        return None
    written = text.strip().upper()
    try:
        moment = datetime.fromisoformat(written)
        with suppress(ValueError):
            moment = datetime.combine(date.fromisoformat(written), time.max if end_of_day else time.min)
        if not moment.tzinfo:
            moment = moment.replace(tzinfo=zone) if zone else moment.astimezone()
    except (ValueError, OverflowError):
        raise BadUsage(f"{text!r} is not a date or a time; write it as 2026-03-04 or 2026-03-04T14:05.") from None
    return moment.isoformat()
