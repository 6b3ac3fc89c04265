"""Which instance an operator's command is for, and whose user it runs as."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from appliance import installed_command
from appliance.background import outside_environment
from appliance.cli.handed_paths import HandedPaths, handed_paths, local_place
from appliance.cli.output import warn
from appliance.client.own_instance import bucket_credentials, usual_folder
from appliance.config.datadir import DataDir
from appliance.ops import credentials, program, service
from appliance.ops.service import Service
from appliance.ops.users import User, nearest_existing
from appliance.protocol.errors import BadUsage

LOCAL = Path("musespace")


def enter(command: str, params: dict[str, Any]) -> DataDir:
    """Choose the data directory, take its service's credentials, and as root become its owner.

    `command` is as typed, such as "config set". This runs before the command has opened anything.
    """
    installed = None if command == "serve" else service.installed()
    named: DataDir | None = params["data"]
    fills_a_folder = command == "restore" and not (params["in_place"] or params["dry_run"])
    data = named or _default(installed, must_be_named=fills_a_folder, may_be_users_own=command != "serve")
    if os.access((bucket := bucket_credentials(data.path)).path, os.R_OK):
        credentials.add_to_environment(bucket.read())
    if installed and not installed.owns(data):
        installed = None
    if installed and (os.geteuid() == 0 or not named):
        _take_credentials()
    if os.geteuid() == 0:
        moves = command in ("offsite", "authority move")
        if installed and not named and moves and params["place"].lower().startswith("s3://"):
            _require_server_has_credentials()
        restored_authority = local_place(params["authority"]) if command == "restore" else None
        if (owner := _owner(data, installed, restored_authority)) and owner.uid != 0:
            _become(owner, handed_paths(command, params, data), installed, is_server=command == "serve")
    if os.access(data.writer, os.F_OK) and not os.access(data.home, os.F_OK):
        from appliance.deletion import earlier_release  # It imports SQLite, which many commands never need.

        earlier_release.note_if_copied_while_open(data)
    return data


def _default(installed: Service | None, *, must_be_named: bool, may_be_users_own: bool) -> DataDir:
    """./musespace if there is one; or the service's, for root and for the service's user; or the one of `setup`."""
    user = installed and User.named(installed.user)
    services = installed.data if installed and os.geteuid() in (0, user and user.uid) else None
    if must_be_named:
        if not services:
            raise click.MissingParameter(param_hint="'--data'", param_type="option")
        return services
    local = DataDir(LOCAL)
    if may_be_users_own and not services and not _is_in_use(local) and _has_users_own():
        return DataDir(usual_folder())
    if not installed or installed.data.path == local.path:
        return local
    if _is_in_use(local):
        if services:
            warn(f"This is about {local}. For the service, run it from another folder.")
        return local
    if not services:
        warn(f"This is about {local}. For the service, run it with sudo.")
    return services or local


def _has_users_own() -> bool:
    with suppress(OSError, RuntimeError):  # This user may have no home folder, or another user's in HOME.
        return DataDir(usual_folder()).database.exists()
    return False


def _is_in_use(data: DataDir) -> bool:
    """A folder of that name may also be a checkout, or the service's state folder."""
    if not os.path.isdir(data.path):  # noqa: PTH112 (Path.is_dir raises in a folder that is closed to this user)
        return False
    return data.database.exists() or data.settings.exists() or data.is_empty()


def _take_credentials() -> None:
    if os.access(credentials.FILE, os.R_OK):
        found = credentials.read()
        for fault in found.faults:
            warn(fault)
        credentials.add_to_environment(found.variables)


def _require_server_has_credentials() -> None:
    """The running server follows a move to a bucket, and could journal nothing there without them."""
    servers, ours = service.running_environment(), credentials.of_bucket(dict(os.environ))
    if not credentials.has_key(ours):
        raise BadUsage("The service has no credentials for a bucket; add them with `sudo appliance install --s3`.")
    if servers is not None and credentials.of_bucket(servers) != ours:
        raise BadUsage(
            f"The running server does not have these AWS_* variables, so nothing was moved. Keep them in"
            f" {credentials.FILE} alone, and run `sudo systemctl restart {service.NAME}` first."
        )


def _owner(data: DataDir, installed: Service | None, restored_authority: Path | None) -> User | None:
    """The database decides, since root may keep an instance of its own in a folder that is somebody else's.

    A restore into a new folder writes its claim in the authority, and so belongs to the authority's owner.
    """
    if data.database.exists():
        return User.owning(data.database)
    if installed:
        return User.named(installed.user)
    owners = (User.owning(path) for path in (data.path, restored_authority) if path and path.exists())
    return next((owner for owner in owners if owner.uid != 0), None)


def _become(owner: User, paths: HandedPaths, installed: Service | None, *, is_server: bool) -> None:
    """Become the owner. If root has named something that the owner cannot read, keep root's right to read."""
    executable = Path(installed_command()[0])
    closed = owner.cannot_read([*paths.read, *([executable] if program.is_executable() else program.source_files())])
    if closed and sys.platform != "linux":
        raise BadUsage(f"This runs as {owner.name}, who owns the data, and who cannot read {closed[0]}; name a copy.")
    # If the owner cannot reach even the data, its server is in a container and sees other paths, or is started by root.
    if owner.may(os.X_OK, nearest_existing(paths.data)):
        for folder in paths.written:
            owner.require_reachable(folder)
    for folder in (*paths.written, *paths.created):
        owner.provide_folder(folder)
    starts_again = program.is_executable() and not closed and owner.may(os.X_OK, executable)
    reading_everything = bool(closed) or (program.is_executable() and not starts_again)
    owner.become(reading_everything=reading_everything, binding_low_ports=is_server)
    if starts_again:
        # This process runs from files that were unpacked into root's cache, which the owner cannot read.
        environment = outside_environment()
        if cache := service.CACHE if installed else owner.home and owner.home / ".cache":
            environment["XDG_CACHE_HOME"] = str(cache)
        os.execve(executable, [str(executable), *sys.argv[1:]], environment | {"APPLIANCE_DATA": str(paths.data)})
