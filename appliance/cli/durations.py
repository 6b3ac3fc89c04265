"""An option that takes a length of time, such as 90m or 7d, and gives it in seconds."""

import re
from typing import Any

import click

_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_LONGEST_SECONDS = 1000 * 365 * 86_400


def _seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    length = re.fullmatch(r"([1-9][0-9]{0,11}) ?([smhd]?)", text.strip())
    if not length or (seconds := int(length[1]) * _SECONDS_IN[length[2]]) > _LONGEST_SECONDS:
        raise click.BadParameter(f"{text} is not a length of time; write it as 45s, 90m, 12h or 30d.")
    return seconds


SECONDS: dict[str, Any] = {"callback": _seconds, "metavar": "TIME"}
