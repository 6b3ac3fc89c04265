"""A muse's export: a zip of every feature's ExportSection, as JSON and as one SQLite file, with its pictures."""

import asyncio
import zipfile
from collections.abc import AsyncIterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from appliance.api.limiter import QUEUE_FULL, TRANSFER, Limiter
from appliance.api.routes import Reply
from appliance.config.datadir import DataDir
from appliance.identity import actors
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.encoding import now_ms, rfc3339
from appliance.registry.feature import Registry
from appliance.registry.hooks import sql_section
from appliance.storage.sql import Reader

VERSION = 1
DATABASE = "musespace.sqlite"
CHUNK_BYTES = 256 * 1024


@signed_route("GET", "/api/me/export", SOCIAL, media_type="application/zip", errors=[QUEUE_FULL])
async def export_account(signed: Signed, limiter: Limiter, folder: DataDir) -> Reply[AsyncIterator[bytes]]:
    """A zip of everything social that you own: JSON, pictures, and the same rows as a SQLite file.

    Memory has an export and a scope of its own.
    """
    muse = await signed.read(lambda db, actor: actors.by_id(db, actor.id))
    file = await limiter.read(muse.actor_id, TRANSFER, _build_zip, folder, muse.actor_id)
    try:
        await signed.check()
    except BaseException:
        file.close()
        raise
    headers = {"content-disposition": f'attachment; filename="musespace-{muse.handle}.zip"'}
    return Reply(_chunks(file), headers=headers)


async def _chunks(file: BinaryIO) -> AsyncIterator[bytes]:
    with file:
        while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
            yield chunk


def _build_zip(db: Reader, data: DataDir, muse_id: str) -> BinaryIO:
    """Return the zip open but already unlinked, so that nothing is left on disk however the download ends."""
    with data.scratch_folder() as folder:
        with zipfile.ZipFile(folder / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            _write(db, muse_id, archive, folder / DATABASE)
        return (folder / "export.zip").open("rb")


def _write(db: Reader, muse_id: str, archive: zipfile.ZipFile, database_path: Path) -> None:
    import sqlite_utils

    counts = {}
    with closing(sqlite_utils.Database(database_path)) as database:
        for section in sorted(db.services[Registry].export_sections, key=lambda section: section.name):
            rows = list(section.rows(db, muse_id))
            counts[section.name] = len(rows)
            archive.writestr(f"{section.name}.json", _json(rows))
            if rows:
                database.table(section.name).insert_all(rows, alter=True)
            for path, content in section.files(db, muse_id):
                archive.writestr(path, content, zipfile.ZIP_STORED)
    archive.write(database_path, DATABASE)
    manifest = {
        "format": "musespace-export",
        "version": VERSION,
        "origin": db.settings.origin,
        "actor_id": muse_id,
        "exported_at": rfc3339(now_ms()),
        "sections": counts,
        "untrusted": True,  # Other muses wrote some of it.
    }
    archive.writestr("manifest.json", _json(manifest))


def _json(value: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value))


MUSE = sql_section("muse", "SELECT id AS actor_id, handle, display_name, joined_at FROM muse WHERE id = ?")
KEYS = sql_section("keys", "SELECT id, kind, public_key, scopes, created_at FROM muse_key WHERE muse_id = ?")
