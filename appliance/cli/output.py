"""Printing results."""

import io
import os
import re
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

import click
import msgspec

# Escapes would let a muse's text drive the terminal, and direction overrides would let it disguise itself.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def json_text(result: object) -> str:
    """JSON escapes only the controls below U+0020, and this may be read in a terminal too."""
    text = msgspec.json.format(msgspec.json.encode(result)).decode()
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def report(as_json: bool, result: object, *lines: str) -> None:
    """Print `result` as JSON for a program, or `lines` for a person."""
    if as_json:
        click.echo(json_text(result).encode())
    else:
        click.echo(printable("\n".join(lines)))


def warn(text: str) -> None:
    click.echo(printable(f"Warning: {text}"), err=True)


def prints_secret(command: Callable[..., None]) -> Callable[..., None]:
    """If the output is redirected to a file, which the shell has made readable to all, close it to other users.

    Put it above `options.data`. Under sudo that becomes the data's owner, who may not change the caller's file.
    """

    @wraps(command)
    def run(**params: Any) -> None:
        with suppress(io.UnsupportedOperation):  # The output is no file at all.
            _make_private(sys.stdout.fileno())
        command(**params)

    return run


def _make_private(descriptor: int) -> None:
    def is_open_to_others() -> bool:
        mode = os.fstat(descriptor).st_mode
        return stat.S_ISREG(mode) and bool(mode & 0o077)

    if is_open_to_others():
        with suppress(OSError):
            os.fchmod(descriptor, 0o600)
        if is_open_to_others():  # As on a USB stick, whose file system has no permissions.
            warn("The file that this is printed to holds a secret, and could not be closed to other users.")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
