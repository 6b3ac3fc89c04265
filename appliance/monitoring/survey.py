"""Looking at the backups' place and the authority as a restore would. Every request of the checks is made here."""

import asyncio
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from msgspec import Struct

from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion import entries
from appliance.deletion.authority import Authority
from appliance.deletion.verified import Verified
from appliance.monitoring import findings
from appliance.monitoring.findings import CHECK_ERRORS, Finding
from appliance.monitoring.restorable import Live, Outlook, outlook_of
from appliance.protocol.encoding import HOUR_MS, now_ms
from appliance.protocol.errors import Failure
from appliance.recovery.archives import archive_store
from appliance.recovery.archives.inventory import Inventory
from appliance.recovery.archives.listing import Archive, described
from appliance.recovery.backups import history, schedule
from appliance.recovery.change_log.pieces import PieceStore
from appliance.recovery.places import place_checks, place_marks
from appliance.recovery.rot import rereading, troubles
from appliance.recovery.rot.read_back import ReadBack
from appliance.services import Services
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects import s3_environment
from appliance.storage.objects.places import open_store, uncache
from appliance.storage.objects.probing import require_usable
from appliance.storage.objects.store import S3_SCHEME, Listed, cause
from appliance.storage.sql import Reader, connect

# A bucket charges for each request. At this pace an idle server's surveys make under 600 a day.
BUCKET_SECONDS = 14 * 60
FOLDER_SECONDS = 15
RETENTION_MS = 6 * HOUR_MS
SLACK_SECONDS = 45  # For the survey itself. After that, the last one is too old to vouch for anything.


def interval_seconds(place: str) -> float:
    return BUCKET_SECONDS if place.startswith(S3_SCHEME) else FOLDER_SECONDS


class Look(Struct):
    place: str
    at_ms: int  # When it began.

    def is_older_than(self, seconds: float) -> bool:
        """By the wall clock, which counts a laptop's sleep. A look that is dated in the future has no known age."""
        return not 0 <= now_ms() - self.at_ms < seconds * 1000

    @property
    def is_stale(self) -> bool:
        return self.is_older_than(interval_seconds(self.place) + SLACK_SECONDS)


class BackupsLook(Look):
    archives: list[Archive] | None = None  # Newest first. None if they could not be listed.
    outlook: Outlook = Outlook(None)
    seen_seq: int = 0  # The latest line of the deletion journal that an archive has seen.
    oldest_ms: int | None = None
    findings: list[Finding] = []


class AuthorityLook(Look):
    error: str | None = None
    seq: int = 0  # Its last line.
    claimant: str | None = None  # Who holds the journal as of that line.


def has_access(place: str) -> bool:
    return not place.startswith(S3_SCHEME) or s3_environment.has_credentials()


def _log_objects(place: str, key: RecoveryKey) -> list[Listed]:
    """As `PieceStore.objects`, but with the tags that show which have been rewritten."""
    owner = archive_store.owner_id(key)
    with suppress(FileNotFoundError):
        return [one for one in PieceStore(place, key).store.list() if one.name.startswith(f"{owner}-")]
    return []


