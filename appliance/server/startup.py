"""Getting a data directory ready to serve: creating it on a first run, or upgrading it."""

import logging
from urllib.parse import urlsplit

from appliance import files
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.config.settings_file import Values
from appliance.deletion.authority import Authority, require_no_journal
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import BadUsage, DirectoryInUse
from appliance.recovery.backup import back_up
from appliance.server.features import REGISTRY
from appliance.storage import migrations, shrinking
from appliance.storage.keyring import Keyring
from appliance.storage.objects.places import open_store

log = logging.getLogger(__name__)


def check_https(settings: Settings) -> None:
    """Refuse HTTPS settings that are each valid, but that cannot work together."""
    if settings.tls_key and not settings.tls_certificate:
        raise BadUsage("The setting tls_key needs tls_certificate too.")
    if settings.http_listen and not settings.uses_tls:
        raise BadUsage("The setting http_listen only redirects to HTTPS, so it needs domain or tls_certificate too.")
    origin = urlsplit(settings.origin)
    if settings.uses_tls and (origin.scheme != "https" or settings.domain not in ("", origin.hostname)):
        raise BadUsage(
            f"The setting origin = {settings.origin} is not https://{settings.domain or 'NAME'}, which is being served;"
            " correct it, or clear it with `appliance config set origin ''`."
        )


def check_first_run(data: DataDir, settings: Settings) -> None:
    """Make every check that can refuse a first run, before any file is created."""
    if data.path.is_mount() and settings.authority == f"{data.path}.authority":
        raise BadUsage(f"{data} is a mount point, so the journal has no place beside it; name one with --authority.")
    if not data.is_empty(allowing=(data.settings, data.keys, data.writer)):
        raise DirectoryInUse(
            f"{data} has files but no musespace.db; choose an empty folder, or `appliance restore` into one."
        )
    require_no_journal(open_store(settings.authority))


def create(data: DataDir, settings: Settings, flags: Values) -> None:
    """Create a new instance. The database comes last, so that an interrupted first run can simply be run again."""
    store, journal_id = open_store(settings.authority), new_id("journal")
    Authority(store, Keyring.create(data).recovery, journal_id).begin()
    settings_file.save(data, flags | {"authority": settings.authority})
    files.make_folder(data.scratch)
    data.reset_writer_id()
    migrations.create(data.database, journal_id)


def upgrade(data: DataDir, settings: Settings) -> None:
    if migrations.is_outdated(data.database):
        archive = back_up(data, settings, REGISTRY.snapshot_trims).archive
        log.info("Upgrading the database. The way back is the archive %s", archive)
        migrations.migrate(data.database)
    shrinking.make_shrinkable(data)


def warn_of_unsaved_flags(data: DataDir, flags: Values) -> None:
    saved = settings_file.complete(data, settings_file.from_file(data))
    for name, value in flags.items():
        if value != getattr(saved, name):
            message = "Using %s = %s for this run, though the saved value is %s. To keep it: appliance config set %s %s"
            log.warning(message, name, value, getattr(saved, name), name, value)
