"""Moving the authority (the deletion journal's store) and the archives to another place.

A move may be made while the server runs, and may be run again if it is interrupted.
"""

import sys
from contextlib import closing, suppress
from itertools import islice

from appliance.config import home, settings_file
from appliance.config.datadir import DataDir
from appliance.config.settings_file import Values
from appliance.deletion import entries, layout, presence
from appliance.deletion.authority import Authority, Moved
from appliance.deletion.entries import MOVED, Claim
from appliance.deletion.formats import Unreadable
from appliance.deletion.layout import HEAD
from appliance.deletion.verified import Verified
from appliance.protocol.burns import BurnLine
from appliance.protocol.errors import AuthorityUnavailable, BadUsage, Failure
from appliance.services import Services
from appliance.storage.keyring import Keyring
from appliance.storage.objects.places import open_store, place_of
from appliance.storage.objects.probing import is_same_place
from appliance.storage.objects.store import PARALLEL_REQUESTS, S3_SCHEME, ObjectStore, for_each, read_many
from appliance.storage.sql import Reader, connect


def move_authority(data: DataDir, location: str, also_save: Values | None = None) -> BurnLine:
    """Move the deletion journal, and return its last line. There are never two copies that a restore would accept.

    1. Copy the segments and packs. Without a head file, the new copy is not yet a valid authority.
    2. End the old copy with a `moved` entry. Segments are create-only, so no deletion can come after it.
    3. Copy the remaining segments, add an `arrived` entry, and write the head.
    4. Verify the new copy and save the setting, which a running server then follows.
    """
    old, new, known, claimant = _opened(data, location)
    if location != str(old.store):
        copied = Verified()
        known = _end_old_journal(old, new, data, known, claimant, copied)
        _copy_segments(old, new, copied)
        if note := presence.read(old, data.writer_id()):
            presence.write(new, data.writer_id(), note)
        arrived = new.append(known, [new.journal_entry("arrived", Claim(data.writer_id()))])
        new.advance_head(arrived[0].line if arrived else known)
    last = new.verify(known)
    new.advance_head(last)
    settings_file.save(data, {"authority": location} | (also_save or {}))
    return last


def require_movable(data: DataDir, location: str) -> None:
    """Make every check that could refuse the move, and move nothing."""
    old, new, known, claimant = _opened(data, location)
    if location != str(old.store):
        try:
            _require_holder(data, entries.claimant_after(old.stream(known, Verified(data.verified)), claimant))
            _require_fit_destination(old, new)
        except Moved as moved:
            if moved.to != location:
                raise


def _opened(data: DataDir, location: str) -> tuple[Authority, Authority, BurnLine, str | None]:
    """The old and the new authority, and the last line and the claimant that the database knows."""
    data.require_instance()
    home.require_original(data)
    settings_file.require_outside(data, location)
    if place_of(location, data) == "ram":
        raise BadUsage(
            f"{location} is in RAM, which a restart empties, so nothing was moved; choose a disk or a bucket."
        )
    with closing(connect(data.database)) as connection:
        db = Reader(connection, Services())
        journal_id, known, claimant = entries.journal_id(db), entries.last_line(db), entries.claimant(db)
    old = Authority(open_store(settings_file.load(data).authority), Keyring(data).recovery, journal_id)
    return old, old.at(open_store(location)), known, claimant


def _require_holder(data: DataDir, claimant: str | None) -> None:
    if claimant != data.writer_id():
        raise Failure(f"{data} does not hold the journal; move it from the copy that does.")


def _end_old_journal(
    old: Authority, new: Authority, data: DataDir, known: BurnLine, claimant: str | None, copied: Verified
) -> BurnLine:
    """End the old copy with a `moved` entry. Returns its line, whether this run wrote it or an interrupted one did."""
    move_claim = Claim(data.writer_id(), moved_to=str(new.store))
    try:
        new_entries, prepared = old.stream(known, Verified(data.verified)), False
        while True:  # Until a read reaches the `moved` entry, and raises Moved.
            for shipped in new_entries:
                known, claimant = shipped.line, entries.claimant_after([shipped], claimant)
            _require_holder(data, claimant)
            if not prepared:
                _require_fit_destination(old, new)
                if new.has_head():
                    with new.translating_errors():
                        new.store.delete(HEAD)
                _copy_segments(old, new, copied)
                prepared = True
            old.append(known, [old.journal_entry(MOVED, move_claim)])
            new_entries = old.stream_new(known)
    except Moved as moved:
        if moved.to != move_claim.moved_to:
            raise
        old.advance_head(moved.line)
        return moved.line


def _require_fit_destination(old: Authority, new: Authority) -> None:
    """The new place must work, and be empty or hold only what an earlier or an interrupted move left of the journal."""
    with new.translating_errors():
        new.store.prepare()
        if not _holds_only_parts_of(old, new):
            raise AuthorityUnavailable(f"{new.store} already holds another deletion journal; choose an empty place.")
        if new.has_head() and is_same_place(old.store, new.store):
            raise AuthorityUnavailable(f"{new.store} is another name for {old.store}; choose a different place.")
    new.adopt_place()


def _holds_only_parts_of(old: Authority, new: Authority) -> bool:
    """Lines are compared, not objects, because either place may have packed what the other has as segments."""
    names = [listed.name for listed in layout.uncovered(layout.objects_in(new.store))]
    try:
        ends = {new.sealer.open(name, sealed or b"")[-1].line.hash for name, sealed in read_many(new.store, names)}
    except Unreadable:
        return False
    if ends:
        ends.difference_update(line.hash for stored in old.objects() for line, _ in stored.lines)
    return not ends


def _copy_segments(old: Authority, new: Authority, copied: Verified) -> None:
    """Copy the segments and packs that the new place lacks. `copied` lets a second call skip what the first one did."""

    def copy(_store: ObjectStore, name: str) -> None:
        with suppress(FileExistsError):
            new.create_only.create(name, batch[name])

    with new.translating_errors():
        at_destination = {listed.name for listed in layout.objects_in(new.store)}
        missing = (stored for stored in old.objects(copied, sys.maxsize) if stored.name not in at_destination)
        while batch := {stored.name: stored.sealed for stored in islice(missing, PARALLEL_REQUESTS)}:
            list(for_each(new.store, copy, list(batch)))
            if layout.pack_name(1) in batch:
                new.store.write(*new.sealer.packed_notice(), replace=True)


def advice_after(location: str) -> list[str]:
    advice = ["If the server is started with --authority or --backups, drop them: the saved settings are current."]
    if location.startswith(S3_SCHEME):
        advice += ["The server needs the same AWS_* variables. If it is running without them, restart it with them."]
    else:
        advice += [
            "Under systemd, a folder outside /mnt and /media needs `sudo appliance install` again, so that the server"
            " may write there. A unit from `appliance systemd-unit` must be printed again for any folder."
        ]
    return [*advice, "Print a new `appliance recovery-kit`, since a restore needs the new place."]
