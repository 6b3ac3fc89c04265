"""Signing and sending requests to one server."""

import itertools
import random
import re
import secrets
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self
from urllib.parse import quote, urlencode

import httpx
import msgspec

from appliance import __version__
from appliance.client.own_instance import OwnInstance
from appliance.client.plain_http import PlainHttp
from appliance.client.witness import Witness, headers_for
from appliance.protocol.encoding import now_ms, sha256_hex
from appliance.protocol.errors import (
    METHOD_NOT_ALLOWED,
    NOT_FOUND,
    VERSION_HEADER,
    ApiError,
    BadUsage,
    ErrorBody,
    ErrorDetail,
    Failure,
)
from appliance.protocol.keys import SecretKey
from appliance.protocol.signing import SIGNING_HEADERS, RequestText, is_loopback, origin_of

LONGEST_PAUSE_SECONDS = 10


class Unreachable(Failure):
    pass


@dataclass(frozen=True)
class Credentials:
    actor_id: str
    key_id: str
    key: SecretKey


def sign(
    credentials: Credentials,
    audience: str,
    method: str,
    target: str,
    body: bytes = b"",
    headers: Mapping[str, str] | None = None,
    timestamp_ms: int | None = None,
    nonce: str | None = None,
) -> dict[str, str]:
    """The five signing headers for a request that will be sent with exactly this target, body and `headers`."""
    sent = {name.lower(): value for name, value in (headers or {}).items()}
    signer = (credentials.actor_id, credentials.key_id, str(timestamp_ms or now_ms()), nonce or secrets.token_hex(16))
    conditions = (sent.get("idempotency-key", ""), sent.get("if-match", ""))
    text = RequestText(audience, method, target, sent.get("content-type", ""), *signer, *conditions, sha256_hex(body))
    return dict(zip(SIGNING_HEADERS, (*signer, credentials.key.sign(text.encode())), strict=True))


def server_origin(url: str) -> str:
    try:
        return origin_of(url)
    except ValueError as error:
        raise BadUsage(f"The server's address {url!r} is wrong: it {error}.") from None


def segment(value: str | int) -> str:
    """One step of a path. A URL has no way to quote dots, and those would lead to another route."""
    if not str(value).strip("."):
        raise BadUsage(f"{value!r} is not an id or a handle.")
    return quote(str(value), safe="")


