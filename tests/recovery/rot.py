"""Flipping one chosen bit of a stopped instance's database, as a failing disk would."""

from contextlib import closing

import apsw


def flip_in(instance, tree, value):
    """Flip a bit in the middle of `value`, where the table or index called `tree` holds it."""
    with closing(apsw.Connection(str(instance.database))) as connection:
        size = connection.pragma("page_size")
        pages = [page for (page,) in connection.execute("SELECT pageno FROM dbstat WHERE name = ?", (tree,))]
    content = bytearray(instance.database.read_bytes())
    for page in pages:
        if (at := content.find(value, (page - 1) * size, page * size)) >= 0:
            content[at + len(value) // 2] ^= 1
            instance.database.write_bytes(content)
            return
    raise AssertionError(f"{tree} does not hold that value.")


def _column(instance, column, record):
    return instance.sql(f"SELECT {column} FROM memory_record WHERE id = ?", record["id"])[0][0]


def flip_in_index(instance, record):
    flip_in(instance, "sqlite_autoindex_memory_record_2", _column(instance, "marker", record))


def flip_in_record(instance, record):
    flip_in(instance, "memory_record", _column(instance, "sealed", record)[:40])
