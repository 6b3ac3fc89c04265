"""The steps that a restore and a drill share. They work on an unpacked archive that is not being served."""

import asyncio
from contextlib import closing

import apsw

from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion import entries
from appliance.deletion.journal import DeletionJournal
from appliance.identity import nonces
from appliance.protocol.burns import BurnLine
from appliance.protocol.errors import ArchiveUnreadable, Failure
from appliance.recovery.archive import Manifest
from appliance.recovery.runtime import Runtime
from appliance.storage import migrations
from appliance.storage.database import Database
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.store import ObjectStore
from appliance.storage.sql import Transaction, connect


def make_usable(staged: DataDir, key: RecoveryKey) -> None:
    """Check and migrate the database, and add the recovery key and a writer id, which archives leave out."""
    try:
        with closing(connect(staged.database)) as connection:
            faults = [fault for (fault,) in connection.execute("PRAGMA integrity_check(1)") if fault != "ok"]
            faults += [f"a row of {row[0]} has no {row[2]}" for row in connection.execute("PRAGMA foreign_key_check")]
    except apsw.Error as error:
        faults = [str(error)]
    if faults:
        raise ArchiveUnreadable(f"The archive's database is damaged ({' '.join(faults[0].split())}); try an older one.")
    try:
        if migrations.is_outdated(staged.database):
            migrations.migrate(staged.database)
    except Failure as failure:
        raise ArchiveUnreadable(str(failure).replace(str(staged.database), "The archive's database")) from None
    key.save(staged.recovery_key)
    staged.reset_writer_id()


def take_over(
    runtime: Runtime, staged: DataDir, settings: Settings, store: ObjectStore, manifest: Manifest, reason: str
) -> tuple[BurnLine, BurnLine]:
    """Verify, apply and claim the deletion journal. Returns the line before the claim, and the claim's line.

    The claim is appended create-only, like any entry. If another instance ships a deletion first, that is applied and
    the claim is tried again, so every deletion ever acknowledged comes before it.
    """

    async def run() -> tuple[BurnLine, BurnLine]:
        async with runtime.opened(staged, settings, store) as services:
            db, journal = services[Database], services[DeletionJournal]
            claim_id = await journal.claim(reason)
            await journal.sync()
            await db.write(_note_restore, manifest)
            claim = entries.line_of(db.reader, claim_id)
            assert claim
            return entries.line_at(db.reader, claim.seq - 1), claim

    return asyncio.run(run())


def _note_restore(tx: Transaction, manifest: Manifest) -> None:
    nonces.refuse_until(tx, tx.now_ms)
    # Event positions issued after the backup are lost, and must not be issued again. No server issues a thousand
    # a millisecond, so the time in microseconds is above them all.
    sql = "UPDATE instance SET restored_at = ?, data_as_of = ?, position_floor = max(position_floor, ?)"
    tx.run(sql, tx.now, manifest.data_as_of, tx.now_ms * 1000)
