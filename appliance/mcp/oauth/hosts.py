"""The approved hosts, kept in a private folder beside the owner's identity file.

`hosts.json` lists them, with the SHA-256 of each token. Each host's key is in an identity file of its own, ID.json.
"""

import secrets
import shutil
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from appliance import files
from appliance.client import joining
from appliance.client.api import Api
from appliance.client.muse import Muse
from appliance.protocol.encoding import b64, unb64
from appliance.protocol.errors import ApiError, BadUsage, Failure
from appliance.protocol.keys import Scope
from appliance.protocol.records import Access

CODE_SECONDS = 300  # For an approved host to fetch its first tokens.


class Tokens(Struct, frozen=True):
    """Only digests."""

    family: str  # of the part that all of this host's refresh tokens share, by which a replayed one is known
    refresh: str
    access: dict[str, int]  # when each expires
    issued_at: int


class Host(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    server: str
    key_id: str
    collections: dict[str, Access]
    client_id: str
    resource: str
    scopes: list[str]  # OAuth's, as the host asked for them
    code_expires_at: int
    tokens: Tokens | None = None  # None until the code is exchanged, and again once the host has ended.


class _Saved(Struct, frozen=True):
    version: Literal[1]
    signing_secret: str  # For client ids. It opens no memory, since anyone may register a client.
    hosts: list[Host]


class Hosts:
    def __init__(self, owner: Path, folder: Path) -> None:
        self.owner, self._folder, self._path = owner, folder, folder / "hosts.json"
        self._lock = threading.Lock()
        self._revoked: set[str] = set()  # So that a host which keeps calling costs the appliance nothing.
        if not self._path.exists():
            self._write(_Saved(1, b64(secrets.token_bytes(32)), []))
        try:
            self._saved = msgspec.json.decode(self._path.read_bytes(), type=_Saved)
            self.signing_secret = unb64(self._saved.signing_secret, 32)
        except ValueError as error:
            raise BadUsage(
                f"{self._path} is damaged, or from a later release ({error})."
                " Move it away, and connect each host again."
            ) from None

    def __iter__(self) -> Iterator[Host]:
        return iter(self._saved.hosts)

    def get(self, host_id: str | None) -> Host | None:
        return next((host for host in self if host.id == host_id), None)

    def identity_of(self, host_id: str) -> Path:
        return self._folder / f"{host_id}.json"

    def add(
        self,
        name: str,
        key_scopes: Sequence[Scope],
        collections: Mapping[str, Access],
        *,
        client_id: str,
        resource: str,
        scopes: list[str],
    ) -> Host:
        """Issue the host's key, which replaces any key of that name."""
        host_id = secrets.token_hex(8)
        joining.grant(self.owner, key_scopes, self.identity_of(host_id), name=name, collections=collections)
        with Muse.load(self.identity_of(host_id)) as muse:
            host = Host(
                id=host_id,
                name=name,
                server=muse.transport.url,
                key_id=str(muse.membership.console_key_id),
                collections=dict(collections),
                client_id=client_id,
                resource=resource,
                scopes=scopes,
                code_expires_at=int(time.time()) + CODE_SECONDS,
            )
        self._put(host_id, host)
        return host

    def set_tokens(self, host: Host, tokens: Tokens | None) -> None:
        """None ends the host, and leaves its key for `tidy`."""
        self._put(host.id, msgspec.structs.replace(host, tokens=tokens, code_expires_at=0))

    def is_revoked(self, host: Host) -> bool:
        """Asks the appliance, which alone knows. Raises Failure if it does not say."""
        if host.id not in self._revoked and self.identity_of(host.id).exists():
            try:
                with Muse.load(self.identity_of(host.id)) as muse:
                    Api(muse).read_me()
                return False
            except ApiError as error:
                if error.code != "unknown_key":
                    raise
        self._revoked.add(host.id)
        return True

    def tidy(self) -> None:
        """Drop each host that has ended, was revoked or never came for its tokens. What fails is left for next time."""
        for host in self:
            with suppress(Failure, OSError):
                if host.tokens is None and host.code_expires_at < time.time():
                    self.revoke(host)
                elif self.is_revoked(host):
                    self._remove(host)

    def revoke(self, host: Host) -> None:
        with Muse.load(self.owner, host.server) as muse:
            try:
                Api(muse).revoke_key(host.key_id)
            except ApiError as error:
                if error.status not in (404, 410):
                    raise
        self._remove(host)

    def _remove(self, host: Host) -> None:
        for path in self._folder.glob(f"{host.id}.*"):  # The client keeps its notes beside an identity file.
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        self._put(host.id, None)

    def _put(self, host_id: str, host: Host | None) -> None:
        with self._lock:
            hosts = [other for other in self if other.id != host_id] + ([host] if host else [])
            self._write(msgspec.structs.replace(self._saved, hosts=hosts))

    def _write(self, saved: _Saved) -> None:
        files.write(self._path, msgspec.json.format(msgspec.json.encode(saved)) + b"\n", replace=True)
        self._saved = saved


@contextmanager
def kept_beside(owner: Path) -> Iterator[Hosts]:
    """One process has them at a time, since a second would honour tokens that the first has ended."""
    folder = owner.with_suffix(".mcp-hosts")
    files.make_folder(folder)
    if folder.stat().st_mode & 0o077:
        raise BadUsage(f"Other users of this machine can open {folder}. Close it with `chmod 700 {folder}`.")
    lock = folder / "lock"  # The folder's own lock is the client's, for its notes.
    lock.touch(0o600)
    with ExitStack() as stack:
        try:
            stack.enter_context(files.locked(lock, wait=False))
        except BlockingIOError:
            raise Failure(f"Another `muse mcp --public-url` is serving {owner}. Stop that one first.") from None
        files.ignore_in_git(folder)
        yield Hosts(owner, folder)
