"""A minimal streaming tar reader and writer, for the regular files that an archive holds.

The standard library's reader processes extended headers of any size before it returns a member, which here would be
before the manifest's signature is checked. This reader accepts only the file that its caller expects next.
"""

import tarfile
from collections.abc import Container, Iterable, Iterator
from typing import BinaryIO

from appliance.recovery.archives.streams import CHUNK

BLOCK = tarfile.BLOCKSIZE
END = bytes(2 * BLOCK)


class Damaged(Exception):
    pass


def write_file(tar: BinaryIO, name: str, size: int, chunks: Iterable[bytes]) -> None:
    header = tarfile.TarInfo(name)
    header.size, header.mode = size, 0o600
    tar.write(header.tobuf(tarfile.GNU_FORMAT))  # The one format whose plain header holds a size over 8 GB.
    tar.writelines(chunks)
    tar.write(bytes(-size % BLOCK))


def read_file(tar: BinaryIO, name: str, sizes: Container[int]) -> Iterator[bytes]:
    """Yield the content of the next member, which must be a regular file called `name` with a size in `sizes`."""
    try:
        header = tarfile.TarInfo.frombuf(tar.read(BLOCK), "utf-8", "replace")
    except tarfile.HeaderError:
        raise Damaged(f"{name} is missing") from None
    if (header.name, header.type) != (name, tarfile.REGTYPE):
        raise Damaged(f"{name} is missing")
    if header.size < 0 or header.size not in sizes:
        raise Damaged(f"{name} has the wrong size")
    left = header.size
    while left:
        if not (chunk := tar.read(min(left, CHUNK))):
            raise Damaged(f"{name} is cut short")
        left -= len(chunk)
        yield chunk
    tar.read(-header.size % BLOCK)


def require_end(tar: BinaryIO) -> None:
    while chunk := tar.read(CHUNK):
        if chunk.strip(b"\0"):
            raise Damaged("it holds a file that its manifest does not list")
