"""A prefix in an S3-compatible bucket, as an object store."""

import io
import random
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO

import obstore.store
from obstore.exceptions import BaseError

from appliance.protocol.errors import BadUsage
from appliance.storage.objects import deadline, s3_environment
from appliance.storage.objects.s3_errors import Throttled, as_os_errors
from appliance.storage.objects.store import S3_SCHEME, Listed

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer
    from obstore import ObjectMeta

PAGE_OBJECTS = 1000
LISTING_SECONDS = 900  # For all its pages. The client times each one out.
SMALL_BYTES = 256 << 10
PART_BYTES = 8 << 20  # S3 allows 10,000 parts, so an archive may reach 80 GB.
THROTTLED_RETRIES = 4


def _configuration(location: str) -> dict[str, str]:
    access = s3_environment.access_for(location)
    values = {
        "access_key_id": access.key_id,
        "secret_access_key": access.secret,
        "session_token": access.session_token,
        "region": access.region,
        "disable_bulk_delete": "true",  # Bulk delete is a POST, which obstore does not retry and some stores lack.
        "checksum_algorithm": "SHA256" if s3_environment.takes_checksums(access.endpoint) else "",
        "aws_endpoint_url_s3": access.endpoint,
    }
    return {name: value for name, value in values.items() if value}


def _waiting_out_throttling(change: Callable[[], object]) -> None:
    """Cloudflare R2 takes one write a second to a key, and the client's own retries are over sooner than that."""
    for _ in range(THROTTLED_RETRIES):
        with suppress(Throttled), as_os_errors():
            change()
            return
        time.sleep(random.uniform(0.8, 1.2))
    with as_os_errors():
        change()


def _listed(found: "ObjectMeta") -> Listed:
    return Listed(found["path"], found["size"], f"{found['e_tag']} {found['last_modified']}")


class _Download(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._chunk = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if count := self._chunk.readinto(buffer):
            return count
        with as_os_errors():
            self._chunk = io.BytesIO(next(self._chunks, b""))
        return self._chunk.readinto(buffer)


class S3Store:
    remote = True

    def __init__(self, location: str) -> None:
        self._location = location
        self._bucket, _, self._prefix = location.removeprefix(S3_SCHEME).partition("/")
        if not re.fullmatch(r"[\w.-]{1,255}", self._bucket, re.ASCII):
            raise BadUsage(f"{location} names no bucket; write s3://BUCKET/PREFIX.")
        self._configuration: Any = _configuration(location)
        self._certificates = s3_environment.trusted_certificates().read_bytes()
        self._connect()

    def __str__(self) -> str:
        return self._location

    def _connect(self) -> None:
        # Short, because the deletion journal does its own retries, and a request may be waiting for it.
        self._short_timeout_client = self._client(read_timeout=5, retries=2, retry_for=3)

    @cached_property
    def _long_timeout_client(self) -> obstore.store.S3Store:
        """An upload gets no response until its last byte is sent, which is slow on a home connection."""
        return self._client(read_timeout=300, retries=6, retry_for=120)

    def _client(self, *, read_timeout: int, retries: int, retry_for: int) -> obstore.store.S3Store:
        try:
            return obstore.store.S3Store(
                self._bucket,
                prefix=self._prefix or None,
                config=self._configuration,
                client_options={
                    "allow_http": True,
                    "read_timeout": f"{read_timeout}s",
                    "timeout": "1day",
                    "root_certificate": self._certificates,
                },
                retry_config={"max_retries": retries, "retry_timeout": timedelta(seconds=retry_for)},
            )
        except (BaseError, ValueError) as error:
            raise BadUsage(f"{self} cannot be used: {str(error).splitlines()[0]}.") from None

    def prepare(self) -> None:
        """Does nothing: a prefix need not be created, and the operator creates the bucket."""

    def list(self, after: str = "") -> list[Listed]:
        """Page by page, to save memory. Only a listing that is returned whole can leave deeper prefixes out."""
        listed, deeper = [], 0
        with as_os_errors():
            for page in self._short_timeout_client.list(offset=after or None, chunk_size=PAGE_OBJECTS):
                deadline.extend()
                direct = [_listed(found) for found in page if "/" not in found["path"]]
                listed += direct
                if (deeper := deeper + len(page) - len(direct)) > PAGE_OBJECTS // 2:
                    deadline.extend(LISTING_SECONDS)
                    listed = [*map(_listed, self._short_timeout_client.list_with_delimiter()["objects"])]
                    break
        return sorted(one for one in listed if one.name > after and one.name[0] != ".")

    def read(self, name: str) -> bytes | None:
        try:
            with as_os_errors():
                found = self._short_timeout_client.get(name)
                deadline.extend(deadline.transfer_seconds(found.meta["size"], remote=True))
                return bytes(found.bytes())
        except FileNotFoundError:
            return None

    def write(self, name: str, content: bytes, *, replace: bool) -> None:
        client = self._short_timeout_client if len(content) <= SMALL_BYTES else self._long_timeout_client
        try:
            _waiting_out_throttling(
                lambda: client.put(name, content, mode="overwrite" if replace else "create", use_multipart=False)
            )
        except FileExistsError:
            # MinIO drops the connection after a 412, unannounced, which would fail the next write.
            self._connect()
            vars(self).pop("_long_timeout_client", None)
            raise

    @contextmanager
    def download(self, name: str) -> Iterator[BinaryIO]:
        with as_os_errors():
            chunks = iter(self._long_timeout_client.get(name).stream(1 << 20))
        yield io.BufferedReader(_Download(chunks))

    def upload(self, name: str, chunks: Iterable[bytes]) -> None:
        """What fits in one part goes in one request, where an upload in parts takes three."""
        rest, start = iter(chunks), bytearray()
        for chunk in rest:
            start += chunk
            if len(start) > PART_BYTES:
                break
        else:
            self.write(name, bytes(start), replace=True)
            return
        with as_os_errors():  # On an error the client aborts the multipart upload.
            self._long_timeout_client.put(name, chain([bytes(start)], rest), chunk_size=PART_BYTES, max_concurrency=2)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            _waiting_out_throttling(lambda: self._short_timeout_client.delete(name))

    def sweep(self) -> None:
        """Does nothing: the parts of a killed upload are not listed here. A bucket lifecycle rule can abort them."""
