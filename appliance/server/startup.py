"""Getting a data directory ready to serve: creating it on a first run, or upgrading it."""

import logging
import os
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

from appliance import files
from appliance.config import home, settings_file
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings, reachable
from appliance.config.settings_file import Values
from appliance.deletion.authority import Authority, require_no_journal
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import AuthorityUnavailable, BadUsage, DirectoryInUse
from appliance.protocol.signing import origin_of
from appliance.recovery.backups.backup import back_up
from appliance.recovery.places import place_checks
from appliance.server.admission import Admission
from appliance.server.features import REGISTRY
from appliance.storage import migrations, shrinking
from appliance.storage.keyring import Keyring
from appliance.storage.objects.places import open_store
from appliance.storage.sql import connect

log = logging.getLogger(__name__)

SCHEMA_OF_FIRST_RELEASE = 1


def check_https(settings: Settings) -> None:
    """Refuse HTTPS settings that are each valid, but that cannot work together."""
    if settings.tls_key and not settings.tls_certificate:
        raise BadUsage("The setting tls_key needs tls_certificate too.")
    if settings.http_listen and not settings.uses_tls:
        raise BadUsage("The setting http_listen only redirects to HTTPS, so it needs domain or tls_certificate too.")
    if settings.uses_acme and settings.acme_ca_file and not Path(settings.acme_ca_file).exists():
        raise BadUsage(f"The setting acme_ca_file names {settings.acme_ca_file}, which is missing; name a PEM file.")
    origin = urlsplit(settings.origin)
    if settings.uses_tls and (origin.scheme != "https" or settings.domain not in ("", origin.hostname)):
        raise BadUsage(
            f"The setting origin = {settings.origin} is not https://{settings.domain or 'NAME'}, which is being served;"
            " correct it, or clear it with `appliance config set origin ''`."
        )


def check_first_run(data: DataDir, settings: Settings, flags: Values) -> None:
    """Make every check that can refuse a first run, before any file is created."""
    is_named = "authority" in settings_file.from_file(data) | settings_file.from_environment() | flags
    if data.path.is_mount() and not is_named and not Path(settings.authority).is_mount():
        raise BadUsage(
            f"{data} is a mount point, so the journal has no place beside it; mount a second volume at"
            f" {settings.authority}, or name a place with --authority."
        )
    _require_writable(data.path)
    if Path(settings.authority).is_absolute():
        _require_writable(Path(settings.authority))
    if not data.is_empty(allowing=(data.settings, data.keys, data.writer, data.home)):
        raise DirectoryInUse(
            f"{data} has files but no musespace.db; choose an empty folder, or `appliance restore` into one."
        )
    require_no_journal(open_store(settings.authority))
    place_checks.require_reachable(settings.backups)


def _require_writable(folder: Path) -> None:
    """A folder that is mounted into a container often belongs to root, and the server there does not run as root."""
    if folder.is_dir() and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        user = f"{os.geteuid()}:{os.getegid()}"
        is_read_only = os.statvfs(folder).f_flag & os.ST_RDONLY
        fix = "mount a writable volume there" if is_read_only else f"give it to this user with `chown {user}`"
        raise BadUsage(f"{folder} cannot be written to; {fix}, or choose another folder.")


def create(data: DataDir, settings: Settings, flags: Values) -> None:
    """Create a new instance. The database comes last, so that an interrupted first run can simply be run again."""
    files.ignore_in_git(data.path)
    store, journal_id = open_store(settings.authority), new_id("journal")
    Authority(store, Keyring.create(data).recovery, journal_id).begin()
    settings_file.save(data, flags | {"authority": settings.authority})
    files.make_folder(data.scratch)
    data.reset_writer_id()
    home.settle(data)
    migrations.create(data.database, journal_id)


def refuse_copy_in_use(data: DataDir, settings: Settings) -> None:
    """Before the ports are bound, which its original may hold. A start that cannot tell yet finds out later."""
    if home.is_copy(data) or not home.load(data):
        with suppress(AuthorityUnavailable):
            Admission(data, settings).require_no_rival()


def upgrade(data: DataDir, settings: Settings) -> None:
    if migrations.is_outdated(data.database):  # It is about to write an archive, which a copy or old files must not.
        try:
            Admission(data, settings).admit_server()
        except AuthorityUnavailable:
            if home.is_copy(data):
                raise
    if migrations.is_outdated(data.database):
        archive = back_up(data, settings, REGISTRY.snapshot_trims).archive
        log.info("Upgrading the database. The way back is the archive %s", archive)
        migrations.migrate(data.database)
    shrinking.make_shrinkable(data)


def keep_wildcard_origin(data: DataDir, flags: Values) -> None:
    """Release 0.1.0 took its origin from `listen` even if that was 0.0.0.0, and its muses sign for that address."""
    lasting = settings_file.from_file(data) | settings_file.from_environment()
    settings = settings_file.complete(data, lasting)
    host = settings.address[0]
    if (
        reachable(host) == host
        or {"origin", "domain"} & {*lasting, *flags}
        or not migrations.is_outdated(data.database)
    ):
        return
    with closing(connect(data.database)) as connection:
        if connection.pragma("user_version") != SCHEMA_OF_FIRST_RELEASE:
            return
    origin = origin_of(f"{urlsplit(settings.origin).scheme}://{settings.listen}")
    settings_file.save(data, {"origin": origin})
    log.warning("Keeping the origin %s, which muses sign for. To change it: appliance config set origin URL", origin)


def save_backups_place(data: DataDir, settings: Settings) -> None:
    """Whether a flag or a variable named it. The next start, every command and the recovery kit must use it too."""
    if settings.backups != (saved := settings_file.complete(data, settings_file.from_file(data)).backups):
        place_checks.require_reachable(settings.backups)
        settings_file.save(data, {"backups": settings.backups})
        log.info("Backups go to %s from now on, and no longer to %s.", settings.backups, saved)


def warn_of_unsaved_flags(data: DataDir, flags: Values) -> None:
    saved = settings_file.complete(data, settings_file.from_file(data))
    for name, value in flags.items():
        if name != "backups" and value != (saved_value := getattr(saved, name)):
            used, kept = ("…" if settings_file.is_secret(name, one) else one for one in (value, saved_value))
            message = "Using %s = %s for this run, though the saved value is %s. To keep it: appliance config set %s %s"
            log.warning(message, name, used, kept, name, used)
