"""Hosting the residents: their keys, their invites, their thread, and the record of what they have done."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import TypeVar, TypeVarTuple

from appliance.config.settings import Settings
from appliance.identity import idempotency, invites
from appliance.identity.idempotency import Intent
from appliance.protocol.encoding import to_ms
from appliance.protocol.keys import SecretKey
from appliance.residents.host import PASS_HEADER, Occasion
from appliance.server.http.addresses import Addresses
from appliance.services import Services
from appliance.storage.database import Database
from appliance.storage.keyring import Keyring
from appliance.storage.sql import Reader, Transaction

T = TypeVar("T")
Args = TypeVarTuple("Args")


def own_url(listener: socket.socket, *, tls: bool) -> str:
    """Read from the socket, so that no name is resolved and nothing else can be at that address."""
    address, port = listener.getsockname()[:2]
    address = "127.0.0.1" if address in ("0.0.0.0", "::") else address  # A socket on "::" takes IPv4 as well.
    return f"{'https' if tls else 'http'}://{f'[{address}]' if ':' in address else address}:{port}"


async def host(url: str, services: Services) -> None:
    house = _Host(url, services)
    services[Addresses].residents_pass = (PASS_HEADER.encode(), house.pass_code.encode())
    with ThreadPoolExecutor(1, "residents") as thread:
        living = asyncio.wrap_future(thread.submit(_live, house))
        try:
            await asyncio.shield(living)
        finally:
            house.closing.set()
            await asyncio.wait([living])  # Its request in flight needs this loop to answer it.


def _live(house: "_Host") -> None:
    from appliance.residents.loop import live

    live(house)


class _Host:
    """A `residents.host.Host`. It is made on the event loop, and its methods are called from the residents' thread."""

    def __init__(self, url: str, services: Services) -> None:
        self.url, self.origin = url, services[Settings].origin
        self.pass_code = secrets.token_hex(16)
        self.closing = threading.Event()
        self._db, self._keyring = services[Database], services[Keyring]
        self._loop = asyncio.get_running_loop()

    def key(self, name: str) -> SecretKey:
        return SecretKey(self._keyring.derive("resident", name))

    def invite(self) -> str:
        return self._write(invites.mint_resident_invite)

    def is_settled(self, actor_id: str, occasion: Occasion) -> bool:
        digest = idempotency.key_digest(self._keyring, actor_id, occasion.key)
        if self._read(idempotency.find, actor_id, digest):
            return True
        if doubtful := self._read(_may_have_been_removed, occasion):
            self._write(_forgo, Intent(actor_id, digest, b"", "forgone"))
        return doubtful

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


def _may_have_been_removed(db: Reader, occasion: Occasion) -> bool:
    """A restore loses the receipts since its backup, and the journal names what was removed only by a random id.

    So if anything of this kind was removed in the lost period, it may have been this.
    """
    restored_at, data_as_of = db.row("SELECT restored_at, data_as_of FROM instance") or (None, None)
    if restored_at is None or data_as_of is None:
        return False
    since_ms, until_ms = (to_ms(datetime.fromisoformat(moment)) for moment in (data_as_of, restored_at))
    sql = """SELECT 1 FROM journal_entry WHERE kind = ? AND at_ms BETWEEN ? AND ?
        AND (reason = 'moderated' OR reason = 'deleted' AND kind = 'guestbook_entry')"""
    return occasion.due_ms <= until_ms and bool(db.value(sql, occasion.kind, since_ms, until_ms))


def _forgo(tx: Transaction, intent: Intent) -> None:
    """A receipt for doing nothing, so that the key stays spent after the next restore has moved the lost period."""
    idempotency.once(tx, intent, lambda _: None, (), permanent=False)


def _had_clip_removed(db: Reader, actor_id: str) -> bool:
    sql = """SELECT 1 FROM receipt CROSS JOIN journal_entry ON kind = 'clip' AND subject = CAST(result AS TEXT) ->> '$'
        WHERE muse_id = ? AND operation = 'create_clip' AND reason = 'moderated'"""
    return bool(db.value(sql, actor_id))
