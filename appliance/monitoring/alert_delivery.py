"""Sending one line to `alert_url`. The URL is a secret, so no error repeats any of it."""

import asyncio
from http import HTTPStatus
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.monitoring import nudges
from appliance.protocol.errors import BadUsage, Failure
from appliance.threads import in_daemon_thread

if TYPE_CHECKING:
    import httpx

TIMEOUT_SECONDS = 10


class NotSent(Failure):
    """Its message is a clause that says why."""


async def send(settings: Settings, text: str, tag: str) -> None:
    """A user and password in the URL become Basic authentication. ntfy takes a token as the password of no user."""
    line = f"MuseSpace at {urlsplit(settings.origin).netloc}: {text}"
    headers = {"content-type": "text/plain; charset=utf-8", "tags": tag}
    client = await in_daemon_thread(_new_client)
    import httpx

    try:
        # The answer's body is never read. A redirect is not followed, since that would turn the POST into a GET.
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            client,
            client.stream("POST", settings.alert_url, content=line.encode(), headers=headers) as answer,
        ):
            status = answer.status_code
    except TimeoutError:
        raise NotSent(f"the address did not answer within {TIMEOUT_SECONDS:g} s") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise NotSent(f"the address could not be reached ({type(error).__name__})") from None
    if not 200 <= status < 300:
        raise NotSent(f"the address answered {status}{_hint(status)}")


async def send_test(settings: Settings, data: DataDir) -> None:
    """Once it has got through, the running server sends the alerts that wait."""
    if not settings.alert_url:
        raise BadUsage("No test alert was sent, since alert_url is not set.")
    try:
        await send(settings, "This is a test. Alerts reach you.", "wave")
    except NotSent as reason:
        raise Failure(f"The test alert could not be sent: {reason}.") from None
    nudges.give(data, "alerts")


def _new_client() -> "httpx.AsyncClient":
    """Importing httpx and loading certificates would block the event loop."""
    import httpx

    return httpx.AsyncClient(timeout=None)


def _hint(status: int) -> str:
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return ", so its password or token is missing or wrong"
    return ", a redirect, so use the address that it leads to" if 300 <= status < 400 else ""
