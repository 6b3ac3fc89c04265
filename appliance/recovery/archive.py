"""The archive format: one age file that holds a tar. Stock `age` and `tar` open it.

Its members are manifest.json, manifest.sig, and then the files that the manifest lists. Anyone who knows the recovery
key's public half can encrypt to it, so the manifest is signed with a key that derives from the secret half.
"""

import hashlib
import io
import tarfile
from collections.abc import Generator, Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import IO, BinaryIO

import msgspec
import pyrage
from msgspec import Struct

from appliance import files
from appliance.protocol.encoding import Timestamp
from appliance.protocol.errors import ArchiveUnreadable
from appliance.protocol.keys import BadSignature
from appliance.recovery.streams import CHUNK, Advance, Progress, Watched, chunks_of, piped, sha256_of
from appliance.storage.keyring import ARCHIVED_FILES, RecoveryKey
from appliance.storage.objects import cause

FORMAT_VERSION = 1
MEMBERS = ("musespace.db", "appliance.toml", *(f"keys/{name}" for name in ARCHIVED_FILES))

_SIGNED_AS = b"musespace-archive\n1\n"
_TAR_BUFFER = 1 << 16


class Member(Struct):
    name: str
    bytes: int
    sha256: str


class Manifest(Struct, kw_only=True):
    version: int = FORMAT_VERSION
    appliance_version: str
    data_as_of: Timestamp
    journal_id: str
    journal_seq: int
    files: list[Member]

    @property
    def size(self) -> int:
        return sum(member.bytes for member in self.files)


class _Damaged(Exception):
    pass


def describe_members(folder: Path, progress: Progress) -> list[Member]:
    sizes = {name: (folder / name).stat().st_size for name in MEMBERS}
    members = []
    with progress("Checksums", sum(sizes.values())) as advance:
        for name, size in sizes.items():
            with (folder / name).open("rb") as file:
                members.append(Member(name, size, sha256_of(chunks_of(file, advance))))
    return members


def pack(folder: Path, manifest: Manifest, key: RecoveryKey, advance: Advance) -> Generator[bytes, None, None]:
    """The archive, in chunks. If anything fails it raises, and never just ends."""

    def write_tar(pipe: BinaryIO) -> None:
        encoded = msgspec.json.format(msgspec.json.encode(manifest))
        signature = key.authority_signer.sign(_SIGNED_AS + encoded).encode()
        with tarfile.open(fileobj=pipe, mode="w|", bufsize=_TAR_BUFFER) as tar:
            for name, content in (("manifest.json", encoded), ("manifest.sig", signature)):
                tar.addfile(_header(name, len(content)), io.BytesIO(content))
            for member in manifest.files:
                with (folder / member.name).open("rb") as file:
                    tar.addfile(_header(member.name, member.bytes), file)

    recipients = [key.identity.to_public()]
    with piped(write_tar) as plain, piped(lambda pipe: pyrage.encrypt_io(plain, pipe, recipients)) as sealed:
        yield from chunks_of(sealed, advance)


def _header(name: str, size: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    header.size, header.mode = size, 0o600
    return header


def unpack(source: BinaryIO, name: str, key: RecoveryKey, folder: Path | None, progress: Progress) -> Manifest:
    """Decrypt an archive and check it against its manifest. With no `folder`, only check."""

    def decrypt(pipe: BinaryIO) -> None:
        watched = Watched(source)
        try:
            pyrage.decrypt_io(watched, pipe, [key.identity])
        except (pyrage.DecryptError, OSError) as error:
            if watched.error:
                raise ArchiveUnreadable(f"{name} cannot be read: {cause(watched.error)}.") from None
            if "No matching keys" in str(error):
                raise ArchiveUnreadable(f"{name} was not made with this recovery key.") from None
            raise _Damaged(error) from None

    try:
        with piped(decrypt) as pipe, tarfile.open(fileobj=pipe, mode="r|", bufsize=_TAR_BUFFER) as tar:
            manifest = _read_manifest(tar, name, key)
            with progress("Unpacking" if folder else "Verifying", manifest.size) as advance:
                for member in manifest.files:
                    _extract(chunks_of(_next_file(tar, member.name), advance), member, folder)
            if tar.next():
                raise _Damaged("it holds a file that its manifest does not list")
    except (_Damaged, tarfile.TarError) as error:
        reason = " ".join(str(error).split())
        raise ArchiveUnreadable(f"{name} is damaged or is not an archive ({reason}); try an older one.") from None
    return manifest


def _next_file(tar: tarfile.TarFile, name: str) -> IO[bytes]:
    header = tar.next()
    if not (header and header.name == name and header.isfile() and (file := tar.extractfile(header))):
        raise _Damaged(f"{name} is missing")
    return file


def _read_manifest(tar: tarfile.TarFile, name: str, key: RecoveryKey) -> Manifest:
    encoded = _next_file(tar, "manifest.json").read(CHUNK)
    try:
        signature = _next_file(tar, "manifest.sig").read(CHUNK).decode("latin-1")
        key.authority_signer.public.verify(_SIGNED_AS + encoded, signature)
    except BadSignature:
        raise _Damaged("its manifest is not signed by this recovery key") from None
    if (version := msgspec.json.decode(encoded)["version"]) != FORMAT_VERSION:
        raise ArchiveUnreadable(f"{name} has format version {version}; restore it with the newer release that made it.")
    return msgspec.json.decode(encoded, type=Manifest)


def _extract(chunks: Iterable[bytes], member: Member, folder: Path | None) -> None:
    if folder:
        files.make_folder((folder / member.name).parent)
    digest = hashlib.sha256()
    with files.writing(folder / member.name, replace=True) if folder else nullcontext() as output:
        for chunk in chunks:
            digest.update(chunk)
            if output:
                output.write(chunk)
    if digest.hexdigest() != member.sha256:
        raise _Damaged(f"{member.name} does not match the manifest")
