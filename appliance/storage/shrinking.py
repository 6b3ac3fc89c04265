"""Giving the space of deleted rows back to the file system, with SQLite's incremental vacuum.

It moves pages and changes no row, so the change log sees nothing. An archive is a VACUUM INTO, which keeps the mode.
"""

import logging
import shutil
from contextlib import closing

import apsw

from appliance.config.datadir import DataDir
from appliance.storage.sql import Transaction, connect

log = logging.getLogger(__name__)

INCREMENTAL = 2  # PRAGMA auto_vacuum
KEPT_FREE_PAGES = 64  # The change log's queue frees and reuses pages all the time.
SLICE_PAGES = 256


def return_free_pages(tx: Transaction) -> bool:
    """Shorten the database by a slice, and say whether more can go. The file follows at the next checkpoint."""
    excess = tx.value("PRAGMA freelist_count") - KEPT_FREE_PAGES
    if excess <= 0 or tx.value("PRAGMA auto_vacuum") != INCREMENTAL:
        return False
    tx.rows(f"PRAGMA incremental_vacuum({min(excess, SLICE_PAGES)})")
    return bool(excess > SLICE_PAGES)


def make_shrinkable(data: DataDir) -> None:
    """Rewrite a database that 0.1.0 made, once. Without the room for that it stays as it is, until the next start."""
    with closing(connect(data.database)) as connection:
        if connection.pragma("auto_vacuum") == INCREMENTAL:
            return
        used_pages = connection.pragma("page_count") - connection.pragma("freelist_count")
        needed = 2 * used_pages * connection.pragma("page_size")  # A copy, and the write-ahead log.
        if shutil.disk_usage(data.path).free < needed:
            log.warning("The database cannot shrink until a start finds %.0f MB free to rewrite it.", needed / 1e6)
            return
        log.info("Rewriting the database once, so that it can shrink.")
        with data.scratch_folder() as folder:
            try:
                # A VACUUM may renumber rows that the change log names by rowid, so the log must open a new branch.
                connection.execute("UPDATE change_log SET branch = NULL, recording = 0")
                connection.pragma("temp_store", "file")  # The copy may be larger than memory.
                connection.pragma("temp_store_directory", str(folder))
                connection.pragma("auto_vacuum", INCREMENTAL)
                connection.execute("VACUUM")
            except apsw.Error as error:
                log.warning("The database could not be rewritten (%s). The next start tries again.", error)
            finally:
                connection.pragma("temp_store_directory", "")  # It applies to the whole process.
