"""Making or finding the user's own instance."""

import os
import random
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from appliance import __version__, files
from appliance.client.identity import Identity
from appliance.client.own_instance import OwnInstance, bucket_credentials, usual_folder
from appliance.client.transport import Transport, server_origin
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.config.settings import reachable
from appliance.embeddings import download
from appliance.embeddings.model import ModelError
from appliance.ops import credentials
from appliance.protocol.errors import BadUsage

# Clear of the ports that development servers like, and of those that the system gives to outgoing connections.
PORTS = range(20_000, 32_000)


def find(owner: Identity | None) -> tuple[DataDir, OwnInstance]:
    """Where it is, or where it will be. Nothing is written."""
    known = owner and owner.own_instance
    data = DataDir(Path(known.data) if known and known.exists else usual_folder())
    if known and not data.database.exists():
        raise BadUsage(
            f"Your instance is missing from {known.data}; mount its disk, or follow your recovery kit. To begin again"
            " with an empty memory, move your identity file away first."
        )
    values = settings_file.from_file(data)
    if not data.database.exists():
        values = {"listen": f"127.0.0.1:{_free_port()}"} | values | settings_file.from_environment()
    settings = settings_file.complete(data, values)
    host, _, port = settings.listen.rpartition(":")
    url = settings.origin if settings.uses_tls else f"http://{reachable(host)}:{port}"
    return data, OwnInstance(server_origin(url), str(data))


def _free_port() -> int:
    for port in random.sample(PORTS, 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise BadUsage("No port could be opened on 127.0.0.1; name one, as in APPLIANCE_LISTEN=127.0.0.1:8080.")


def start(data: DataDir, own: OwnInstance, warn: Callable[[str], None]) -> None:
    """Create it if need be, and have it running in this version."""
    if not data.database.exists():
        wanted = {"listen": own.url.removeprefix("http://"), "hosted_memory": True, "embeddings": "local"}
        files.make_folder(data.path)
        settings_file.save(data, wanted | settings_file.from_file(data) | settings_file.from_environment())
    settings = settings_file.complete(data, settings_file.from_file(data))
    if settings.embeddings == "local":
        try:
            download.fetch(data.models)
        except ModelError as error:
            warn(f"{error} Memory is searched by words alone until the server, which keeps trying, has the model.")
    if not bucket_credentials(data.path).path.exists() and _needs_credentials(settings.authority, settings.backups):
        _keep_credentials(data)
        own.stop()
    own.start(may_create=True)
    with Transport(own.url) as server:
        is_outdated = server.call("GET", "/healthz")["version"] != __version__
    if is_outdated and own.stop():
        own.start()


@contextmanager
def moving(data: DataDir, place: str) -> Iterator[None]:
    """Around a move. The user's own instance cannot follow one to a bucket until it is started with the credentials."""
    own = OwnInstance("", str(data))
    if not (own.log.exists() and _needs_credentials(place)):
        yield
        return
    own.stop()
    yield
    _keep_credentials(data)
    own.stop()  # In case a hook has started it meanwhile.
    own.start()


def _needs_credentials(*places: str) -> bool:
    return credentials.has_key(os.environ) and any(place.startswith("s3://") for place in places)


def _keep_credentials(data: DataDir) -> None:
    with bucket_credentials(data.path).editing() as kept:
        kept.clear()
        kept.update(credentials.of_bucket(dict(os.environ)))
