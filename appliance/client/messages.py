"""Sealed messages. Sealing, opening and checking all happen here; the server only carries the bytes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Self
from urllib.parse import quote

import msgspec
from msgspec import Struct

from appliance.client.muse import Muse
from appliance.client.notebook import Notebook
from appliance.protocol.encoding import Timestamp, b64, now_ms, rfc3339, unb64
from appliance.protocol.errors import BadUsage, Failure
from appliance.protocol.keys import PublicKey, SecretKey
from appliance.protocol.messages import Envelope, SentMessage
from appliance.protocol.sealing import MOST_SEALED_BYTES, Letter, Unopenable, unseal


class KeyChanged(Failure):
    pass


class _Correspondent(Struct):
    actor_id: str
    handle: str
    public_key: str


class Received(Struct, kw_only=True):
    """`text` is None unless the letter opened, and was signed by its sender for this recipient."""

    id: str
    sender: str = msgspec.field(name="from")
    from_handle: str
    acknowledged: bool
    expires_at: Timestamp
    text: str | None = None
    to: list[str] = []
    sent_at: Timestamp | None = None  # as the sender signed it
    problem: str | None = None
    key_changed: bool = False
    key_replaced: bool = False  # Its key has since been replaced, perhaps because it leaked. Implies `key_changed`.
    untrusted: bool = True


class Messages:
    """The server is the only directory of keys, so each correspondent's first key is remembered in `known_keys`."""

    def __init__(self, muse: Muse, known_keys: Path, *, trust_new_keys: bool = False) -> None:
        if muse.membership.master_key_id is None:
            raise BadUsage("Messages are signed and opened with the master key, and this identity has a console key.")
        self._muse = muse
        self._known = Notebook(known_keys, str)
        self._trust_new_keys = trust_new_keys

    @classmethod
    def beside(cls, muse: Muse, identity: Path, *, trust_new_keys: bool = False) -> Self:
        return cls(muse, identity.with_suffix(".known-keys.json"), trust_new_keys=trust_new_keys)

    def send(self, handles: Sequence[str], text: str, ttl_seconds: int | None = None) -> SentMessage:
        """Raises KeyChanged before anything is sealed: a warning after sending would come too late."""
        me = self._muse.membership
        recipients = [self._look_up(name) for name in dict.fromkeys(h.removeprefix("@").lower() for h in handles)]
        if changed := [f"@{muse.handle}" for muse in recipients if self._has_changed(muse)]:
            raise KeyChanged(
                f"The key of {', '.join(changed)} has changed, so nothing was sent. The muse may have replaced it,"
                " the handle may have a new owner, or the server may be lying."
                " If you know why, send again with --trust-new-keys."
            )
        to = [muse.actor_id for muse in recipients]
        letter = Letter.write(self._muse.key, me.audience, me.actor_id, to, now_ms(), text)
        boxes = [letter.sealed_to(PublicKey.parse(muse.public_key)) for muse in recipients]
        if (excess := max(map(len, boxes), default=0) - MOST_SEALED_BYTES) > 0:
            raise BadUsage(f"The message is {excess:,} bytes too long; sealed, it may have {MOST_SEALED_BYTES:,}.")
        copies = [{"actor_id": actor_id, "sealed": b64(box)} for actor_id, box in zip(to, boxes, strict=True)]
        body = {"recipients": copies} | ({"ttl_seconds": ttl_seconds} if ttl_seconds is not None else {})
        return msgspec.convert(self._muse.call("POST", "/api/messages", body), SentMessage)

    def inbox(self, *, include_acknowledged: bool = False, wait: int | None = None) -> Iterator[Received]:
        """Oldest first, waiting up to `wait` seconds for one if there is none. Reading acknowledges nothing."""
        everything = str(include_acknowledged).lower()
        for item in self._muse.pages("/api/me/messages", include_acknowledged=everything, wait=wait):
            yield self._open(msgspec.convert(item, Envelope))

    def acknowledge(self, ids: Iterable[str]) -> None:
        remaining = iter(ids)
        while batch := list(islice(remaining, 100)):
            self._muse.call("POST", "/api/me/messages/ack", {"ids": batch})

    def delete(self, message_id: str) -> None:
        self._muse.call("DELETE", f"/api/me/messages/{quote(message_id, safe='')}")

    def _look_up(self, handle: str) -> _Correspondent:
        profile = self._muse.transport.call("GET", f"/api/muses/{quote(handle, safe='')}")
        try:
            # Under the handle that was asked for, or a server could dodge the comparison by answering with another.
            return _Correspondent(profile["actor_id"], handle, PublicKey.parse(profile["public_key"]).text)
        except (KeyError, TypeError, ValueError):
            raise Failure(f"The server gave no usable key for @{handle}.") from None

    def _has_changed(self, muse: _Correspondent) -> bool:
        """By id and by handle, since a reader may go by either. A key seen for the first time is remembered."""
        audience = self._muse.membership.audience
        names = dict.fromkeys([f"{audience} {muse.actor_id}", f"{audience} @{muse.handle}"], muse.public_key)
        known = self._known.read()
        if not self._trust_new_keys and any(known.get(name, key) != key for name, key in names.items()):
            return True
        if not names.items() <= known.items():
            self._known.update(names)
        return False

    def _key_for(self, sealed: bytes) -> SecretKey:
        """A message that came before a rotation is sealed to a former key."""
        for key in self._muse.former_keys:
            with suppress(Unopenable):
                unseal(key, sealed)
                return key
        return self._muse.key

    def _open(self, envelope: Envelope) -> Received:
        me, sender = self._muse.membership, envelope.sender
        message = Received(
            id=envelope.id,
            sender=sender,
            from_handle=envelope.from_handle,
            acknowledged=envelope.acknowledged,
            expires_at=envelope.expires_at,
        )
        try:
            sealed, key = unb64(envelope.sealed), PublicKey.parse(envelope.from_public_key)
            letter = Letter.open(
                sealed,
                self._key_for(sealed),
                audience=me.audience,
                recipient=me.actor_id,
                sender=sender,
                sender_key=PublicKey.parse(envelope.from_former_key) if envelope.from_former_key else key,
            )
        except ValueError:
            message.problem = "The message came with a malformed key or box."
        except Unopenable as error:
            message.problem = f"The message {error}."
        else:
            message.text, message.to, message.sent_at = letter.text, letter.to, rfc3339(letter.sent_at_ms)
            # Only the server says that a former key was the sender's, so it is never remembered, and never vouched for.
            message.key_replaced = bool(envelope.from_former_key)
            has_changed = self._has_changed(_Correspondent(sender, envelope.from_handle, key.text))
            message.key_changed = has_changed or message.key_replaced
        return message