class Surveyor:
    """A server keeps one, to skip what has not changed. `thorough` reads everything again, and tries a write."""

    def __init__(self, data: DataDir, *, thorough: bool = False, rereads_at_once: bool = True) -> None:
        self._data, self._thorough = data, thorough
        self._verified = Verified(None if thorough else data.verified)
        self._rereading = rereading.Pace(at_once=rereads_at_once)
        self._sound_authority: tuple[list[Listed], AuthorityLook] | None = None
        self._retention: tuple[Look, place_checks.Retention] | None = None

    @contextmanager
    def _database(self) -> Iterator[Reader]:
        with closing(connect(self._data.database)) as connection:
            db = Reader(connection, Services())
            with db.snapshot():
                yield db

    def forget_retention(self) -> None:
        self._retention = None

    def look_at_authority(self, settings: Settings) -> AuthorityLook:
        """A command reads all of a journal that is in a folder, and a server does so again from time to time."""
        if not self._rereading.is_due(settings.authority):
            return self._verify_authority(settings)
        self._verified, self._sound_authority = Verified(), None
        with self._rereading.reading():
            with suppress(OSError):
                uncache(open_store(settings.authority))
            return self._verify_authority(settings)

    def _verify_authority(self, settings: Settings) -> AuthorityLook:
        look = AuthorityLook(settings.authority, now_ms())
        try:
            with self._database() as db:
                journal_id, last, look.claimant = entries.journal_id(db), entries.last_line(db), entries.claimant(db)
            authority = Authority(open_store(look.place), RecoveryKey.load(self._data.recovery_key), journal_id)
            with authority.translating_errors():
                listing = authority.store.list()
            if (sound := self._sound_authority) and sound[0] == listing and sound[1].seq >= last.seq:
                return AuthorityLook(look.place, look.at_ms, None, sound[1].seq, sound[1].claimant)
            for shipped in authority.stream(last, self._verified):
                last, look.claimant = shipped.line, entries.claimant_after([shipped], look.claimant)
            if self._thorough:
                authority.probe()
            look.seq, self._sound_authority = last.seq, (listing, look)
        except CHECK_ERRORS as error:
            look.error = f"{cause(error)}."
        return look

    def look_at_backups(self, settings: Settings) -> BackupsLook:
        """A listing is no snapshot, and one made while pieces are merged shows a gap. So a fault must repeat."""
        look = self._look_once(settings)
        return self._look_once(settings) if look.archives and not look.outlook.works else look

    def _look_once(self, settings: Settings) -> BackupsLook:
        look = BackupsLook(settings.backups, now_ms())
        try:
            self._list_and_judge(look, settings)
        except CHECK_ERRORS as error:
            give_up = "run `appliance config set backups PLACE`, and restart the server"
            fix = f"Make that place usable. To give it up, {give_up}."
            look.findings.append(Finding("backups", "problem", f"{look.place} cannot be used: {cause(error)}.", fix))
        return look

    def _list_and_judge(self, look: BackupsLook, settings: Settings) -> None:
        data, store, key = self._data, open_store(look.place), RecoveryKey.load(self._data.recovery_key)
        last_backup = history.Outcome(None, None)
        with suppress(Failure):  # The check of the history reports that.
            last_backup = asyncio.run(history.outcomes(data))["backup"]  # First, so that the listing has its archive.
        with self._database() as db:
            live, journal_id = Live.of(db), entries.journal_id(db)
            restored_ms = schedule.created_or_restored_ms(db)
        objects = _log_objects(look.place, key)
        inventory = Inventory(
            look.place, key, archive_store.in_order(store, key), [(one.name, one.size) for one in objects]
        )
        if not inventory.archives and place_marks.is_unrecognised(store, key, data):
            look.outlook = Outlook(False)
            look.findings.append(Finding(*place_checks.unrecognised(look.place)))
            return
        read_back = ReadBack(data, afresh=self._thorough)
        look.outlook = outlook_of(inventory, {one.name: one.tag for one in objects}, live, read_back)
        read_back.save()
        look.archives = described(inventory, data, settings)
        look.seen_seq = max((one.journal_seq for one in inventory.believable(journal_id).values()), default=0)
        retention = self._retention_of(settings, key)
        made = [retention.oldest_ms, *(one.stored.made_ms for one in inventory.archives)]
        look.oldest_ms = min(filter(None, made), default=None)
        look.findings += [*look.outlook.findings, *findings.of_archives(look.archives, last_backup, settings)]
        look.findings += [Finding(*one) for one in troubles.of_backups(inventory, data, restored_ms)]
        # Many keys may not read a bucket's settings, and only `doctor` need say so.
        look.findings += [Finding(*one) for one in retention.troubles if self._thorough or one.level == "problem"]
        if self._thorough:
            store.prepare()
            require_usable(store)

    def _retention_of(self, settings: Settings, key: RecoveryKey) -> place_checks.Retention:
        if not self._retention or self._retention[0].is_older_than(RETENTION_MS / 1000):
            self._retention = Look(settings.backups, now_ms()), place_checks.retention_of(self._data, settings, key)
        return self._retention[1]
