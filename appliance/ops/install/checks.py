"""Everything that can refuse an install. None of it changes the machine."""

import os
from pathlib import Path

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.config.installed import DATA, STATE
from appliance.config.settings import Settings
from appliance.ops import credentials, program, service
from appliance.ops.install import waiting
from appliance.ops.service import Service
from appliance.ops.users import User
from appliance.protocol.errors import AuthorityUnavailable, BadUsage, Failure
from appliance.server import startup
from appliance.server.http import sockets
from appliance.server.tls.certificates import Certificate
from appliance.storage import migrations
from appliance.storage.objects import s3_environment
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import S3_SCHEME, cause

NO_SYSTEMD = "systemd is not running here. Run `appliance serve` under this system's supervisor, or use the container."
# A user that is yet to be made may do only what everybody may.
_NEW_USERS_ID = 2**16 - 3


def has_systemd() -> bool:
    return Path("/run/systemd/system").is_dir()


def chosen_service() -> Service:
    """The service that is there already, which keeps its user and its data directory; or else a new one."""
    if os.geteuid() != 0:
        raise BadUsage("Installing takes root; run it with sudo.")
    if found := service.installed():
        return found
    if os.path.lexists(service.UNIT):
        raise BadUsage(f"{service.UNIT} is masked, or does not run `serve --data DIR`; move it away, or correct it.")
    return Service(service.NAME, DataDir(DATA))


def take_servers_environment(added: dict[str, str]) -> None:
    """Judge the settings as the server will see them: with the credentials file's variables, and not the caller's."""
    found = credentials.read()
    if found.faults:
        raise BadUsage(found.faults[0])
    for name in [name for name in os.environ if name.startswith(("APPLIANCE_", "AWS_"))]:
        del os.environ[name]
    credentials.add_to_environment(found.variables | added)
    if added:
        s3_environment.access_for("--s3")  # It refuses a malformed address, region or key.


def checked_settings(target: Service, changes: settings_file.Values, *, starting: bool) -> Settings:
    """The settings that the server will have, once it is known that it can start with them."""
    data, user = target.data, User.named(target.user) or User(target.user, _NEW_USERS_ID, _NEW_USERS_ID)
    if overridden := changes.keys() & settings_file.from_environment().keys():
        raise BadUsage(f"{credentials.FILE} sets {min(overridden)}, and would override this; change it there.")
    before = settings_file.load(data)
    kept = {name: value for name, value in (settings_file.from_file(data) | changes).items() if value is not None}
    settings = settings_file.complete(data, kept | settings_file.from_environment())
    settings_file.require_outside(data, settings.authority)
    if data.database.exists() and settings.authority != before.authority:
        raise BadUsage(f"The authority is {before.authority}; to change it, run `appliance authority move`.")
    startup.check_https(settings)
    _require_readable(user, settings)
    Certificate.of(data, settings)
    for name in ("authority", "backups"):
        if name in changes:
            _require_usable(user, getattr(settings, name))
    if starting:
        _require_instance_can_start(user, data, settings, changes)
        running = before if has_systemd() and service.is_running() else None
        _require_free_ports(settings, running)
        if running:
            _require_authority_for_restart(running)
    return settings


def _require_readable(user: User, settings: Settings) -> None:
    if not program.is_executable() and (closed := user.cannot_read(program.source_files())):
        raise BadUsage(
            f"The service would run from {closed[0]}, which {user.name} cannot read; install the executable that"
            " packaging/build makes, or keep this copy in a place such as /opt."
        )
    named = (settings.tls_certificate, settings.tls_key, settings.acme_ca_file, os.environ.get("AWS_CA_BUNDLE"))
    if closed := user.cannot_read([Path(path) for path in named if path]):
        raise BadUsage(f"The server's user, {user.name}, cannot read {closed[0]}; name a copy that it can.")


def _require_usable(user: User, place: str) -> None:
    if not place.startswith(S3_SCHEME):
        if not Path(place).is_relative_to(STATE):  # The install makes that folder the user's.
            user.require_reachable(Path(place))
        return
    try:
        open_store(place).list()
    except OSError as error:
        raise Failure(f"{place} cannot be used: {cause(error)}.") from None


def _require_instance_can_start(user: User, data: DataDir, settings: Settings, changes: settings_file.Values) -> None:
    if not data.database.exists():
        startup.check_first_run(data, settings, changes)
        return
    if closed := user.cannot_read([data.database, data.settings, *data.keys.glob("*")]):
        raise BadUsage(
            f"The server's user, {user.name}, cannot read {closed[0]}. Give it the data, the authority and the backups"
            " with `chown -R`. If there is no such user yet, --no-start creates it."
        )
    with user.acting():  # Opening the database makes files beside it.
        migrations.is_outdated(data.database)  # It refuses a newer release's database.


def _require_authority_for_restart(running: Settings) -> None:
    """Only a server that has verified the journal can rebuild it, and a new start could not verify it."""
    answer = waiting.ask_health(running.listen, uses_tls=running.uses_tls)
    if answer and "authority_unavailable" in answer.text:
        raise AuthorityUnavailable(
            "The running server cannot use its deletion authority, and after a restart it could neither serve nor"
            " rebuild it. `sudo appliance status` gives the cause. Bring the authority back, or run"
            " `sudo appliance authority rebuild NEW_PLACE`, and then run this again."
        )


def _require_free_ports(settings: Settings, running: Settings | None) -> None:
    """The ports of a running server are free once it has stopped."""
    names = ("listen", "http_listen", "metrics_listen")
    held = {getattr(running, name).rpartition(":")[2] for name in names} if running else set()
    for name in names:
        if (listen := getattr(settings, name)) and listen.rpartition(":")[2] not in held:
            sockets.bind(listen, f"--set {name}=HOST:PORT").close()
