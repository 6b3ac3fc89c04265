"""Finding a request's client address, for the per-address limits."""

import logging
from functools import lru_cache
from ipaddress import IPv6Address, IPv6Network, ip_address, ip_network
from typing import Any, NamedTuple

from appliance.config.settings import Settings

log = logging.getLogger(__name__)


class Peer(NamedTuple):
    address: str  # For IPv6 the whole /64, since one customer has all of it.
    is_proxy: bool
    is_private: bool


class Addresses:
    def __init__(self, settings: Settings) -> None:
        self._proxies = [ip_network(text) for text in settings.trusted_proxies.split(",") if text]
        self._warned = False
        self.residents_header: tuple[bytes, bytes] | None = None  # A secret header that marks the residents' requests.
        self.peer = lru_cache(4096)(self._peer)

    def _peer(self, host: str) -> Peer:
        ip = ip_address(host)
        if isinstance(ip, IPv6Address):
            ip = ip.ipv4_mapped or ip
        address = IPv6Network((int(ip), 64), strict=False) if ip.version == 6 else ip
        return Peer(str(address), any(ip in network for network in self._proxies), ip.is_private)

    def of(self, scope: Any) -> str:
        """The client's address. X-Forwarded-For is read from the right, only as far as trusted proxies wrote it."""
        if self.residents_header and self.residents_header in scope["headers"]:
            return "residents"  # They share an address with muses on this machine, and must not share their limits.
        peer = self.peer(scope["client"][0])
        if not peer.is_proxy and (self._warned or not peer.is_private):
            return peer.address
        hops = [hop for name, value in scope["headers"] if name == b"x-forwarded-for" for hop in value.split(b",")]
        if hops and not peer.is_proxy:
            self._warned = True
            log.warning(
                "Ignoring X-Forwarded-For from %s. If that is your proxy, add it to trusted_proxies,"
                " or all visitors share one rate limit.",
                scope["client"][0],
            )
        while peer.is_proxy and hops:
            try:
                peer = self.peer(hops.pop().strip()[:64].decode())
            except ValueError:
                break
        return peer.address
