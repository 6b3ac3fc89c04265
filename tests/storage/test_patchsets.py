import random

import apsw
import pytest

from appliance.storage import patchsets

SCHEMA = """
    CREATE TABLE keyed (number INTEGER PRIMARY KEY AUTOINCREMENT, place INTEGER UNIQUE, text TEXT NOT NULL) STRICT;
    CREATE TABLE unkeyed (place INTEGER UNIQUE, text TEXT NOT NULL) STRICT;
    INSERT INTO keyed (place, text) VALUES (1, 'a'), (2, 'b'), (3, 'c');
    INSERT INTO unkeyed VALUES (1, 'a'), (2, 'b'), (3, 'c');
"""


def database():
    connection = apsw.Connection(":memory:")
    connection.execute(SCHEMA)
    return connection


def recorded(connection, sql):
    session = apsw.Session(connection, "main")
    session.config(apsw.SQLITE_SESSION_OBJCONFIG_ROWID, 1)
    session.attach()
    connection.execute(sql)
    return session.patchset()


def rows(connection):
    return [connection.execute(f"SELECT rowid, * FROM {table}").fetchall() for table in ("keyed", "unkeyed")]


def shuffle(connection, chance):
    """SQL that deletes, adds and renumbers rows, so that rowids are used again and unique values change hands."""
    table = chance.choice(["keyed", "unkeyed"])
    count = connection.execute(f"SELECT count(*) FROM {table}").get
    sql = f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} LIMIT 9 OFFSET {chance.randint(1, count)});"
    sql += f"INSERT INTO {table} (text) VALUES ('{chance.random()}');" * chance.randint(0, 3)
    sql += f"UPDATE {table} SET place = NULL;"
    for offset, place in enumerate(chance.sample(range(1, 7), 6)):
        sql += f"UPDATE {table} SET place = {place} WHERE rowid = (SELECT rowid FROM {table} LIMIT 1 OFFSET {offset});"
    return sql


def test_rows_that_exchange_unique_values_arrive_as_they_were():
    for seed in range(300):
        chance, original, copy = random.Random(seed), database(), database()
        patchsets.apply(copy, [recorded(original, shuffle(original, chance)) for _ in range(chance.randint(1, 4))])
        assert rows(copy) == rows(original), seed


@pytest.mark.parametrize(
    ("drift", "complaint"),
    [
        ("DELETE FROM keyed WHERE number = 2", "the table keyed"),
        ("INSERT INTO keyed VALUES (4, 8, 'x')", "the table keyed"),
        ("INSERT INTO keyed VALUES (5, 9, 'x')", "UNIQUE"),
    ],
)
def test_a_patchset_that_does_not_fit_changes_nothing(drift, complaint):
    change = "UPDATE unkeyed SET text = 'z'; UPDATE keyed SET text = 'z'; INSERT INTO keyed VALUES (4, 9, 'd')"
    copy = database()
    copy.execute(drift)
    before = rows(copy)
    with pytest.raises(patchsets.Misfit, match=complaint):
        patchsets.apply(copy, [recorded(database(), change)])
    assert rows(copy) == before
