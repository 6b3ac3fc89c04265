"""Deciding whether a data directory may act as the instance, before it writes to the authority or the backups.

| The directory | Its instance's server | Outcome |
|---|---|---|
| Any | Runs elsewhere | Refused. |
| The original, moved or not | Does not | It goes on. |
| A copy | Has stopped | A server takes over, with a claim that supersedes the original. A command is refused. |
| A copy | Does not answer | Refused, since that server may only be cut off. |

Whichever goes on first catches up, if the backups hold later writes than it does.
"""

import logging
import os
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from appliance.config import home
from appliance.config.datadir import DataDir
from appliance.config.home import IsCopy
from appliance.config.settings import Settings
from appliance.deletion import earlier_release, entries, presence
from appliance.deletion.authority import Authority
from appliance.deletion.verified import Verified
from appliance.protocol.burns import BurnLine
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import ArchiveUnreadable, Failure
from appliance.recovery.archives.inventory import inventory_of
from appliance.recovery.change_log.pieces import PieceStore
from appliance.recovery.places import place_marks
from appliance.recovery.restores import catching_up, staging
from appliance.services import Services
from appliance.storage import outbox
from appliance.storage.keyring import Keyring
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import S3_SCHEME, cause
from appliance.storage.sql import Reader, connect

T = TypeVar("T")

log = logging.getLogger(__name__)

_AS_IS = "To go on without them, stop the server, and run `appliance authority claim --as-is`."


