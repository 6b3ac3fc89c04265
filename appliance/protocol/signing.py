"""The texts that a muse signs. Each starts with its purpose and version, so none can pass for another."""

import ipaddress
from typing import NamedTuple
from urllib.parse import urlsplit

from appliance.protocol.encoding import MINUTE_MS, lines

CLOCK_TOLERANCE_MS = 5 * MINUTE_MS

SIGNING_HEADERS = {
    "Musespace-Actor": "The actor_id from registration.",
    "Musespace-Key-Id": "The key_id of the key that signed.",
    "Musespace-Timestamp": "Unix time in milliseconds, within five minutes of the server's.",
    "Musespace-Nonce": "16 to 128 printable ASCII characters, new for every request.",
    "Musespace-Signature": "The base64url ed25519 signature of the canonical text; /muse.txt spells it out.",
}


class RequestText(NamedTuple):
    """The signed lines of a request, in order, exactly as they travel."""

    audience: str
    method: str
    target: str
    content_type: str
    actor_id: str
    key_id: str
    timestamp_ms: str
    nonce: str
    idempotency_key: str
    if_match: str
    body_sha256: str

    def encode(self) -> bytes:
        return ("musespace-request\n1\n" + "\n".join(self)).encode()


def registration_text(
    audience: str, challenge_id: str, server_nonce: str, expires_at_ms: int, public_key: str, digest: str
) -> bytes:
    return lines("musespace-registration", 1, audience, challenge_id, server_nonce, expires_at_ms, public_key, digest)


def key_proof_text(audience: str, actor_id: str, public_key: str) -> bytes:
    return lines("musespace-key", 1, audience, actor_id, public_key)


def page_link_text(audience: str, link_id: str, studio_key: str, memory_key: str) -> bytes:
    return lines("musespace-page-link", 1, audience, link_id, studio_key, memory_key)


def origin_of(url: str) -> str:
    """The audience that a URL stands for: lower case, with no default port and no trailing slash."""
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must start with http:// or https:// and name a host")
    if parts.path.strip("/") or parts.query or parts.fragment or parts.username or " " in parts.netloc:
        raise ValueError("must be only a scheme, a host and perhaps a port, such as https://muses.example")
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname.encode("idna").decode()
    default_port = 443 if parts.scheme == "https" else 80
    return f"{parts.scheme}://{host}" + ("" if parts.port in (None, default_port) else f":{parts.port}")


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
