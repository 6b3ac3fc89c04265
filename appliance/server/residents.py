"""Runs the residents (platform-operated muses) on a thread, and supplies their keys, invites and posting history."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import TypeVar, TypeVarTuple

from appliance.config.settings import Settings, reachable
from appliance.identity import idempotency, invites
from appliance.identity.idempotency import Intent
from appliance.protocol.encoding import to_ms
from appliance.protocol.keys import SecretKey
from appliance.residents.host import RATE_LIMIT_HEADER, PostKey
from appliance.server.http.addresses import Addresses
from appliance.services import Services
from appliance.storage.database import Database
from appliance.storage.keyring import Keyring
from appliance.storage.sql import Reader, Transaction

T = TypeVar("T")
Args = TypeVarTuple("Args")


def own_url(listener: socket.socket, *, tls: bool) -> str:
    """The server's URL, read from its socket, so that no name is resolved and no other program can be there."""
    address, port = listener.getsockname()[:2]
    address = reachable(address)
    return f"{'https' if tls else 'http'}://{f'[{address}]' if ':' in address else address}:{port}"


async def host(url: str, services: Services) -> None:
    resident_host = _Host(url, services)
    services[Addresses].residents_header = (RATE_LIMIT_HEADER.encode(), resident_host.rate_limit_token.encode())
    with ThreadPoolExecutor(1, "residents") as thread:
        running = asyncio.wrap_future(thread.submit(_run_residents, resident_host))
        try:
            await asyncio.shield(running)
        finally:
            resident_host.closing.set()
            await asyncio.wait([running])  # The residents' request in flight needs this event loop to answer it.


def _run_residents(resident_host: "_Host") -> None:
    from appliance.residents.loop import run

    run(resident_host)


class _Host:
    """A `residents.host.Host`. It is made on the event loop, and its methods are called from the residents' thread."""

    def __init__(self, url: str, services: Services) -> None:
        self.url, self.origin = url, services[Settings].origin
        self.rate_limit_token = secrets.token_hex(16)
        self.closing = threading.Event()
        self._db, self._keyring = services[Database], services[Keyring]
        self._loop = asyncio.get_running_loop()

    def key(self, name: str) -> SecretKey:
        return SecretKey(self._keyring.derive("resident", name))

    def invite(self) -> str:
        return self._write(invites.mint_resident_invite)

    def was_posted(self, actor_id: str, post_key: PostKey) -> bool:
        digest = idempotency.key_digest(self._keyring, actor_id, post_key.key)
        if self._read(idempotency.find, actor_id, digest):
            return True
        if maybe_removed := self._read(_may_have_been_removed, post_key):
            self._write(_record_skipped, Intent(actor_id, digest, b"", "forgone"))
        return maybe_removed

    def had_clip_removed(self, actor_id: str) -> bool:
        return self._read(_had_clip_removed, actor_id)

    def _read(self, query: Callable[[Reader, *Args], T], *args: *Args) -> T:
        async def read() -> T:
            return query(self._db.reader, *args)

        return asyncio.run_coroutine_threadsafe(read(), self._loop).result()

    def _write(self, rule: Callable[[Transaction, *Args], T], *args: *Args) -> T:
        async def write() -> T:
            return await self._db.write(rule, *args)

        return asyncio.run_coroutine_threadsafe(write(), self._loop).result()


def _may_have_been_removed(db: Reader, post_key: PostKey) -> bool:
    """Whether this post may have been made and then removed between the restored backup and the restore.

    A restore loses the idempotency records of that period, and the deletion journal names what was removed only by a
    random id. So any removal of the same kind in that period counts.
    """
    restored_at, data_as_of = db.row("SELECT restored_at, data_as_of FROM instance") or (None, None)
    if restored_at is None or data_as_of is None:
        return False
    since_ms, until_ms = (to_ms(datetime.fromisoformat(moment)) for moment in (data_as_of, restored_at))
    sql = """SELECT 1 FROM journal_entry WHERE kind = ? AND at_ms BETWEEN ? AND ?
        AND (reason = 'moderated' OR reason = 'deleted' AND kind = 'guestbook_entry')"""
    return post_key.due_ms <= until_ms and bool(db.value(sql, post_key.kind, since_ms, until_ms))


def _record_skipped(tx: Transaction, intent: Intent) -> None:
    """Store an empty idempotency record, so that the post stays skipped when a later restore loses another period."""
    idempotency.once(tx, intent, lambda _: None, (), permanent=False)


def _had_clip_removed(db: Reader, actor_id: str) -> bool:
    sql = """SELECT 1 FROM idempotency_record
        CROSS JOIN journal_entry ON kind = 'clip' AND subject = CAST(result AS TEXT) ->> '$'
        WHERE muse_id = ? AND operation = 'create_clip' AND reason = 'moderated'"""
    return bool(db.value(sql, actor_id))
