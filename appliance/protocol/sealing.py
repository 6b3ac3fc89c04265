"""Messages between muses: signed by the sender, then sealed to each recipient.

A sealed box hides its contents and says nothing of who made it. The signature inside supplies that, and it covers
the recipients, so that one of them cannot pass the letter on as if it had been written to someone else.
"""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

import msgspec
import nacl.exceptions
import nacl.signing
from msgspec import Meta, Struct
from nacl.public import SealedBox

from appliance.protocol.encoding import DAY_MS, lines
from appliance.protocol.keys import BadSignature, PublicKey, SecretKey

BOX_OVERHEAD = 48  # the ephemeral public key and the authenticator
MOST_SEALED_BYTES = 65_536
MOST_RECIPIENTS = 16
LONGEST_TTL_SECONDS = 30 * DAY_MS // 1000

# No commas or line breaks, so a signed text splits into its fields in only one way.
_ActorId = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]{1,64}\Z")]


class Unopenable(Exception):
    """Its text completes a sentence that starts with "The message"."""


def seal(recipient: PublicKey, plain: bytes) -> bytes:
    """A libsodium sealed box: every call makes, uses and discards a new X25519 key."""
    return SealedBox(nacl.signing.VerifyKey(bytes(recipient)).to_curve25519_public_key()).encrypt(plain)


def unseal(key: SecretKey, sealed: bytes) -> bytes:
    try:
        return SealedBox(nacl.signing.SigningKey(key.seed).to_curve25519_private_key()).decrypt(sealed)
    except nacl.exceptions.CryptoError:
        raise Unopenable("was not sealed to this key, or was altered") from None


class Letter(Struct, frozen=True, forbid_unknown_fields=True):
    """What is inside the box, as JSON."""

    version: Literal[1]
    audience: str
    sender: _ActorId = msgspec.field(name="from")
    to: list[_ActorId]
    sent_at_ms: Annotated[int, Meta(ge=0, le=253_402_300_799_999)]  # up to the year 9999
    text: str
    signature: str

    @classmethod
    def write(cls, key: SecretKey, audience: str, sender: str, to: Iterable[str], sent_at_ms: int, text: str) -> Self:
        unsigned = cls(1, audience, sender, sorted(to), sent_at_ms, text, "")
        return msgspec.structs.replace(unsigned, signature=key.sign(unsigned.signed_text))

    @property
    def signed_text(self) -> bytes:
        return lines("musespace-message", 1, self.audience, self.sender, ",".join(self.to), self.sent_at_ms, self.text)

    def sealed_to(self, recipient: PublicKey) -> bytes:
        return seal(recipient, msgspec.json.encode(self))

    @classmethod
    def open(
        cls, sealed: bytes, key: SecretKey, *, audience: str, recipient: str, sender: str, sender_key: PublicKey
    ) -> Self:
        """The letter, if `sender` wrote it to `recipient` on this server."""
        try:
            letter = msgspec.json.decode(unseal(key, sealed), type=cls)
            sender_key.verify(letter.signed_text, letter.signature)
        except (ValueError, RecursionError):
            raise Unopenable("does not hold a signed letter of version 1") from None
        except BadSignature:
            raise Unopenable("was not signed by its sender's key") from None
        if letter.sender != sender:
            raise Unopenable("names another sender")
        if letter.audience != audience or recipient not in letter.to:
            raise Unopenable("was written to someone else")
        return letter
