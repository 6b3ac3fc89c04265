"""Creating a database, and bringing an older one up to schema.sql."""

from contextlib import closing
from importlib.resources import files as package_files
from pathlib import Path

import apsw

from appliance import __version__, files
from appliance.protocol.encoding import now_ms, rfc3339
from appliance.protocol.errors import Failure
from appliance.storage.sql import connect

APPLICATION_ID = int.from_bytes(b"MUSE")

# STEPS[n] is the SQL that turns version n - 1 into version n, from upgrades/N.sql. A released step is never edited.
STEPS: dict[int, str] = {
    int(file.name.removesuffix(".sql")): file.read_text(encoding="utf-8")
    for file in package_files(__package__).joinpath("upgrades").iterdir()
}


def current_version() -> int:
    return max(STEPS)


def create(path: Path, journal_id: str) -> None:
    """Write a new database atomically, since the file's presence is what marks a first run as finished."""
    with closing(apsw.Connection(":memory:")) as connection:
        connection.pragma("auto_vacuum", "incremental")  # See shrinking.py. It must come before the first table.
        connection.execute(package_files(__package__).joinpath("schema.sql").read_text(encoding="utf-8"))
        connection.execute(
            "INSERT INTO instance (one, journal_id, created_at) VALUES (1, ?, ?)", (journal_id, rfc3339(now_ms()))
        )
        connection.pragma("application_id", APPLICATION_ID)
        connection.pragma("user_version", current_version())
        files.write(path, connection.serialize("main"), replace=False)


def is_outdated(path: Path) -> bool:
    """Whether the database needs migrating. Raises Failure for a file that this release cannot use."""
    try:
        with closing(connect(path)) as connection:
            application_id, version = connection.pragma("application_id"), connection.pragma("user_version")
    except apsw.Error as error:
        raise Failure(f"{path} cannot be opened ({error}); `appliance restore` rebuilds it from an archive.") from None
    if application_id != APPLICATION_ID:
        raise Failure(f"{path} is not a MuseSpace database; `appliance restore` rebuilds it from an archive.")
    if version > current_version():
        raise Failure(
            f"{path} has schema version {version}, which is newer than the {current_version()} that appliance"
            f" {__version__} reads; run the newer release, or restore the archive that it took before upgrading."
        )
    return bool(version < current_version())


def migrate(path: Path) -> None:
    """Run all missing steps in one transaction, so that a failure leaves a file that the older release still opens."""
    with closing(connect(path)) as connection:
        connection.pragma("foreign_keys", False)  # A step may rebuild a table; the keys are checked at the end.
        try:
            with connection:
                for version in range(connection.pragma("user_version") + 1, current_version() + 1):
                    connection.execute(STEPS[version]).fetchall()
                    connection.pragma("user_version", version)
                # Patchsets of one schema cannot be applied to another, so the change log must open a new branch.
                connection.execute("UPDATE change_log SET branch = NULL, recording = 0")
                if connection.execute("PRAGMA foreign_key_check").fetchall():
                    raise apsw.ConstraintError("it would break foreign keys")
        except apsw.Error as error:
            raise Failure(f"{path} could not be upgraded and is unchanged: {error}.") from None
