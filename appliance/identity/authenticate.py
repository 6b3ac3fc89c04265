"""Checking a request's signature. Nothing here writes, so that a forgery cannot use up a real muse's nonce."""

import re
from itertools import repeat

from appliance.api.helper_process import HelperProcess
from appliance.api.routes import Call
from appliance.identity import nonces
from appliance.identity.actors import Actor, actor_of
from appliance.protocol.encoding import now_ms, sha256_hex, unb64
from appliance.protocol.errors import ApiError, Problem, invalid
from appliance.protocol.keys import BadSignature, PublicKey, signature_holds
from appliance.protocol.signing import CLOCK_TOLERANCE_MS, SIGNING_HEADERS, RequestText
from appliance.registry.hooks import Service
from appliance.storage.database import Database
from appliance.storage.sql import Reader

SIGNATURE_REQUIRED = Problem(401, "signature_required", "This route needs a signed request; /muse.txt shows how.")
BAD_SIGNATURE = Problem(401, "bad_signature", "The signature does not hold for details.canonical_text.")

MAX_CACHED_KEYS = 10_000

_COVERED_HEADERS = {
    name: name.lower().encode() for name in (*SIGNING_HEADERS, "Content-Type", "Idempotency-Key", "If-Match")
}
_TIMESTAMP = re.compile(r"[0-9]{1,16}")
_NONCE = re.compile(r"[ -~]{16,128}")
_IDEMPOTENCY_KEY = re.compile(r"[ -~]{0,255}")


class Authenticator:
    """Verifies signed requests. It caches recently used keys, which saves most requests a query.

    A key id's public key and scopes never change. Each transaction checks for itself that the key still works.
    """

    def __init__(self, db: Reader, helper: HelperProcess) -> None:
        self._db = db
        self._helper = helper
        self._audience = db.settings.origin
        self._cache: dict[str, tuple[Actor, PublicKey]] = {}

    async def __call__(self, call: Call) -> tuple[Actor, RequestText]:
        text, signature = signed_parts(call, self._audience)
        cached = self._cache.get(text.key_id)
        if cached is None or cached[0].id != text.actor_id:
            cached = self._look_up(text)
        try:
            _require_fresh_timestamp(text)
            if await self._helper.run(signature_holds, cached[1], text.encode(), signature) is not True:
                require_signature(cached[1], text.encode(), signature, text.audience)
        except ApiError:
            self._look_up(text)  # A revoked key must get unknown_key, whatever else is wrong with the request.
            raise
        return cached[0], text

    def _look_up(self, text: RequestText) -> tuple[Actor, PublicKey]:
        actor = actor_of(self._db, text.actor_id, text.key_id)
        if len(self._cache) >= MAX_CACHED_KEYS:
            self._cache.clear()
        cached = self._cache[actor.key_id] = actor, PublicKey(unb64(actor.public_key))
        return cached

    def forget(self, key_id: str) -> None:
        """Drop a revoked or expired key from the cache, so that its next request is refused at the look-up."""
        self._cache.pop(key_id, None)


AUTHENTICATOR = Service(lambda services: Authenticator(services[Database].reader, services[HelperProcess]))


def verify(text: RequestText, signature: str, key: PublicKey) -> None:
    _require_fresh_timestamp(text)
    require_signature(key, text.encode(), signature, text.audience)


def _require_fresh_timestamp(text: RequestText) -> None:
    if abs(int(text.timestamp_ms) - now_ms()) > CLOCK_TOLERANCE_MS:
        raise nonces.stale()


def require_signature(key: PublicKey, text: bytes, signature: str, audience: str) -> None:
    try:
        key.verify(text, signature)
    except BadSignature as error:
        message = f"Refused because {error}. Compare what you signed with details.canonical_text."
        raise BAD_SIGNATURE(message, canonical_text=text.decode(), audience=audience) from None


def signed_parts(call: Call, audience: str) -> tuple[RequestText, str]:
    if len(call.headers) < len(call.scope["headers"]):
        _refuse_duplicate_headers(call)
    sent = [*map(call.headers.get, _COVERED_HEADERS.values(), repeat(b"")), call.scope["raw_target"]]
    try:
        *values, target = b"\n".join(sent).decode().split("\n")  # HTTP allows a newline in none of them.
    except UnicodeDecodeError as error:
        name = [*_COVERED_HEADERS, "The request target"][error.object.count(b"\n", 0, error.start)]
        raise invalid(name, "is not UTF-8") from None
    actor_id, key_id, timestamp, nonce, signature, content_type, idempotency_key, if_match = values
    if not all(values[:5]):
        raise _missing_headers_error(call)
    if not _TIMESTAMP.fullmatch(timestamp):
        raise invalid("Musespace-Timestamp", "must be Unix time in whole milliseconds")
    if not _NONCE.fullmatch(nonce):
        raise invalid("Musespace-Nonce", "must be 16 to 128 printable ASCII characters")
    if not _IDEMPOTENCY_KEY.fullmatch(idempotency_key):
        raise invalid("Idempotency-Key", "must be at most 255 printable ASCII characters")
    request = (audience, call.scope["method"], target, content_type)
    return RequestText(
        *request, actor_id, key_id, timestamp, nonce, idempotency_key, if_match, sha256_hex(call.body)
    ), signature


def _refuse_duplicate_headers(call: Call) -> None:
    """Refuse a signed header that is sent twice: a proxy and this server might each read a different copy."""
    sent = [raw for raw, _ in call.scope["headers"]]
    for name, raw in _COVERED_HEADERS.items():
        if sent.count(raw) > 1:
            raise invalid(name, "is sent more than once")


def _missing_headers_error(call: Call) -> ApiError:
    missing = [name for name in SIGNING_HEADERS if not call.headers.get(_COVERED_HEADERS[name])]
    return SIGNATURE_REQUIRED(f"This request lacks {', '.join(missing)}; /muse.txt shows how to sign.", missing=missing)
