"""Codes and tokens. The SDK's handlers check the client, PKCE and the redirect URI, and then call this."""

import logging
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    TokenError,
    construct_redirect_uri,
)
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from pydantic import AnyUrl
from starlette.exceptions import HTTPException

from appliance.mcp.oauth import clients
from appliance.mcp.oauth.approval import Approvals, Asking, Visit
from appliance.mcp.oauth.hosts import Host, Hosts, Tokens
from appliance.mcp.token import PREFIX
from appliance.protocol.encoding import sha256_hex
from appliance.protocol.errors import BadUsage, Failure
from appliance.protocol.keys import Scope
from appliance.protocol.records import Access
from appliance.protocol.signing import is_loopback, origin_of
from appliance.threads import in_daemon_thread

ACCESS_SECONDS = 3_600
RACE_SECONDS = 60  # Two workers of one host may refresh at once. The slower is refused, but is taken for no thief.
FAMILY_LENGTH = len(PREFIX) + 16  # A refresh token keeps its first 96 random bits, and gets 160 new ones.
REQUEST_LENGTH = 8_000  # Proxies refuse a longer address.
APPROVE_PATH = "/approve"

log = logging.getLogger(__name__)


def public_origin(url: str) -> str:
    """The address that is given to hosts ends in /mcp, so that is taken too."""
    try:
        origin = _origin_before_mcp(url)
    except ValueError as error:
        raise BadUsage(f"--public-url {url} {error}.") from None
    if not origin.startswith("https:") and not is_loopback(origin):
        raise BadUsage(f"--public-url {url} must start with https://, since tokens and memories travel over it.")
    return origin


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    """The `subject` of each code and token is its host's id."""

    def __init__(self, origin: str, hosts: Hosts) -> None:
        self.origin, self.resource, self.hosts = origin, f"{origin}/mcp", hosts
        self.signer = clients.Signer(hosts.signing_secret)
        self.approvals = Approvals()
        self._codes: dict[str, AuthorizationCode] = {}  # By digest. A used one stays, so that its replay is known.

    def is_our_resource(self, resource: str | None) -> bool:
        """Older hosts name none. A token is for this server alone in any case."""
        try:
            return not resource or _origin_before_mcp(resource) == self.origin
        except ValueError:
            return False

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        clients.register(self.signer, client_info)

    async def get_client(self, client_id: str) -> OAuthClientInformationFull | None:
        return clients.find(self.signer, client_id)

    async def authorize(self, client: OAuthClientInformationFull, params: AuthorizationParams) -> str:
        if not self.is_our_resource(params.resource):
            raise AuthorizeError("invalid_target", f"This server gives access only to {self.resource}.")
        if not re.fullmatch("[A-Za-z0-9_-]{43}", params.code_challenge):
            raise AuthorizeError("invalid_request", "code_challenge must be a SHA-256 digest in base64url.")
        asking = Asking(
            client_id=client.client_id,
            client_name=client.client_name or "",
            redirect_uri=str(params.redirect_uri),
            redirect_uri_was_given=params.redirect_uri_provided_explicitly,
            code_challenge=params.code_challenge,
            state=params.state,
            scopes=params.scopes or [],
        )
        if len(signed := self.signer.sign(asking)) > REQUEST_LENGTH:
            raise AuthorizeError("invalid_request", "The state or the scope is too long.")
        return f"{self.origin}{APPROVE_PATH}?request={signed}"

    def approve(self, visit: Visit, name: str, key_scopes: Sequence[Scope], collections: Mapping[str, Access]) -> None:
        asking = visit.asking
        host = self.hosts.add(
            name, key_scopes, collections, client_id=asking.client_id, resource=self.resource, scopes=asking.scopes
        )
        code = secrets.token_urlsafe(32)
        issued = AuthorizationCode(
            code=_digest(code),
            subject=host.id,
            client_id=host.client_id,
            scopes=host.scopes,
            resource=host.resource,
            expires_at=host.code_expires_at,
            code_challenge=asking.code_challenge,
            redirect_uri=AnyUrl(asking.redirect_uri),
            redirect_uri_provided_explicitly=asking.redirect_uri_was_given,
        )
        current = {digest: old for digest, old in self._codes.items() if old.expires_at > time.time()}
        self._codes = current | {issued.code: issued}
        visit.ends_at = host.code_expires_at
        self._answer(visit, code=code)

    def refuse(self, visit: Visit) -> None:
        self._answer(visit, error="access_denied")

    def _answer(self, visit: Visit, **answer: str) -> None:
        asking = visit.asking
        visit.answer = construct_redirect_uri(asking.redirect_uri, **answer, state=asking.state, iss=self.origin)

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> AuthorizationCode | None:
        return self._codes.get(_digest(authorization_code))

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        """A replay is judged here, after PKCE, so that someone who only saw the code cannot end the host."""
        host = await self._host_with_a_key(authorization_code.subject)
        if host.code_expires_at:
            return self._issue(host, _new_token())
        await self._end(host, "its authorization code was used twice")
        raise TokenError("invalid_grant", "That code has been used. Connect again.")

    async def load_refresh_token(self, client: OAuthClientInformationFull, refresh_token: str) -> RefreshToken | None:
        """Finds a replaced one too, which `exchange_refresh_token` refuses."""
        family = _digest(refresh_token[:FAMILY_LENGTH])
        for host in self.hosts:
            if host.tokens and host.tokens.family == family and host.resource == self.resource:
                return RefreshToken(token=refresh_token, subject=host.id, client_id=host.client_id, scopes=host.scopes)
        return None

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        host = await self._host_with_a_key(refresh_token.subject)
        if host.tokens and host.tokens.refresh == _digest(refresh_token.token):
            return self._issue(host, refresh_token.token[:FAMILY_LENGTH] + _new_token()[FAMILY_LENGTH:])
        if host.tokens and time.time() > host.tokens.issued_at + RACE_SECONDS:
            await self._end(host, "a refresh token that had been replaced was used again")
        raise TokenError("invalid_grant", "That refresh token has been used.")

    async def load_access_token(self, token: str) -> AccessToken | None:
        digest = _digest(token)
        for host in self.hosts:
            if host.tokens and host.tokens.access.get(digest, 0) > time.time() and host.resource == self.resource:
                # If the appliance does not answer, the tool will say so. A 401 would make the host drop its tokens.
                with suppress(Failure):
                    if await in_daemon_thread(self.hosts.is_revoked, host):
                        return None
                return AccessToken(token=token, subject=host.id, client_id=host.client_id, scopes=host.scopes)
        return None

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        if host := self.hosts.get(token.subject):
            await self._end(host, "it gave up its token")

    async def _host_with_a_key(self, host_id: str | None) -> Host:
        """The host as it is after the wait for the appliance, so that two requests cannot spend one code or token."""
        try:
            host = self.hosts.get(host_id)
            if host and not await in_daemon_thread(self.hosts.is_revoked, host) and (host := self.hosts.get(host_id)):
                return host
        except Failure:
            raise HTTPException(503, "The muse's server does not answer. Try again.", {"Retry-After": "30"}) from None
        raise TokenError("invalid_grant", "This host's key has been revoked. Connect again.")

    def _issue(self, host: Host, refresh_token: str) -> OAuthToken:
        access_token, now = _new_token(), int(time.time())
        latest = list(host.tokens.access.items())[-1:] if host.tokens else []  # Calls may be on their way with it.
        access = dict(latest) | {_digest(access_token): now + ACCESS_SECONDS}
        self.hosts.set_tokens(host, Tokens(_digest(refresh_token[:FAMILY_LENGTH]), _digest(refresh_token), access, now))
        return OAuthToken(access_token=access_token, refresh_token=refresh_token, expires_in=ACCESS_SECONDS)

    async def _end(self, host: Host, reason: str) -> None:
        self.hosts.set_tokens(host, None)
        log.warning("The host %r is disconnected, because %s.", host.name, reason)
        with suppress(Failure, OSError):  # Nothing leads to its key any more, and `tidy` tries again.
            await in_daemon_thread(self.hosts.revoke, host)


def _origin_before_mcp(url: str) -> str:
    return origin_of(re.sub("(?<!/)/mcp/?$", "", url))


def _new_token() -> str:
    return PREFIX + secrets.token_urlsafe(32)


def _digest(token: str) -> str:
    return sha256_hex(token.encode())
