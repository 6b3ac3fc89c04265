"""Registering clients without storing them.

Anyone may register, so a table of clients could be filled, or the owner's client pushed out of it. Instead a client's
id is its registration, signed (RFC 7591, appendix A.5.2).
"""

import hmac
from typing import TypeVar

import msgspec
from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import OAuthClientInformationFull
from msgspec import Struct
from pydantic import AnyUrl

from appliance.protocol.encoding import b64, lines, unb64
from appliance.protocol.signing import is_loopback

NAME_LENGTH = 60
CLIENT_ID_LENGTH = 2_000

Signed = TypeVar("Signed", bound=Struct)


class Signer:
    """Hands a value to a stranger to keep, and knows it again unchanged."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def sign(self, value: Struct) -> str:
        text = b64(msgspec.json.encode(value))
        return f"{text}.{self.tag(type(value).__name__, text)}"

    def read(self, signed: str, kind: type[Signed]) -> Signed | None:
        text, _, tag = signed.partition(".")
        if not (signed.isascii() and hmac.compare_digest(tag, self.tag(kind.__name__, text))):
            return None
        return msgspec.json.decode(unb64(text), type=kind)

    def tag(self, purpose: str, text: str) -> str:
        return b64(hmac.digest(self._secret, lines("musespace-mcp-oauth", 1, purpose, text), "sha256"))


class Registration(Struct, array_like=True):
    """Hosts keep this in their client ids, so a change to its name or its fields makes them register again."""

    nonce: str
    name: str
    method: str | None
    redirect_uris: list[str]


class Client(OAuthClientInformationFull):
    def validate_scope(self, requested_scope: str | None) -> list[str] | None:
        """Hosts ask for scopes of their own invention. None grants anything, since the key decides."""
        return (requested_scope or "").split()


def register(signer: Signer, client: OAuthClientInformationFull) -> None:
    """Replaces the id and the secret that the SDK made with ones that `find` knows."""
    uris = client.redirect_uris or []
    if not all(map(_is_safe_redirect, uris)):
        rule = "A redirect URI must be https, or http on loopback, with no user name or fragment."
        raise RegistrationError("invalid_redirect_uri", rule)
    name = (client.client_name or "")[:NAME_LENGTH]
    registration = Registration(client.client_id[:8], name, client.token_endpoint_auth_method, list(map(str, uris)))
    client.client_id = signer.sign(registration)
    if len(client.client_id) > CLIENT_ID_LENGTH:
        raise RegistrationError("invalid_redirect_uri", "The redirect URIs are too many or too long.")
    client.client_secret = _secret_of(signer, client.client_id, registration)


def find(signer: Signer, client_id: str) -> Client | None:
    if not (registration := signer.read(client_id, Registration)):
        return None
    return Client(
        client_id=client_id,
        client_secret=_secret_of(signer, client_id, registration),
        client_name=registration.name,
        token_endpoint_auth_method=registration.method,
        redirect_uris=list(map(AnyUrl, registration.redirect_uris)),
    )


def _secret_of(signer: Signer, client_id: str, registration: Registration) -> str | None:
    return None if registration.method == "none" else signer.tag("client-secret", client_id)


def _is_safe_redirect(uri: AnyUrl) -> bool:
    is_private = uri.scheme == "https" or (uri.scheme == "http" and is_loopback(str(uri)))
    return is_private and not (uri.username or uri.password) and uri.fragment is None