class Admission:
    """One attempt, by a process that holds the directory's lock. It blocks, and may raise AuthorityUnavailable."""

    def __init__(self, data: DataDir, settings: Settings, authority: Authority | None = None) -> None:
        self._data, self._settings, self._key = data, settings, Keyring(data).recovery
        self._writer_id = data.writer_id()
        self._standing = home.standing(data)
        journal_id = self._read(entries.journal_id)
        self._authority = authority or Authority(open_store(settings.authority), self._key, journal_id)
        self._authority.require_head()  # A missing authority has no notes either.
        self._note = presence.read(self._authority, self._writer_id)

    def admit_server(self) -> None:
        self.require_no_rival()
        if not self._is_copy:
            self._go_on()
            return
        if not self._catch_up():
            raise IsCopy(self._data, "the original has later writes, which the backups lack")
        self._claim()
        log.warning("This directory was copied from another, whose server has stopped. It has taken that one's place.")

    def admit_command(self) -> None:
        if self._is_copy:
            raise IsCopy(self._data, "its original may be in use")
        self.require_no_rival()
        self._go_on()

    def require_no_rival(self) -> None:
        """It changes nothing."""
        found = presence.find(self._authority, self._writer_id, self._data, same_clock=not self._is_copy)
        self._note = found.note
        if found.state == "running":
            raise IsCopy(self._data, f"the original is running, at {found.where}")
        if self._may_run_under_earlier_release:
            raise IsCopy(self._data, "a server of an earlier release may be running on the original")
        if not self._is_copy:
            return
        if self._journal[1] != self._writer_id:
            raise IsCopy(self._data, "another has taken over from its original")
        if found.state == "silent":
            raise IsCopy(self._data, f"the original, at {found.where}, does not answer but never said that it stopped")

    @cached_property
    def _may_run_under_earlier_release(self) -> bool:
        """Those kept no note. But by default they lie beside their authority, and they end their log as they stop."""
        data, backups = self._data, self._settings.backups
        if self._note:
            return False
        if record := home.load(data):
            return record == earlier_release.COPIED_WHILE_OPEN
        beside = Path(self._settings.authority.removesuffix(".authority"))
        if earlier_release.running_in([beside], self._writer_id, data):
            return True
        with suppress(OSError):
            state = self._read(outbox.state_of)
            if state and state.branch and state.place == backups and earlier_release.was_copied(data, data.database):
                log_there = PieceStore(backups, self._key)
                names = {name for name, _ in log_there.objects()}
                return bool(names) and log_there.ending_name(state.branch) not in names
        return False

    def take_over(self, *, as_is: bool) -> BurnLine | None:
        """For `authority claim`, whatever else runs. Returns None for a directory that an ordinary claim suits."""
        holder = self._journal[1]
        is_copy = self._may_run_under_earlier_release or self._is_copy
        if not as_is and not is_copy and (holder != self._writer_id or not self._has_rival()):
            return None
        self._note = presence.read(self._authority, holder or "")
        if not as_is:
            self._is_behind()  # So that backups which cannot be read stop this before the claim.
        line = self._authority.claim(self._journal[0], writer_id := new_id("writer"), "claimed")
        if as_is:
            with closing(connect(self._data.database)) as connection:
                if connection.table_exists("main", "change_log"):
                    connection.execute("UPDATE change_log SET branch = NULL, recording = 0, place = NULL")
        else:
            self._await_last_changes(holder or "")
            if not self._catch_up(after_claim=True):
                log.error("The original has later writes, which the backups lack. They stay with it.")
        self._become(writer_id)
        return line

    def _has_rival(self) -> bool:
        return presence.find(self._authority, self._writer_id, self._data, same_clock=True).state == "running"

    def _await_last_changes(self, holder: str) -> None:
        """A server that is running sees the claim, ships what it has, and then says that it has stopped."""
        deadline = time.monotonic() + staging.LAST_CHANGES_SECONDS
        while time.monotonic() < deadline and (
            self._note.is_running if self._note else self._may_run_under_earlier_release
        ):
            time.sleep(staging.LAST_CHANGES_POLL_SECONDS)
            self._note = presence.read(self._authority, holder)

    @cached_property
    def _is_copy(self) -> bool:
        """The note can correct what the files alone suggest, since it says where a server has run since."""
        if self._note is None:
            return self._standing == "copy"
        last = self._note.process
        if last.path != str(self._data):
            return self._standing == "copy" or self._note.turn > home.turn_of(self._data)
        # The very folder of the last server, whose files were replaced or given to another user in a new container.
        return self._standing == "copy" and last.folder != presence.Process.serving(self._data).folder

    def _go_on(self) -> None:
        if not self._writer_id:
            return
        if not self._catch_up():
            log.warning("These files are older than those last served, and the backups hold nothing later.")
        home.settle(self._data, max(home.turn_of(self._data), self._note.turn if self._note else 0))

    def _claim(self) -> None:
        self._authority.claim(self._journal[0], writer_id := new_id("writer"), "claimed")
        self._become(writer_id)

    def _become(self, writer_id: str) -> None:
        self._data.reset_writer_id(writer_id)
        home.settle(self._data)

    def _catch_up(self, *, after_claim: bool = False) -> bool:
        """Returns False if the files still lack writes that the last server had."""
        from appliance.server.runtime import RUNTIME  # It imports this module.

        try:
            is_wanted = self._is_behind()
        except Failure:
            if after_claim or self._journal[1] == self._writer_id:
                raise
            return True
        if is_wanted:
            if not after_claim and self._journal[1] != self._writer_id:  # It is superseded, and keeps its own data.
                return True
            try:
                catching_up.catch_up(RUNTIME, self._data, self._place)
            except (Failure, OSError) as error:
                raise ArchiveUnreadable(
                    f"These files lack later writes, which cannot be replayed: {cause(error)}. {_AS_IS}"
                ) from None
        if self._note is None:
            return True
        return self._position >= self._note.position and (self._note.is_logging or not self._is_outdated)

    def _is_behind(self) -> bool:
        note, is_outdated = self._note, self._is_outdated
        if note and not note.is_running and (note.turn, note.position) == (home.turn_of(self._data), self._position):
            return False  # These are the files that the last server left.
        try:
            if not Path(self._place).is_relative_to(self._data.path):
                store = open_store(self._place)
                place_marks.require_recognised(store, self._key, self._data)
                if note and note.position:  # A change log was kept there, so a missing folder is only unmounted.
                    store.list()
            found = inventory_of(self._place, self._key)
        except (Failure, OSError) as error:
            if not is_outdated:
                return False
            raise ArchiveUnreadable(
                f"These files are older than those last served, and the later writes cannot be read from {self._place}:"
                f" {cause(error)}. {_AS_IS}"
            ) from None
        return self._read(lambda db: catching_up.is_behind(db, found, trusting_positions=is_outdated))

    @property
    def _is_outdated(self) -> bool:
        """Whether a server has run on later files."""
        note = self._note
        return bool(note and (note.turn > home.turn_of(self._data) or note.position > self._position))

    @cached_property
    def _place(self) -> str:
        """Where the last server shipped to. By default that is inside its data directory, which may be out of reach."""
        if self._note is None:
            return self._settings.backups
        last = self._note.backups
        is_inside = not last.startswith(S3_SCHEME) and Path(last).is_relative_to(self._note.process.path)
        return self._settings.backups if is_inside and not os.access(last, os.R_OK) else last

    @property
    def _position(self) -> int:
        return self._read(lambda db: outbox.last_position(db) if outbox.state_of(db) else 0)

    @cached_property
    def _journal(self) -> tuple[BurnLine, str | None]:
        """Its last line and its holder. It is verified only when something depends on it, since a sync follows."""
        last, holder = self._read(lambda db: (entries.last_line(db), entries.claimant(db)))
        for shipped in self._authority.stream(last, Verified(self._data.verified)):
            last, holder = shipped.line, entries.claimant_after([shipped], holder)
        return last, holder

    def _read(self, query: Callable[[Reader], T]) -> T:
        with closing(connect(self._data.database)) as connection:
            return query(Reader(connection, Services(Keyring(self._data))))
