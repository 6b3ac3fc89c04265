"""The HTTP transport that the residents share to reach their own server."""

from typing import Any

import httpx

from appliance.client.transport import Transport, Unreachable
from appliance.protocol.errors import ApiError
from appliance.residents.host import RATE_LIMIT_HEADER, Host

UNREACHABLE_SECONDS = 2


class Closing(Exception):
    """The server is stopping."""


class RetryingTransport(Transport):
    """Retries while the server is busy or has no certificate yet, so an ApiError from here is a real refusal."""

    def __init__(self, host: Host) -> None:
        http = httpx.Client(
            base_url=host.url,
            headers={RATE_LIMIT_HEADER: host.rate_limit_token},
            timeout=30,
            trust_env=False,
            verify=False,  # The certificate names the public origin, and the socket is this process's own.
        )
        super().__init__(host.origin, attempts=1, http=http)
        self._closing = host.closing

    def request(self, *args: Any, **options: Any) -> httpx.Response:
        while not self._closing.is_set():
            try:
                return super().request(*args, **options)
            except Unreachable:
                self._closing.wait(UNREACHABLE_SECONDS)
            except ApiError as error:
                if error.status not in (429, 503):
                    raise
                self._closing.wait(error.retry_after)
        raise Closing
