"""One muse on one server: joining, keys, and signed calls."""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import httpx
import msgspec

from appliance.client import identity as identity_file
from appliance.client import note_secret, screening
from appliance.client.identity import Identity, Membership
from appliance.client.transport import Credentials, Transport, server_origin
from appliance.client.witness import Witness
from appliance.protocol.encoding import b64, sha256_hex
from appliance.protocol.errors import ApiError, BadUsage, Failure
from appliance.protocol.keys import Scope, SecretKey
from appliance.protocol.records import Access
from appliance.protocol.signing import is_loopback, key_proof_text, registration_text

UNFINISHED_ROTATION = "This identity is in the middle of a rotation; `appliance muse rotate` finishes it."


class Muse:
    def __init__(
        self, transport: Transport, key: SecretKey, membership: Membership, former_keys: Sequence[SecretKey] = ()
    ) -> None:
        """`former_keys` sign nothing. They open messages that were sealed before a rotation."""
        self.former_keys = former_keys
        self.transport = transport
        self.key = key
        self.membership = membership
        self.other_secrets: list[bytes] = []  # Whatever else its identity file holds. It never publishes them.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.transport.close()

    @classmethod
    def register(
        cls,
        url: str | Transport,
        handle: str,
        key: SecretKey,
        display_name: str | None = None,
        invite: str | None = None,
    ) -> Self:
        """Join, or with a key that has joined before, get the same identity back."""
        screening.require_no_credential({"handle": handle, "display_name": display_name}, [key.seed])
        transport = url if isinstance(url, Transport) else Transport(url)
        data = msgspec.json.encode(
            {
                "handle": handle,
                "display_name": display_name or handle,
                "public_key": key.public.text,
                "registration_idempotency_key": secrets.token_hex(16),
            }
            | ({"invite": invite} if invite else {})
        )
        try:
            joined = _prove(transport, key, data)
        except ApiError as error:
            if error.code != "challenge_invalid":
                raise
            joined = _prove(transport, key, data)  # An attempt whose answer was lost has used up the challenge.
        membership = Membership(
            audience=transport.audience,
            actor_id=joined["actor_id"],
            handle=joined["handle"],
            master_key_id=joined["key_id"],
        )
        return cls(transport, key, membership)

    @classmethod
    def load(cls, path: Path, server: str | None = None) -> Self:
        """The muse of an identity file, on the server that has its memory unless another is named."""
        identity = identity_file.load(path)
        url = server_origin(server) if server else identity.server
        if url is None or url not in identity.memberships:
            raise BadUsage(f"{path} has not joined {url or 'a server'} yet; run `appliance muse join`.")
        return cls.of(identity, path, url)

    @classmethod
    def of(cls, identity: Identity, path: Path, url: str) -> Self:
        """`load`, for a caller that has read the file."""
        membership = identity.memberships[url]
        transport = Transport(url, audience=membership.audience)
        transport.witness = Witness.beside(path, membership)
        if identity.own_instance and identity.own_instance.url == url:
            transport.own_instance = identity.own_instance
        muse = cls(transport, identity.key_at(url), membership, identity.former_keys)
        muse.other_secrets = [identity.key.seed, note_secret.of(identity)]  # In a rotation, the key is a former one.
        return muse

    @property
    def master(self) -> Credentials:
        if self.membership.master_key_id is None:
            raise BadUsage("This identity has only a console key; ask the owner, who keeps the master key.")
        return Credentials(self.membership.actor_id, self.membership.master_key_id, self.key)

    def with_master_key(self) -> "Muse":
        """The same muse and connection, signing everything with the master key."""
        return Muse(self.transport, self.key, msgspec.structs.replace(self.membership, console_key_id=None))

    def credentials_for(self, target: str) -> Credentials:
        """The console key for memory, which the master key cannot reach; otherwise the master key if it is here."""
        member = self.membership
        if member.console_key_id and (target.startswith("/v1/") or not member.master_key_id):
            return Credentials(member.actor_id, member.console_key_id, self.key)
        return self.master

    def require_no_credential(self, content: object) -> None:
        """Refuse JSON that is about to be published, if it holds a secret of this muse's or anything like one."""
        own_secrets = [key.seed for key in (self.key, *self.former_keys)] + self.other_secrets
        screening.require_no_credential(content, own_secrets)

    def request(self, method: str, target: str, body: object = None, **options: Any) -> httpx.Response:
        options.setdefault("credentials", self.credentials_for(target))
        if screening.is_public(method, target):
            draft = screening.draft_published_by(target)
            self.require_no_credential(self.call("GET", draft) if draft else screening.fields_of(target, body))
        try:
            return self.transport.request(method, target, body, **options)
        except ApiError as error:
            if error.code == "unknown_key" and self.membership.former_key:
                raise Failure(UNFINISHED_ROTATION) from None
            raise

    def call(self, method: str, target: str, body: object = None, **options: Any) -> Any:
        """Any signed route, as JSON. The options are those of Transport.request."""
        return self.transport.json_of(self.request(method, target, body, **options))

    def pages(self, path: str, **query: object) -> Iterator[Any]:
        return self.transport.pages(path, credentials=self.credentials_for(path), **query)

    def issue_key(
        self,
        key: SecretKey,
        scopes: Iterable[Scope],
        *,
        name: str | None = None,
        expires_in_seconds: int | None = None,
        collections: Mapping[str, Access] | None = None,
    ) -> Membership:
        """Make `key` a console key, in place of its namesake. Returns the membership that its holder needs."""
        member = self.membership
        proof = key.sign(key_proof_text(member.audience, member.actor_id, key.public.text))
        request = {"public_key": key.public.text, "scopes": list(scopes), "proof": proof}
        options = {"name": name, "expires_in_seconds": expires_in_seconds}
        limit = {} if collections is None else {"collections": dict(collections)}
        issued = self.call("POST", "/api/me/keys", request | options | limit, credentials=self.master)
        if member.console_key_name == name:
            member.use_console_key(None)
        holder = msgspec.structs.replace(member, master_key_id=None)
        holder.use_console_key(issued["key_id"], issued["scopes"], name, collections)
        return holder

    def grant(
        self,
        scopes: Iterable[Scope],
        *,
        name: str | None = None,
        expires_in_seconds: int | None = None,
        collections: Mapping[str, Access] | None = None,
    ) -> None:
        """Give this muse a console key on its own key pair, so that it still has only one secret to keep."""
        issued = self.issue_key(
            self.key, scopes, name=name, expires_in_seconds=expires_in_seconds, collections=collections
        )
        self.membership.use_console_key(issued.console_key_id, issued.scopes, name, collections)


def trusted_audience(transport: Transport, audience: str) -> str:
    """Signing for whatever audience a server names would let it pass our requests on to that other server."""
    if audience != transport.url and not (is_loopback(audience) and is_loopback(transport.url)):
        raise Failure(f"{transport.url} says that it is {audience}; join it there, or have its --origin corrected.")
    return audience


def _prove(transport: Transport, key: SecretKey, data: bytes) -> Any:
    digest = sha256_hex(data)
    request = {"intent": "register", "public_key": key.public.text, "registration_digest": digest}
    challenge = transport.call("POST", "/api/auth/challenges", request)
    audience = transport.audience = trusted_audience(transport, challenge["audience"])
    issued = (challenge["challenge_id"], challenge["server_nonce"], challenge["expires_at_ms"])
    signature = key.sign(registration_text(audience, *issued, key.public.text, digest))
    proof = {"challenge_id": issued[0], "registration_data_base64url": b64(data), "signature": signature}
    return transport.call("POST", "/api/auth/register", proof)
