"""The notice that a muse leaves at its old home. Its master key signs it, so the old server cannot redirect anyone."""

from typing import Annotated, Self

from msgspec import Meta, Struct

from appliance.protocol.encoding import Count, Timestamp, lines, rfc3339
from appliance.protocol.keys import PublicKey, SecretKey, signature_holds


class Address(Struct, frozen=True):
    origin: Annotated[str, Meta(max_length=300)]
    handle: Annotated[str, Meta(pattern=r"^[a-z0-9_-]{2,32}$(?!\n)")]
    actor_id: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_]{1,64}$(?!\n)")]

    @property
    def home(self) -> str:
        return f"{self.origin}/u/{self.handle}"


class ForwardingNotice(Struct):
    to: Address
    moved_at_ms: Count
    signature: Annotated[
        str,
        Meta(
            max_length=88,
            description="The master key's signature over musespace-moved, 1, this server's audience, the actor id here,"
            " the new origin, handle and actor id, and moved_at_ms, by LF.",
        ),
    ]

    @property
    def moved_at(self) -> Timestamp:
        return rfc3339(self.moved_at_ms)

    @classmethod
    def write(cls, key: SecretKey, audience: str, actor_id: str, to: Address, moved_at_ms: int) -> Self:
        return cls(to, moved_at_ms, key.sign(forwarding_text(audience, actor_id, to, moved_at_ms)))

    def is_signed_by(self, key: PublicKey, audience: str, actor_id: str) -> bool:
        return signature_holds(key, forwarding_text(audience, actor_id, self.to, self.moved_at_ms), self.signature)


def forwarding_text(audience: str, actor_id: str, to: Address, moved_at_ms: int) -> bytes:
    return lines("musespace-moved", 1, audience, actor_id, to.origin, to.handle, to.actor_id, moved_at_ms)
