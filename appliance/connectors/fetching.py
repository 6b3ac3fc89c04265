"""The only code that talks to a sister site: GETs of JSON from one origin, bounded in time, size and redirects."""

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

SECONDS = 10
MAX_BYTES = 1024 * 1024
MAX_REDIRECTS = 2
MAX_BACKOFF_SECONDS = 3600


class Unavailable(Exception):
    """Its text completes a sentence that starts with the site's name."""


class Missing(Unavailable):
    """The site's API, and not some error page in front of it, said that there is no such thing."""


def within(origin: str, reference: str, base: str = "") -> str | None:
    """The address that a site's reference stands for, unless it leads off that site."""
    try:
        url = urljoin(base or origin, reference)
    except ValueError:
        return None
    return url if url.startswith(f"{origin}/") and url.isprintable() and len(url) <= 500 else None


class Fetcher:
    def __init__(self, origin: str, http: "httpx.AsyncClient", seconds: float) -> None:
        self.origin = origin
        self.rest_seconds = 0  # How long the site has asked to be left alone.
        self._http = http
        self._seconds = seconds

    async def get(self, target: str, shape: type[T]) -> T:
        import httpx

        try:
            async with asyncio.timeout(self._seconds):  # For the whole of it: a reply may drip forever.
                body = await self._follow(self.origin + target)
            # msgspec's parser would refuse a whole feed for one post that ends in half an emoji.
            return msgspec.convert(json.loads(body), shape)
        except TimeoutError:
            raise Unavailable("took too long to answer") from None
        except (httpx.HTTPError, httpx.InvalidURL):
            raise Unavailable("could not be reached") from None
        except (ValueError, RecursionError):
            raise Unavailable("answered with something other than the JSON expected") from None

    async def _follow(self, url: str) -> bytes:
        for _ in range(MAX_REDIRECTS + 1):
            async with self._http.stream("GET", url) as answer:
                if not answer.has_redirect_location:
                    return await self._body(answer)
                if not (onward := within(self.origin, answer.headers["location"], url)):
                    raise Unavailable("redirected to another site")
                url = onward
        raise Unavailable("redirected too many times")

    async def _body(self, answer: "httpx.Response") -> bytes:
        if answer.status_code in (404, 410) and "json" in answer.headers.get("content-type", ""):
            raise Missing("has no such account")
        if answer.status_code == 429:
            asked = answer.headers.get("retry-after", "")[:9]
            self.rest_seconds = min(int(asked) if asked.isdecimal() else 60, MAX_BACKOFF_SECONDS)
        if answer.status_code != 200:
            raise Unavailable(f"answered with status {answer.status_code}")
        body = bytearray()
        async for chunk in answer.aiter_raw():  # Raw, so that nothing is ever inflated.
            body += chunk
            if len(body) > MAX_BYTES:
                raise Unavailable("sent too much")
        return bytes(body)


@asynccontextmanager
async def fetcher(origin: str, seconds: float = SECONDS) -> AsyncIterator[Fetcher]:
    def client() -> "httpx.AsyncClient":
        import httpx

        headers = {"user-agent": f"musespace-appliance/{__version__}", "accept-encoding": "identity"}
        secure = origin.startswith("https:")
        return httpx.AsyncClient(headers=headers, timeout=None, trust_env=not is_loopback(origin), verify=secure)

    async with await asyncio.to_thread(client) as http:  # Loading httpx and the certificates would stall pages.
        yield Fetcher(origin, http, seconds)
