"""What every typed method shares: choosing the key, sending, decoding and paging."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, ParamSpec, Self, TypeVar, cast
from urllib.parse import urlencode

import httpx
import msgspec
from msgspec import Struct

from appliance.client.local_time import send_with_zone
from appliance.client.muse import Muse
from appliance.client.transport import Transport
from appliance.protocol.errors import BadUsage, Failure

T = TypeVar("T")
Args = ParamSpec("Args")


class Page(Struct, Generic[T]):
    items: list[T]
    next_cursor: str | None


def every(method: Callable[Args, Page[T]], *args: Args.args, **options: Args.kwargs) -> Iterator[T]:
    """All the items of a list, fetched a page at a time: `every(api.list_guestbook, "ada")`."""
    options.setdefault("limit", 100)
    while True:
        page = method(*args, **options)
        yield from page.items
        if not page.next_cursor:
            return
        options["cursor"] = page.next_cursor


@dataclass(frozen=True)
class Caller:
    via: Muse | Transport  # A Transport is enough for the public routes.
    idempotency_key: str | None = None
    if_match: str | None = None

    @property
    def muse(self) -> Muse:
        if isinstance(self.via, Transport):
            raise BadUsage("That route is signed; make the Api from a Muse, not a Transport.")
        return self.via

    @property
    def server(self) -> Transport:
        return self.via if isinstance(self.via, Transport) else self.via.transport

    def once(self, idempotency_key: str) -> Self:
        """For one change that must not happen twice, even across a restart of the caller."""
        return replace(self, idempotency_key=idempotency_key)

    def _call(
        self,
        answer: type[T],
        method: str,
        path: str,
        body: Mapping[str, Any] | bytes | None = None,
        query: Mapping[str, Any] | None = None,
        key: Literal["none", "any", "master"] = "any",
    ) -> T:
        """An argument that is None is left out, and so gets the server's default; `timezone` gets this machine's."""
        parameters = {name: str(value).lower() if isinstance(value, bool) else value for name, value in _given(query)}
        target = f"{path}?{urlencode(parameters, doseq=True)}" if parameters else path

        def send(content: object) -> httpx.Response:
            if key == "none":
                return self.server.request(method, target, content)
            return self.muse.request(
                method,
                target,
                content,
                credentials=self.muse.master if key == "master" else self.muse.credentials_for(path),
                idempotency_key=self.idempotency_key,
                headers={"If-Match": self.if_match} if self.if_match else {},
            )

        if isinstance(body, Mapping):
            given = dict(_given(body))
            response = send_with_zone(send, given) if "timezone" in body else send(given)
        else:
            response = send(body)
        if answer is bytes:
            return cast(T, response.content)
        try:
            return msgspec.convert(self.server.json_of(response), answer)
        except msgspec.ValidationError as error:
            raise Failure(f"{self.server.url} answered in a form that this release does not know ({error}).") from None


def _given(arguments: Mapping[str, Any] | None) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in (arguments or {}).items() if value is not None]
