"""The archive format: a tar, encrypted with age. The standard `age` and `tar` tools open it.

Its members are manifest.json, manifest.sig, and then the files that the manifest lists. Anyone who knows the recovery
key's public half can encrypt to it, so the manifest is signed with a key that derives from the secret half.

Data is streamed through pipes with pyrage's `encrypt_io` and `decrypt_io`. Its simpler `_file` calls hold the GIL for
seconds, which would stall every other thread.
"""

import errno
import hashlib
import io
from collections.abc import Generator, Iterable
from contextlib import nullcontext, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO

import msgspec
import pyrage
from msgspec import Struct

from appliance import files
from appliance.protocol.encoding import Timestamp, to_ms
from appliance.protocol.errors import ArchiveUnreadable
from appliance.protocol.keys import BadSignature
from appliance.recovery.archives import tar
from appliance.recovery.archives.streams import Advance, ErrorRecordingReader, Progress, chunks_of, piped, sha256_of
from appliance.storage.keyring import ARCHIVED_FILES, RecoveryKey
from appliance.storage.objects.store import cause

FORMAT_VERSION = 1
MEMBERS = ("musespace.db", "appliance.toml", *(f"keys/{name}" for name in ARCHIVED_FILES))

_SIGNATURE_PREFIX = b"musespace-archive\n1\n"
_MANIFEST_SIZES = range(1 << 20)  # The sizes accepted for manifest.json and manifest.sig.
_MANIFEST_REACH = 160 << 10  # age encrypts 64 KiB at a time, and the manifest is in the first such chunk.


class ArchiveDamaged(ArchiveUnreadable):
    """This one archive is of no use, so an older one is worth trying."""


class Member(Struct):
    name: str
    bytes: int
    sha256: str


class LogPosition(Struct, frozen=True):
    """Where an archive stands in the change log: it holds the branch's changes up to `position`."""

    branch: str
    position: int
    digest: bytes  # The branch's running hash there.


class Manifest(Struct, kw_only=True):
    version: int = FORMAT_VERSION
    appliance_version: str
    data_as_of: Timestamp
    journal_id: str
    journal_seq: int
    files: list[Member]
    number: int = 0  # One more than any archive's in its place when it was made. 0 if it must not pass for the newest.
    change_log: LogPosition | None = None
    backlog: int = 0  # How many of its deletions had not yet reached the authority.
    faults: list[str] = []  # What was found to be wrong with its database.
    differences: list[str] = []  # Where its rows are not those that the change log gives; see comparing.py.
    compared: bool = False  # Whether they are known to be, so that later archives can be compared with this one.
    departs: bool = False  # Whether the change log from earlier archives must not be taken to lead to this one.
    thorough: bool = False  # Whether the backup that made it also read back all the others.
    rolled: bool = False  # Whether it was made from an earlier archive, and so has empty search indexes.

    @property
    def as_of_ms(self) -> int:
        return to_ms(datetime.fromisoformat(self.data_as_of))

    @property
    def size(self) -> int:
        return sum(member.bytes for member in self.files)


class _Versioned(Struct):
    version: int


def describe_members(folder: Path, progress: Progress) -> list[Member]:
    sizes = {name: (folder / name).stat().st_size for name in MEMBERS}
    members = []
    with progress("Checksums", sum(sizes.values())) as advance:
        for name, size in sizes.items():
            with (folder / name).open("rb") as file:
                members.append(Member(name, size, sha256_of(chunks_of(file, advance))))
    return members


def pack(folder: Path, manifest: Manifest, key: RecoveryKey, advance: Advance) -> Generator[bytes, None, None]:
    """Yield the encrypted archive in chunks. A failure always raises, so a truncated archive never looks complete."""

    def write_tar(pipe: BinaryIO) -> None:
        encoded = msgspec.json.format(msgspec.json.encode(manifest))
        signature = key.authority_signer.sign(_SIGNATURE_PREFIX + encoded).encode()
        for name, content in (("manifest.json", encoded), ("manifest.sig", signature)):
            tar.write_file(pipe, name, len(content), [content])
        for member in manifest.files:
            with (folder / member.name).open("rb") as file:
                tar.write_file(pipe, member.name, member.bytes, chunks_of(file))
        pipe.write(tar.END)

    recipients = [key.identity.to_public()]
    with piped(write_tar) as plain, piped(lambda pipe: pyrage.encrypt_io(plain, pipe, recipients)) as sealed:
        yield from chunks_of(sealed, advance)


