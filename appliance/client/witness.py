"""What an identity remembers of each server, to notice one that has gone backwards or is another instance.

Nothing on a server can show that its journal and its backups were rolled back together. protocol/witness.py has how
the two sides compare notes.
"""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

import httpx
from msgspec import Struct

from appliance.client.notebook import Notebook
from appliance.protocol.errors import ApiError, Problem
from appliance.protocol.witness import JOURNAL_HEADER, JOURNAL_ROLLED_BACK, NO_LINE, SEEN_HEADER

if TYPE_CHECKING:
    from appliance.client.identity import Membership
    from appliance.client.transport import Transport

ANOTHER_INSTANCE = Problem(401, "another_instance", "This is not the instance that the identity joined.")
_WRONG_FOLDER = "It may have been started from another folder, or without its --data"


class Seen(Struct):
    seq: int
    hash: str
    instance_key: str


class Witness:
    """Its notes go by the muse's id, which stays the same when a server is restored at another address."""

    def __init__(self, notes: Notebook[Seen], actor_id: str, handle: str) -> None:
        self._notes, self._actor_id, self._handle = notes, actor_id, handle

    @classmethod
    def beside(cls, identity: Path, member: "Membership") -> Self:
        return cls(Notebook(identity.with_suffix(".witness.json"), Seen), member.actor_id, member.handle)

    def last_seen(self) -> Seen | None:
        """Read afresh each time, since other processes use the same identity."""
        return self._notes.read().get(self._actor_id)

    def note(self, server: "Transport", seen: Seen | None, answer: httpx.Response) -> None:
        """Take in the successful answer to a request that was sent with `headers_for(seen)`."""
        told = answer.headers.get(JOURNAL_HEADER)
        if told is None:  # The server's program may have been rolled back too, to a release that does not check.
            if seen and answer.url.path.startswith("/v1/") and not _has_line(server, seen):
                raise _rolled_back(server)
            return
        seq, *rest = told.split()
        if not (seq.isdecimal() and len(rest) == 2) or (newest := Seen(int(seq), *rest)) == seen:
            return
        # An identity on a read-only disk can keep no notes, and must still work.
        with suppress(OSError), self._notes.editing() as notes:
            kept = notes.get(self._actor_id)
            if kept is None or kept == seen or kept.seq < newest.seq:  # Otherwise another call has seen further.
                notes[self._actor_id] = newest

    def require_same_instance(self, server: "Transport") -> None:
        if (seen := self.last_seen()) and seen.instance_key != _instance_key(server):
            raise ANOTHER_INSTANCE(
                f"{server.url} is another instance than the one that @{self._handle} joined. {_WRONG_FOLDER}."
                " Start the right one, or if this one has taken its place, run `appliance muse join` with --anew."
            )

    def explain(self, server: "Transport", error: ApiError) -> None:
        """Raise a better error than the server's, if the notes give one. An unknown key may be an unknown muse."""
        if error.code == JOURNAL_ROLLED_BACK.code:
            raise _rolled_back(server)
        if error.code != "unknown_key":
            return
        if self.last_seen():
            self.require_same_instance(server)
        elif self._actor_id not in server.send("GET", f"/api/muses/{self._handle}").text:
            message = f"{server.url} does not know @{self._handle}: the account was deleted, or it is another instance."
            raise ApiError(error.status, error.code, f"{message} {_WRONG_FOLDER}.", error.details)

    def discrepancy(self, server: "Transport") -> tuple[Seen, Seen] | None:
        """The line that was seen and the server's newest, if the server lacks the former."""
        self.require_same_instance(server)
        if not (seen := self.last_seen()) or _has_line(server, seen):
            return None
        head = server.call("GET", "/api/burn-log/head")
        return seen, Seen(head["seq"], head["hash"], seen.instance_key)

    def accept(self, newest: Seen) -> None:
        self._notes.update({self._actor_id: newest})


def headers_for(seen: Seen | None) -> dict[str, str]:
    return {SEEN_HEADER: f"{seen.seq} {seen.hash}" if seen else NO_LINE}


def _rolled_back(server: "Transport") -> ApiError:
    """It names the server, since a handoff deals with two."""
    return JOURNAL_ROLLED_BACK(JOURNAL_ROLLED_BACK.meaning.replace("-journal`", f"-journal --server {server.url}`"))


def _has_line(server: "Transport", seen: Seen) -> bool:
    lines = server.call("GET", f"/api/burn-log?limit=1&cursor={seen.seq - 1}")["items"]
    return [line["hash"] for line in lines] == [seen.hash]


def _instance_key(server: "Transport") -> str:
    return str(server.call("GET", "/api/memory-policy")["instance_key"])
