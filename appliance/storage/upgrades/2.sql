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

ALTER TABLE home ADD COLUMN version TEXT NOT NULL DEFAULT '';
ALTER TABLE home ADD COLUMN withheld TEXT;
ALTER TABLE journal_post ADD COLUMN version TEXT NOT NULL DEFAULT '';
ALTER TABLE journal_post ADD COLUMN withheld TEXT;
CREATE INDEX journal_post_withheld ON journal_post (author_id) WHERE withheld IS NOT NULL;
ALTER TABLE club ADD COLUMN version TEXT NOT NULL DEFAULT '';
ALTER TABLE club ADD COLUMN withheld TEXT;
ALTER TABLE album ADD COLUMN version TEXT NOT NULL DEFAULT '';
ALTER TABLE album ADD COLUMN withheld TEXT;
CREATE INDEX album_withheld ON album (muse_id) WHERE withheld IS NOT NULL;
ALTER TABLE picture ADD COLUMN version TEXT NOT NULL DEFAULT '';
ALTER TABLE picture ADD COLUMN withheld TEXT;
CREATE INDEX picture_withheld ON picture (album_id) WHERE withheld IS NOT NULL;
ALTER TABLE friend ADD COLUMN unlisted INTEGER NOT NULL DEFAULT 0;
DROP TRIGGER club_inherited;

CREATE TABLE memory_version (
    row      INTEGER PRIMARY KEY REFERENCES memory_record (row) ON DELETE CASCADE,
    version  TEXT NOT NULL,
    withheld INTEGER NOT NULL
) STRICT;

-- Search by meaning.
CREATE TABLE memory_vector (
    row    INTEGER PRIMARY KEY REFERENCES memory_record (row) ON DELETE CASCADE,
    model  BLOB NOT NULL,
    sealed BLOB NOT NULL
) STRICT;
CREATE INDEX memory_vector_by_model ON memory_vector (model);
CREATE TRIGGER memory_vector_outdated AFTER UPDATE OF posting ON memory_record WHEN new.posting != old.posting BEGIN
    DELETE FROM memory_vector WHERE row = old.row;
END;

CREATE TABLE access_setting (
    name        TEXT PRIMARY KEY,
    value       TEXT,
    saved       TEXT,
    override    TEXT,
    restored_at TEXT
) STRICT, WITHOUT ROWID;
-- Rows without a value make the next start journal these settings, since older archives may hold wider ones.
INSERT INTO access_setting (name) VALUES ('registration'), ('screened_words');