def unpack(source: BinaryIO, name: str, key: RecoveryKey, folder: Path | None, progress: Progress) -> Manifest:
    """Decrypt an archive into `folder`, and check it against its manifest. If `folder` is None, only check it."""

    try:
        with piped(partial(_decrypt, source, name, key)) as pipe:
            manifest = _read_manifest(pipe, name, key)
            with progress("Unpacking" if folder else "Verifying", manifest.size) as advance:
                for member in manifest.files:
                    _extract(tar.read_file(pipe, member.name, [member.bytes]), member, folder, advance)
            tar.require_end(pipe)
    except tar.Damaged as error:
        reason = " ".join(str(error).split())
        raise ArchiveDamaged(f"{name} is damaged or is not an archive ({reason}).") from None
    return manifest


def peek(source: BinaryIO, key: RecoveryKey) -> Manifest | None:
    """The manifest alone, from the start of an archive. None if that is damaged; a failing store is an OSError."""
    start = io.BytesIO(source.read(_MANIFEST_REACH))
    plain = io.BytesIO()
    with suppress(pyrage.DecryptError, OSError):  # It meets the cut, after it has written all that comes before.
        pyrage.decrypt_io(start, plain, [key.identity])
    plain.seek(0)
    try:
        return _read_manifest(plain, "", key)
    except (tar.Damaged, ArchiveUnreadable):
        return None


def _decrypt(source: BinaryIO, name: str, key: RecoveryKey, pipe: BinaryIO) -> None:
    reader = ErrorRecordingReader(source)
    try:
        pyrage.decrypt_io(reader, pipe, [key.identity])
    except (pyrage.DecryptError, OSError) as error:
        if reader.error and reader.error.errno != errno.EIO:  # That one is a bad sector, and so damage.
            raise ArchiveUnreadable(f"{name} cannot be read: {cause(reader.error)}.") from None
        if "No matching keys" in str(error):
            raise ArchiveUnreadable(f"{name} was not made with this recovery key.") from None
        raise tar.Damaged(cause(reader.error or error)) from None


def _read_manifest(pipe: BinaryIO, name: str, key: RecoveryKey) -> Manifest:
    encoded, signature = (
        b"".join(tar.read_file(pipe, one, _MANIFEST_SIZES)) for one in ("manifest.json", "manifest.sig")
    )
    try:
        key.authority_signer.public.verify(_SIGNATURE_PREFIX + encoded, signature.decode("latin-1"))
    except BadSignature:
        raise tar.Damaged("its manifest is not signed by this recovery key") from None
    try:
        if (version := msgspec.json.decode(encoded, type=_Versioned).version) != FORMAT_VERSION:
            raise ArchiveUnreadable(f"{name} has format version {version}; restore it with the release that made it.")
        manifest = msgspec.json.decode(encoded, type=Manifest)
    except (ValueError, RecursionError):
        raise tar.Damaged("its manifest is malformed") from None
    if tuple(member.name for member in manifest.files) != MEMBERS:
        raise tar.Damaged("its manifest lists the wrong files")
    return manifest


def _extract(chunks: Iterable[bytes], member: Member, folder: Path | None, advance: Advance) -> None:
    if folder:
        files.make_folder((folder / member.name).parent)
    digest = hashlib.sha256()
    with files.writing(folder / member.name, replace=True) if folder else nullcontext() as output:
        for chunk in chunks:
            digest.update(chunk)
            advance(len(chunk))
            if output:
                output.write(chunk)
    if digest.hexdigest() != member.sha256:
        raise tar.Damaged(f"{member.name} does not match the manifest")
