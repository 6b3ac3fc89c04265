"""A prefix in an S3-compatible bucket, as an object store."""

import errno
import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any, BinaryIO

import obstore.store
from obstore.exceptions import AlreadyExistsError, BaseError

from appliance.protocol.errors import BadUsage
from appliance.storage.objects import deadline
from appliance.storage.objects.store import S3_SCHEME, Listed

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer
    from obstore import ObjectMeta

PAGE_OBJECTS = 1000
LISTING_SECONDS = 900  # For all its pages. The client times each one out.
SMALL_BYTES = 256 << 10
PART_BYTES = 8 << 20  # S3 allows 10,000 parts, so an archive may reach 80 GB.

_ENDPOINT = re.compile(r"https?://(\[[0-9a-f:.]+\]|[\w.-]+)(:[0-9]{1,5})?[\w./-]*", re.ASCII | re.IGNORECASE)


def _first_env(*names: str) -> str:
    """The first of these environment variables that is set. obstore panics on a character invalid in a header."""
    for name in names:
        if value := os.environ.get(name, "").strip():
            if not re.fullmatch("[ -~]+", value):
                raise BadUsage(f"{name} holds a character that is not printable ASCII.")
            return value
    return ""


def endpoint_variables() -> dict[str, str]:
    """The environment variables that select the S3 endpoint and region. Neither is a secret."""
    found = {
        "AWS_ENDPOINT_URL": _first_env("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
        "AWS_REGION": _first_env("AWS_REGION", "AWS_DEFAULT_REGION"),
    }
    return {name: value for name, value in found.items() if value}


def _configuration(location: str) -> dict[str, str]:
    key, secret, where = _first_env("AWS_ACCESS_KEY_ID"), _first_env("AWS_SECRET_ACCESS_KEY"), endpoint_variables()
    # Without both, obstore would ask the cloud's instance metadata address for credentials.
    if not (key and secret):
        raise BadUsage(f"{location} needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the environment.")
    endpoint, region = where.get("AWS_ENDPOINT_URL", ""), where.get("AWS_REGION", "us-east-1")
    if endpoint and not _ENDPOINT.fullmatch(endpoint):
        raise BadUsage("AWS_ENDPOINT_URL must be an http:// or https:// address, such as https://s3.example.com.")
    if not re.fullmatch(r"[\w-]+", region):
        raise BadUsage("AWS_REGION must be the name of a region, such as eu-west-1.")
    values = {
        "access_key_id": key,
        "secret_access_key": secret,
        "session_token": _first_env("AWS_SESSION_TOKEN"),
        "region": region,
        "disable_bulk_delete": "true",  # Bulk delete is a POST, which obstore does not retry and some stores lack.
        "aws_endpoint_url_s3": endpoint.rstrip("/") or f"https://s3.{region}.amazonaws.com",
    }
    return {name: value for name, value in values.items() if value}


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """Turn obstore's page-long errors into the OSError that a folder would raise, keeping the store's own reason."""
    try:
        yield
    except AlreadyExistsError:  # 412, or 409 when two creations race.
        raise FileExistsError(errno.EEXIST, "it is already there") from None
    except (BaseError, OSError) as error:
        text = str(error)
        if "NoSuchBucket" in text:
            raise OSError("the bucket does not exist") from None
        if isinstance(error, FileNotFoundError):
            raise FileNotFoundError(errno.ENOENT, "there is no such object") from None
        if answer := re.search("<Code>(.{1,100}?)</Code>|status code: ([^:\n]+)(?!.*<Code>)(?=:|$)", text, re.DOTALL):
            raise OSError(f"the store answered {answer[1] or answer[2]}") from None
        if "TimedOut" in text:
            raise OSError("the store did not answer in time") from None
        raise OSError(next(reversed(re.findall('message: "([^"]+)"', text)), text.partition("\n")[0])) from None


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
        with _as_os_errors():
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
        self._connect()

    def __str__(self) -> str:
        return self._location

    def _connect(self) -> None:
        # Short, because the deletion journal does its own retries, and a request may be waiting for it.
        self._short_timeout_client = self._client(read_timeout=5, retries=2, retry_for=3)
        # Long, because an upload gets no response until its last byte is sent, which is slow on a home connection.
        self._long_timeout_client = self._client(read_timeout=300, retries=6, retry_for=120)

    def _client(self, *, read_timeout: int, retries: int, retry_for: int) -> obstore.store.S3Store:
        try:
            return obstore.store.S3Store(
                self._bucket,
                prefix=self._prefix or None,
                config=self._configuration,
                client_options={"allow_http": True, "read_timeout": f"{read_timeout}s", "timeout": "1day"},
                retry_config={"max_retries": retries, "retry_timeout": timedelta(seconds=retry_for)},
            )
        except (BaseError, ValueError) as error:
            raise BadUsage(f"{self} cannot be used: {str(error).splitlines()[0]}.") from None

    def prepare(self) -> None:
        """Does nothing: a prefix need not be created, and the operator creates the bucket."""

    def list(self) -> list[Listed]:
        """Page by page, to save memory. Only a listing that is returned whole can leave deeper prefixes out."""
        listed, deeper = [], 0
        with _as_os_errors():
            for page in self._short_timeout_client.list(chunk_size=PAGE_OBJECTS):
                deadline.extend()
                direct = [_listed(found) for found in page if "/" not in found["path"]]
                listed += direct
                if (deeper := deeper + len(page) - len(direct)) > PAGE_OBJECTS // 2:
                    deadline.extend(LISTING_SECONDS)
                    listed = [*map(_listed, self._short_timeout_client.list_with_delimiter()["objects"])]
                    break
        return sorted(one for one in listed if one.name and one.name[0] != ".")

    def read(self, name: str) -> bytes | None:
        try:
            with _as_os_errors():
                found = self._short_timeout_client.get(name)
                deadline.extend(deadline.transfer_seconds(found.meta["size"], remote=True))
                return bytes(found.bytes())
        except FileNotFoundError:
            return None

    def write(self, name: str, content: bytes, *, replace: bool) -> None:
        client = self._short_timeout_client if len(content) <= SMALL_BYTES else self._long_timeout_client
        try:
            with _as_os_errors():
                client.put(name, content, mode="overwrite" if replace else "create", use_multipart=False)
        except FileExistsError:
            self._connect()  # MinIO drops the connection after a 412, unannounced, which would fail the next write.
            raise

    @contextmanager
    def download(self, name: str) -> Iterator[BinaryIO]:
        with _as_os_errors():
            chunks = iter(self._long_timeout_client.get(name).stream(1 << 20))
        yield io.BufferedReader(_Download(chunks))

    def upload(self, name: str, chunks: Iterable[bytes]) -> None:
        with _as_os_errors():  # On an error the client aborts the multipart upload.
            self._long_timeout_client.put(name, chunks, chunk_size=PART_BYTES, max_concurrency=2)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), _as_os_errors():
            self._short_timeout_client.delete(name)

    def sweep(self) -> None:
        """Does nothing: the parts of a killed upload are not listed here. A bucket lifecycle rule can abort them."""
