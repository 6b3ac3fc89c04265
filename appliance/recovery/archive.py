"""The archive format: one age file that holds a tar. Stock `age` and `tar` open it.

Its members are manifest.json, manifest.sig, and then the files that the manifest lists. Anyone who knows the recovery
key's public half can encrypt to it, so the manifest is signed with a key that derives from the secret half.
"""

import hashlib
import io
import os
import tarfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO

import msgspec
import pyrage
from msgspec import Struct

from appliance import files
from appliance.protocol.encoding import Timestamp
from appliance.protocol.errors import ArchiveUnreadable
from appliance.protocol.keys import BadSignature
from appliance.storage.keyring import ARCHIVED_FILES, RecoveryKey

FORMAT_VERSION = 1
MEMBERS = ("musespace.db", "appliance.toml", *(f"keys/{name}" for name in ARCHIVED_FILES))

_SIGNED_AS = b"musespace-archive\n1\n"
_CHUNK = 1 << 20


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


class _Damaged(Exception):
    pass


def describe_members(folder: Path) -> list[Member]:
    members = []
    for name in MEMBERS:
        with (folder / name).open("rb") as file:
            members.append(
                Member(name, os.fstat(file.fileno()).st_size, hashlib.file_digest(file, "sha256").hexdigest())
            )
    return members


@contextmanager
def _piped(produce: Callable[[BinaryIO], object]) -> Iterator[BinaryIO]:
    """Read what `produce` writes on another thread. If it fails, that is the error, not the short read it causes."""
    reading_end, writing_end = os.pipe()

    def run() -> None:
        with os.fdopen(writing_end, "wb") as pipe:
            produce(pipe)

    with ThreadPoolExecutor(1, "archive") as thread, os.fdopen(reading_end, "rb") as pipe:
        producer = thread.submit(run)
        try:
            yield pipe
        finally:
            while pipe.read(_CHUNK):  # To its end, which is also where age notices a file that was cut short.
                pass
            producer.result()


def pack(folder: Path, manifest: Manifest, key: RecoveryKey, output: BinaryIO) -> None:
    def write_tar(pipe: BinaryIO) -> None:
        encoded = msgspec.json.format(msgspec.json.encode(manifest))
        signature = key.authority_signer.sign(_SIGNED_AS + encoded).encode()
        with tarfile.open(fileobj=pipe, mode="w|", bufsize=_CHUNK) as tar:
            for name, content in (("manifest.json", encoded), ("manifest.sig", signature)):
                tar.addfile(_header(name, len(content)), io.BytesIO(content))
            for member in manifest.files:
                with (folder / member.name).open("rb") as file:
                    tar.addfile(_header(member.name, member.bytes), file)

    with _piped(write_tar) as pipe:
        pyrage.encrypt_io(pipe, output, [key.identity.to_public()])


def _header(name: str, size: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    header.size, header.mode = size, 0o600
    return header


def unpack(source: BinaryIO, name: str, key: RecoveryKey, folder: Path | None) -> Manifest:
    """Decrypt an archive and check it against its manifest. With no `folder`, only check."""

    def decrypt(pipe: BinaryIO) -> None:
        try:
            pyrage.decrypt_io(source, pipe, [key.identity])
        except (pyrage.DecryptError, OSError) as error:
            if "No matching keys" in str(error):
                raise ArchiveUnreadable(f"{name} was not made with this recovery key.") from None
            raise _Damaged(error) from None

    try:
        with _piped(decrypt) as pipe, tarfile.open(fileobj=pipe, mode="r|", bufsize=1 << 16) as tar:
            manifest = _read_manifest(tar, name, key)
            for member in manifest.files:
                _extract(_next_file(tar, member.name), member, folder)
            if tar.next():
                raise _Damaged("it holds a file that its manifest does not list")
    except (_Damaged, tarfile.TarError) as error:
        raise ArchiveUnreadable(f"{name} is damaged or is not an archive ({error}); try an older one.") from None
    return manifest


def _next_file(tar: tarfile.TarFile, name: str) -> IO[bytes]:
    header = tar.next()
    if not (header and header.name == name and header.isfile() and (file := tar.extractfile(header))):
        raise _Damaged(f"{name} is missing")
    return file


def _read_manifest(tar: tarfile.TarFile, name: str, key: RecoveryKey) -> Manifest:
    encoded = _next_file(tar, "manifest.json").read(_CHUNK)
    try:
        signature = _next_file(tar, "manifest.sig").read(_CHUNK).decode("latin-1")
        key.authority_signer.public.verify(_SIGNED_AS + encoded, signature)
    except BadSignature:
        raise _Damaged("its manifest is not signed by this recovery key") from None
    if (version := msgspec.json.decode(encoded)["version"]) != FORMAT_VERSION:
        raise ArchiveUnreadable(f"{name} has format version {version}; restore it with the newer release that made it.")
    return msgspec.json.decode(encoded, type=Manifest)


def _extract(content: IO[bytes], member: Member, folder: Path | None) -> None:
    if folder:
        files.make_folder((folder / member.name).parent)
    digest = hashlib.sha256()
    with files.writing(folder / member.name, replace=False) if folder else Path(os.devnull).open("wb") as output:
        while chunk := content.read(_CHUNK):
            digest.update(chunk)
            output.write(chunk)
    if digest.hexdigest() != member.sha256:
        raise _Damaged(f"{member.name} does not match the manifest")
