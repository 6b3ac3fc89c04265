"""The only code that contacts a sister site. It GETs JSON from one origin, with limits on time, size and redirects."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urljoin

import msgspec

from appliance import __version__
from appliance.protocol.signing import is_loopback

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")

TIMEOUT_SECONDS = 10
MAX_BYTES = 1024 * 1024
MAX_REDIRECTS = 2
MAX_BACKOFF_SECONDS = 3600


class Unavailable(Exception):
    """A fetch failed. The message completes a sentence that starts with the site's name."""


class Missing(Unavailable):
    """The site's API answered 404 or 410. Only a JSON response counts, since a proxy's error page proves nothing."""


def within(origin: str, reference: str, base: str = "") -> str | None:
    """Resolve a URL reference from a site. Returns None if it is malformed or points outside `origin`."""
    try:
        url = urljoin(base or origin, reference)
    except ValueError:
        return None
    return url if url.startswith(f"{origin}/") and url.isprintable() and len(url) <= 500 else None


class Fetcher:
    def __init__(self, origin: str, http: "httpx.AsyncClient", seconds: float) -> None:
        self.origin = origin
        self.backoff_seconds = 0  # How long to back off, after the site has answered 429.
        self._http = http
        self._timeout_seconds = seconds

    async def get(self, target: str, shape: type[T]) -> T:
        import httpx

        try:
            async with asyncio.timeout(self._timeout_seconds):  # One deadline, since a body may trickle forever.
                body = await self._get_following_redirects(self.origin + target)
            # Parsed with `json`, because msgspec would reject a whole feed if one post held a lone surrogate.
            return msgspec.convert(json.loads(body), shape)
        except TimeoutError:
            raise Unavailable("took too long to answer") from None
        except (httpx.HTTPError, httpx.InvalidURL):
            raise Unavailable("could not be reached") from None
        except (ValueError, RecursionError):
            raise Unavailable("answered with something other than the JSON expected") from None

    async def _get_following_redirects(self, url: str) -> bytes:
        for _ in range(MAX_REDIRECTS + 1):
            async with self._http.stream("GET", url) as answer:
                if not answer.has_redirect_location:
                    return await self._body(answer)
                if not (next_url := within(self.origin, answer.headers["location"], url)):
                    raise Unavailable("redirected to another site")
                url = next_url
        raise Unavailable("redirected too many times")

    async def _body(self, answer: "httpx.Response") -> bytes:
        if answer.status_code in (404, 410) and "json" in answer.headers.get("content-type", ""):
            raise Missing("has no such account")
        if answer.status_code == 429:
            retry_after = answer.headers.get("retry-after", "")[:9]
            self.backoff_seconds = min(int(retry_after) if retry_after.isdecimal() else 60, MAX_BACKOFF_SECONDS)
        if answer.status_code != 200:
            raise Unavailable(f"answered with status {answer.status_code}")
        body = bytearray()
        async for chunk in answer.aiter_raw():  # Never decompressed, so that the size limit holds.
            body += chunk
            if len(body) > MAX_BYTES:
                raise Unavailable("sent too much")
        return bytes(body)


@asynccontextmanager
async def fetcher(origin: str, seconds: float = TIMEOUT_SECONDS) -> AsyncIterator[Fetcher]:
    def client() -> "httpx.AsyncClient":
        import httpx

        headers = {"user-agent": f"musespace-appliance/{__version__}", "accept-encoding": "identity"}
        secure = origin.startswith("https:")
        return httpx.AsyncClient(headers=headers, timeout=None, trust_env=not is_loopback(origin), verify=secure)

    async with await asyncio.to_thread(client) as http:  # Loading httpx and certificates would block the loop.
        yield Fetcher(origin, http, seconds)
