"""Moving the authority (the deletion journal's store) and the archives to another place.

A move may be made while the server runs, and may be run again if it is interrupted.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import msgspec

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.config.settings_file import Values
from appliance.deletion import entries
from appliance.deletion.authority import HEAD, Authority, Moved, segments_in
from appliance.deletion.entries import JOURNAL, MOVED, Claim, Entry
from appliance.deletion.verified import Verified
from appliance.protocol.burns import BurnLine
from appliance.protocol.encoding import new_id, now_ms
from appliance.protocol.errors import AuthorityUnavailable, Failure
from appliance.services import Services
from appliance.storage.keyring import Keyring
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import (
    PARALLEL_REQUESTS,
    S3_SCHEME,
    is_same_place,
    read_many,
    require_create_only,
)
from appliance.storage.sql import Reader, connect


def move_authority(data: DataDir, location: str, also_save: Values | None = None) -> BurnLine:
    """Move the deletion journal, and return its last line. There are never two copies that a restore would accept.

    1. Copy the segments. Without a head file, the new copy is not yet a valid authority.
    2. End the old copy with a `moved` entry. Segments are create-only, so no deletion can come after it.
    3. Copy the remaining segments, add an `arrived` entry, and write the head.
    4. Verify the new copy and save the setting, which a running server then follows.
    """
    data.require_instance()
    settings_file.require_outside(data, location)
    with closing(connect(data.database)) as connection:
        db = Reader(connection, Services())
        journal_id, known, claimant = entries.journal_id(db), entries.last_line(db), entries.claimant(db)
    old = Authority(open_store(settings_file.load(data).authority), Keyring(data).recovery, journal_id)
    new = old.at(open_store(location))
    if location != str(old.store):
        known = _end_old_journal(old, new, data, known, claimant)
        _copy_segments(old, new)
        new.append(known, [_entry(new, "arrived", Claim(data.writer_id()))])
        new.advance_head(known)
    last = [known, *(line for line, _ in new.read_all(known))][-1]
    new.advance_head(last)
    settings_file.save(data, {"authority": location} | (also_save or {}))
    return last


def _entry(authority: Authority, reason: str, claim: Claim) -> Entry:
    markers = msgspec.Raw(msgspec.json.encode(claim))
    return Entry(new_id("del"), now_ms(), JOURNAL, reason, authority.journal_id, markers)


def _end_old_journal(old: Authority, new: Authority, data: DataDir, known: BurnLine, claimant: str | None) -> BurnLine:
    """End the old copy with a `moved` entry. Returns its line, whether this run wrote it or an interrupted one did."""
    move_claim = Claim(data.writer_id(), moved_to=str(new.store))
    try:
        new_entries, copied = old.read_all(known, Verified(data.verified)), False
        while True:  # Until a read reaches the `moved` entry, and raises Moved.
            known, claimant = (
                new_entries[-1].line if new_entries else known,
                entries.claimant_after(new_entries, claimant),
            )
            if claimant != move_claim.writer:
                raise Failure(f"{data} does not hold the journal; move it from the copy that does.")
            if not copied:
                _prepare_destination(old, new)
                _copy_segments(old, new)
                copied = True
            old.append(known, [_entry(old, MOVED, move_claim)])
            new_entries = old.read_new(known)
    except Moved as moved:
        if moved.to != move_claim.moved_to:
            raise
        old.advance_head(moved.line)
        return moved.line


def _prepare_destination(old: Authority, new: Authority) -> None:
    """Require that the new place is empty or holds a prefix of this journal, and remove any head file there.

    Such a prefix is left by an earlier or an interrupted move.
    """
    with new.translating_errors():
        new.store.prepare()
        require_create_only(new.store)
        existing = [listed.name for listed in segments_in(new.store)]
        pairs = zip(read_many(new.store, existing), read_many(old.store, existing), strict=True)
        if any(at_destination != at_source for at_destination, at_source in pairs):
            raise AuthorityUnavailable(f"{new.store} already holds another deletion journal; choose an empty place.")
        if new.store.read(HEAD) is not None:
            if is_same_place(old.store, new.store):
                raise AuthorityUnavailable(f"{new.store} is another name for {old.store}; choose a different place.")
            new.store.delete(HEAD)


def _copy_segments(old: Authority, new: Authority) -> None:
    def copy(name: str) -> None:
        with old.translating_errors():
            sealed = old.store.read(name)
        with new.translating_errors(), suppress(FileExistsError):
            new.store.write(name, sealed or b"", replace=False)

    with new.translating_errors():
        at_destination = {listed.name for listed in segments_in(new.store)}
    with old.translating_errors():
        missing = [listed.name for listed in segments_in(old.store) if listed.name not in at_destination]
    with ThreadPoolExecutor(PARALLEL_REQUESTS, "copy") as threads:
        list(threads.map(copy, missing))


def advice_after(location: str) -> list[str]:
    advice = ["If the server is started with --authority or --backups, drop them: the saved settings are current."]
    if location.startswith(S3_SCHEME):
        advice += ["The server needs the same AWS_* variables. If it is running without them, restart it with them."]
    else:
        advice += ["Under systemd, install the unit again from `appliance systemd-unit`, so that it may write there."]
    return [*advice, "Print a new `appliance recovery-kit`, since a restore needs the new place."]
