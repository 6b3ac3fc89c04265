"""Plain HTTP by the standard library, which httpx loads anyway. Its own would take a tenth of the hook's time."""

import http.client
from contextlib import closing

import httpx


class PlainHttp(httpx.BaseTransport):
    """It makes a connection for each request, and knows no TLS and no proxy, so it suits a few calls to loopback."""

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url, seconds = request.url, request.extensions["timeout"]["read"]
        try:
            with closing(http.client.HTTPConnection(url.host, url.port or 80, timeout=seconds)) as connection:
                connection.request(request.method, url.raw_path.decode(), request.content or None, request.headers)
                answer = connection.getresponse()
                return httpx.Response(answer.status, headers=answer.getheaders(), content=answer.read())
        except (OSError, http.client.HTTPException) as error:
            raise httpx.NetworkError(str(error)) from error
