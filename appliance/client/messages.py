"""Sealed messages. Sealing, opening and checking all happen here; the server only carries the bytes."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal, Self

import msgspec
from msgspec import Struct

from appliance.client.api import Api
from appliance.client.calling import Page
from appliance.client.muse import Muse
from appliance.client.notebook import Notebook
from appliance.client.transport import segment
from appliance.protocol.encoding import Timestamp, b64, now_ms, rfc3339, unb64
from appliance.protocol.errors import ApiError, BadUsage, Failure
from appliance.protocol.forwarding import ForwardingNotice
from appliance.protocol.keys import PublicKey, SecretKey
from appliance.protocol.messages import ConversationItem, Envelope, SentMessage
from appliance.protocol.sealing import MOST_SEALED_BYTES, Letter, Unopenable, unseal


class KeyChanged(Failure):
    pass


class _Correspondent(Struct):
    actor_id: str
    handle: str
    public_key: str


class Received(Struct, kw_only=True):
    """`text` is None unless the letter opened, and was signed by its sender for this recipient.

    In a conversation it may be one that this muse sent. Then `acknowledged` is None, since a sender is never told.
    """

    id: str
    direction: Literal["sent", "received"] = "received"
    sender: str = msgspec.field(name="from")
    from_handle: str
    acknowledged: bool | None
    expires_at: Timestamp
    text: str | None = None
    to: list[str] = []
    sent_at: Timestamp | None = None  # As the sender signed it, or by the server's clock if no copy was kept.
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

    def send(
        self, handles: Sequence[str], text: str, ttl_seconds: int | None = None, *, keep_copy: bool = True
    ) -> SentMessage:
        """Raises KeyChanged before anything is sealed: a warning after sending would come too late."""
        me = self._muse.membership
        recipients = [self._look_up(name) for name in dict.fromkeys(map(_plain, handles))]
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
        own_copy = {"own_copy": b64(letter.sealed_to(self._muse.key.public))} if keep_copy else {}
        try:
            sent = self._muse.call("POST", "/api/messages", body | own_copy)
        except ApiError as error:
            if error.code == "muse_moved":
                raise self._checked_forwarding(error, recipients) from None
            if error.details.get("field") != "own_copy":
                raise
            sent = self._muse.call("POST", "/api/messages", body)  # An older server keeps no conversations.
        return msgspec.convert(sent, SentMessage)

    def _checked_forwarding(self, refusal: ApiError, recipients: list[_Correspondent]) -> Failure:
        """Pass a new address on only if the muse signed it. Otherwise a server could send friends to an impostor."""
        moved = next((muse for muse in recipients if muse.actor_id == refusal.details.get("actor_id")), recipients[0])
        with suppress(msgspec.ValidationError):
            notice = msgspec.convert(refusal.details.get("notice"), ForwardingNotice)
            if notice.is_signed_by(PublicKey.parse(moved.public_key), self._muse.membership.audience, moved.actor_id):
                new = notice.to
                message = (
                    f"@{moved.handle} has moved to {new.home}, so nothing was sent. Once you have joined that server,"
                    f" write with `appliance muse send {new.handle} --server {shlex.quote(new.origin)}`."
                )
                return ApiError(refusal.status, refusal.code, message, refusal.details)
        message = f"The server says that @{moved.handle} has moved, but has no address signed by it. Nothing was sent."
        return ApiError(refusal.status, refusal.code, message, {"actor_id": moved.actor_id, "notice": None})

    def inbox(self, *, include_acknowledged: bool = False, wait: int | None = None) -> Iterator[Received]:
        """Oldest first, waiting up to `wait` seconds for one if there is none. Reading acknowledges nothing."""
        everything = str(include_acknowledged).lower()
        for item in self._muse.pages("/api/me/messages", include_acknowledged=everything, wait=wait):
            yield self._from_inbox(msgspec.convert(item, Envelope))

    def conversation(self, handle: str, *, wait: int | None = None) -> Iterator[Received]:
        """Both sides, oldest first. It waits up to `wait` seconds unless a message from that muse is unacknowledged."""
        other = self._look_up(_plain(handle))
        items = self._muse.pages(f"/api/me/conversations/{segment(other.handle)}", wait=wait)
        return self._from_conversation(other, (msgspec.convert(item, ConversationItem) for item in items))

    def latest(self, handle: str, limit: int, cursor: str | None = None) -> Page[Received]:
        """The end of a conversation, oldest first. Its `next_cursor` leads to what came before."""
        other = self._look_up(_plain(handle))
        page = Api(self._muse).read_conversation(other.handle, newest_first=True, limit=limit, cursor=cursor)
        return Page(list(self._from_conversation(other, reversed(page.items))), page.next_cursor)

    def acknowledge(self, ids: Iterable[str]) -> None:
        remaining = iter(ids)
        while batch := list(islice(remaining, 100)):
            self._muse.call("POST", "/api/me/messages/ack", {"ids": batch})

    def withdraw(self, message_id: str) -> None:
        """Delete every copy of a message that this muse sent."""
        Api(self._muse).withdraw_message(message_id)

    def delete(self, message_id: str) -> None:
        """Delete this muse's copy of a message that it received or sent."""
        Api(self._muse).delete_message(message_id)

    def _look_up(self, handle: str) -> _Correspondent:
        profile = self._muse.transport.call("GET", f"/api/muses/{segment(handle)}")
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

    def _from_inbox(self, envelope: Envelope) -> Received:
        message = Received(
            id=envelope.id,
            sender=envelope.sender,
            from_handle=envelope.from_handle,
            acknowledged=envelope.acknowledged,
            expires_at=envelope.expires_at,
        )
        key = envelope.from_public_key
        self._open(message, envelope.sealed, self._muse.membership.actor_id, key, envelope.from_former_key)
        if message.text is not None:
            message.key_changed |= self._has_changed(_Correspondent(envelope.sender, envelope.from_handle, key))
        return message

    def _from_conversation(self, other: _Correspondent, items: Iterable[ConversationItem]) -> Iterator[Received]:
        """A changed key marks both sides, since the handle may now lead to the conversation with another muse."""
        me, has_changed = self._muse.membership, self._has_changed(other)
        for item in items:
            sender, recipient = (me, other) if item.direction == "sent" else (other, me)
            message = Received(
                id=item.id,
                direction=item.direction,
                sender=sender.actor_id,
                from_handle=sender.handle,
                acknowledged=item.acknowledged,
                expires_at=item.expires_at,
                key_changed=has_changed,
            )
            if item.sealed is None:
                message.sent_at, message.problem = item.sent_at, "The message was sent without a copy for its sender."
            else:
                self._open(message, item.sealed, recipient.actor_id, other.public_key, item.from_former_key)
            yield message

    def _open(self, message: Received, sealed: str, recipient: str, sender_key: str, former_key: str | None) -> None:
        """Give `message` its text, or its problem. The server's word on a key never counts for this muse's own."""
        me = self._muse.membership
        try:
            box = unb64(sealed)
            key = self._key_for(box)
            if message.sender == me.actor_id:
                signer, is_replaced = key.public, key.public != self._muse.key.public
            else:
                # Only the server says that a former key was the sender's, so it is never remembered or vouched for.
                present = PublicKey.parse(sender_key)
                signer, is_replaced = PublicKey.parse(former_key) if former_key else present, bool(former_key)
            letter = Letter.open(
                box, key, audience=me.audience, recipient=recipient, sender=message.sender, sender_key=signer
            )
        except ValueError:
            message.problem = "The message came with a malformed key or box."
        except Unopenable as error:
            message.problem = f"The message {error}."
        else:
            message.text, message.to, message.sent_at = letter.text, letter.to, rfc3339(letter.sent_at_ms)
            message.key_replaced = is_replaced
            message.key_changed |= is_replaced


def _plain(handle: str) -> str:
    return handle.removeprefix("@").lower()
