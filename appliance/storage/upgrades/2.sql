-- From schema version 1 to 2. schema.sql explains each table and column.

CREATE TABLE change_log (
    one        INTEGER PRIMARY KEY CHECK (one = 1),
    branch     TEXT,
    recording  INTEGER NOT NULL DEFAULT 0,
    shipped    INTEGER NOT NULL DEFAULT 0,
    digest     BLOB NOT NULL DEFAULT x'',
    place      TEXT,
    unsaved_ms INTEGER,
    error      TEXT
) STRICT;

INSERT INTO change_log (one) VALUES (1);

CREATE TABLE change_outbox (
    position INTEGER PRIMARY KEY,
    at_ms    INTEGER NOT NULL,
    total    INTEGER NOT NULL,
    patchset BLOB NOT NULL
) STRICT;

CREATE TABLE settings_copy (
    one  INTEGER PRIMARY KEY CHECK (one = 1),
    toml BLOB NOT NULL
) STRICT;

ALTER TABLE memory_space ADD COLUMN quarantined_since TEXT;
