"""The names of the authority's objects.

A segment is named for its first line. Lines are divided into fixed ranges, and once the journal has grown past a range,
one pack replaces all the segments that begin in it. So the name of the pack that covers a segment follows from the
segment's own, and looking for it takes one read and no listing. A pack is never rewritten or removed.
"""

import re

from appliance.storage.objects.store import Listed, ObjectStore

HEAD = "head.json"
SEGMENT_SUFFIX = ".segment"
PACK_SUFFIX = ".pack"
RANGE_LINES = 256  # Part of the stored format.

_NAME = re.compile(r"(?!0{12})[0-9]{12}\.(segment|pack)")


def range_start(seq: int) -> int:
    """The first line of the range that holds line `seq`."""
    return seq - (seq - 1) % RANGE_LINES


def segment_name(first_seq: int) -> str:
    return f"{first_seq:012d}{SEGMENT_SUFFIX}"


def pack_name(seq: int) -> str:
    """The pack that would cover a segment that begins at line `seq`."""
    return f"{range_start(seq):012d}{PACK_SUFFIX}"


def seq_in(name: str) -> int:
    return int(name[:12])


def is_pack(name: str) -> bool:
    return name.endswith(PACK_SUFFIX)


def objects_in(store: ObjectStore) -> list[Listed]:
    """Every segment and pack, in the order of their lines. A pack comes before the segments that it covers."""
    return [listed for listed in store.list() if _NAME.fullmatch(listed.name)]


def uncovered(listing: list[Listed]) -> list[Listed]:
    """The packs, and the segments that none of them covers."""
    packed = {seq_in(listed.name) for listed in listing if is_pack(listed.name)}
    return [one for one in listing if is_pack(one.name) or range_start(seq_in(one.name)) not in packed]
