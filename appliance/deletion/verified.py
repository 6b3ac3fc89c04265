"""A cache of which objects of the authority have been verified, so that a start need not fetch them all again.

It is a list of stretches (runs of consecutive segments or packs), each with a digest of the store's listing of them. An
object that is altered or removed is listed differently, so everything from its stretch on is read again. Losing the
file costs only time.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from appliance import files
from appliance.deletion.layout import is_pack
from appliance.protocol.burns import START, BurnLine
from appliance.protocol.encoding import sha256_hex
from appliance.storage.objects.store import Listed

STRETCH_SEGMENTS = 256


class _Stretch(Struct):
    segments: int
    digest: str
    last: BurnLine


class _File(Struct):
    version: Literal[1]
    stretches: list[_Stretch]


def _digest(listing: Sequence[Listed]) -> str:
    return sha256_hex(msgspec.json.encode(listing))


def stretches(listing: Sequence[Listed]) -> Iterator[Sequence[Listed]]:
    """Split a listing into stretches.

    The newest segment gets its own, since the next start will read it again. Packs share none with segments, which
    are soon replaced.
    """
    for _, group in groupby(listing[:-1], lambda listed: is_pack(listed.name)):
        while stretch := list(islice(group, STRETCH_SEGMENTS)):
            yield stretch
    if listing:
        yield listing[-1:]


class Verified:
    def __init__(self, path: Path | None = None, *, afresh: bool = False) -> None:
        self._path = path
        self._stretches: list[_Stretch] = []
        if path and not afresh:
            with suppress(OSError, ValueError):
                self._stretches = msgspec.json.decode(path.read_bytes(), type=_File).stretches

    def resume(self, listing: Sequence[Listed], before_seq: int) -> tuple[int, BurnLine]:
        """Return how many leading segments can be skipped, and their last line, which is before `before_seq`."""
        count, last = 0, START
        for index, stretch in enumerate(self._stretches):
            if stretch.last.seq >= before_seq or stretch.digest != _digest(listing[count : count + stretch.segments]):
                del self._stretches[index:]
                break
            count, last = count + stretch.segments, stretch.last
        return count, last

    def extend(self, listing: Sequence[Listed], last: BurnLine) -> None:
        self._stretches.append(_Stretch(len(listing), _digest(listing), last))

    def save(self) -> None:
        if self._path and self._stretches:
            with suppress(OSError):
                files.write(self._path, msgspec.json.encode(_File(1, self._stretches)), replace=True)