class Transport:
    def __init__(
        self, url: str, *, audience: str | None = None, attempts: int = 4, http: httpx.Client | None = None
    ) -> None:
        """`audience` is the origin that the server is configured with, if it is reached under another.

        `http` is a client of the caller's own, whose base URL leads to that server.
        """
        self.url = server_origin(url)
        self.audience = audience or self.url
        self.attempts = attempts
        self.witness: Witness | None = None  # Set for a muse that has an identity file.
        self.own_instance: OwnInstance | None = None  # Set if this machine starts the server when it is down.
        self._has_answered = False
        self._skew_ms = 0
        self._given_http = http
        self._is_brief = False

    def be_brief(self) -> None:
        """For a caller that makes a few requests while somebody waits. Call it before the first."""
        self.attempts, self._is_brief = 2, True  # The second attempt mends a wrong clock.

    @cached_property
    def _http(self) -> httpx.Client:
        is_plain = self._is_brief and self.url.startswith("http:") and is_loopback(self.url)
        return self._given_http or httpx.Client(
            transport=PlainHttp() if is_plain else None,
            base_url=self.url,
            timeout=httpx.Timeout(120, connect=10),
            headers={"user-agent": f"musespace-appliance/{__version__}"},
            trust_env=not is_loopback(self.url),  # A proxy's loopback is not ours.
            verify=self.url.startswith("https:"),  # Loading certificates is slow, and plain HTTP has no use for them.
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def server_now_ms(self) -> int:
        """This machine's time, corrected once the server has refused it as too far off."""
        return now_ms() + self._skew_ms

    def send(
        self,
        method: str,
        target: str,
        body: object = None,
        *,
        credentials: Credentials | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        """One attempt, whatever its status. `body` is sent as it is if it is bytes, and otherwise as JSON."""
        if self.own_instance and not self._has_answered:
            self.own_instance.start()  # Before anything is sent, since another program may have the port meanwhile.
        content_type = "application/octet-stream" if isinstance(body, bytes) else "application/json"
        content = b"" if body is None else body if isinstance(body, bytes) else msgspec.json.encode(body)
        request = self._http.build_request(method, target, content=content, headers=headers)
        if content:
            request.headers.setdefault("content-type", content_type)
        if credentials:
            # Signed after httpx has encoded the target, so that what is signed is what is sent.
            sent = (request.method, request.url.raw_path.decode(), content, request.headers)
            request.headers.update(sign(credentials, self.audience, *sent, self.server_now_ms()))
        try:
            answer = self._http.send(request)
        except httpx.TransportError as error:
            self._has_answered = False
            raise Unreachable(f"{self.url} did not answer ({error}); is the server running?") from error
        self._has_answered = True
        # httpx's own stream refers back to its answer. That cycle would hold both bodies until a full collection.
        answer.stream = httpx.ByteStream(answer.content)
        return answer

    def request(
        self,
        method: str,
        target: str,
        body: object = None,
        *,
        credentials: Credentials | None = None,
        headers: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
    ) -> httpx.Response:
        """A successful answer, or ApiError. Busy servers, lost answers and a wrong clock are retried.

        Every attempt is signed afresh and carries the same Idempotency-Key, so a change is made at most once.
        """
        headers = dict(headers or {})
        if credentials and method != "GET":
            headers["Idempotency-Key"] = idempotency_key or secrets.token_hex(16)
        if not (credentials and (witness := self.witness)):
            return self._with_retries(method, target, body, credentials, headers)
        seen = witness.last_seen()
        try:
            answer = self._with_retries(method, target, body, credentials, headers | headers_for(seen))
        except ApiError as error:
            witness.explain(self, error)
            raise
        witness.note(self, seen, answer)
        return answer

    def _with_retries(
        self, method: str, target: str, body: object, credentials: Credentials | None, headers: Mapping[str, str]
    ) -> httpx.Response:
        for attempt in itertools.count(1):
            try:
                return _successful(self.send(method, target, body, credentials=credentials, headers=headers))
            except (ApiError, Unreachable) as error:
                if attempt >= self.attempts or (pause := self._pause_before_retry(error, attempt)) is None:
                    raise
            time.sleep(pause * random.uniform(1, 1.5))
        raise AssertionError

    def _pause_before_retry(self, error: ApiError | Unreachable, attempt: int) -> float | None:
        if isinstance(error, Unreachable):
            return 0.1 * 2.0**attempt
        if error.code == "stale_timestamp" and isinstance(server_ms := error.details.get("server_time_ms"), int):
            self._skew_ms = server_ms - now_ms()
            return 0.01
        if error.status in (429, 502, 503, 504) and error.retry_after <= LONGEST_PAUSE_SECONDS:
            return error.retry_after
        return None

    def call(self, method: str, target: str, body: object = None, **options: Any) -> Any:
        """The JSON of a `request`."""
        return self.json_of(self.request(method, target, body, **options))

    def json_of(self, answer: httpx.Response) -> Any:
        try:
            return msgspec.json.decode(answer.content)
        except ValueError:
            raise Failure(f"{self.url} did not answer with JSON; is it a MuseSpace?") from None

    def pages(self, path: str, *, credentials: Credentials | None = None, **query: object) -> Iterator[Any]:
        """Every item of a list."""
        query = {"limit": 100} | {name: value for name, value in query.items() if value is not None}
        while True:
            page = self.call("GET", f"{path}?{urlencode(query, doseq=True)}", credentials=credentials)
            yield from page["items"]
            if not page["next_cursor"]:
                return
            query["cursor"] = page["next_cursor"]


def _successful(answer: httpx.Response) -> httpx.Response:
    if answer.is_success:
        return answer
    retry_after = answer.headers.get("retry-after", "")
    pause = int(retry_after) if retry_after.isdecimal() else 1
    try:
        error = msgspec.json.decode(answer.content, type=ErrorBody).error
    except ValueError:
        message = f"{answer.url.host} answered {answer.status_code}, but not as a MuseSpace does; check the address."
        raise ApiError(answer.status_code, "unexpected_answer", message, {}, pause) from None
    message = error.message
    if _is_unknown_to_an_older_server(answer, error):
        server = answer.url.netloc.decode()
        message = f"{server} runs an older release than this client, and lacks this. Its operator can upgrade it."
    raise ApiError(answer.status_code, error.code, message, error.details, pause)


def _is_unknown_to_an_older_server(answer: httpx.Response, error: ErrorDetail) -> bool:
    """Whether it refused a route or a field as unknown. The first two releases name no version."""
    numbers = (answer.headers.get(VERSION_HEADER, ""), __version__)
    theirs, ours = ([int(part) for part in re.findall(r"\d+", text)] for text in numbers)
    is_unknown = error.message in (NOT_FOUND.meaning, METHOD_NOT_ALLOWED.meaning) or "unknown field" in error.message
    return is_unknown and theirs < ours
