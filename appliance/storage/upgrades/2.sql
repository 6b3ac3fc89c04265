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

-- What counts against social_quota_mb.
CREATE INDEX journal_post_size ON journal_post (author_id, length(CAST(title || body || html AS BLOB)));
CREATE INDEX guestbook_entry_size ON guestbook_entry (author_id, length(CAST(text AS BLOB)));
CREATE INDEX club_post_size ON club_post (author_id, length(CAST(text AS BLOB)));
CREATE INDEX message_size ON message (sender_id, expires_ms, length(sealed));

CREATE TABLE memory_version (
    row      INTEGER PRIMARY KEY REFERENCES memory_record (row) ON DELETE CASCADE,
    version  TEXT NOT NULL,
    withheld INTEGER NOT NULL
) STRICT;

-- Pins and superseding.
ALTER TABLE memory_record ADD COLUMN pinned INTEGER NOT NULL DEFAULT 0;
ALTER TABLE memory_record ADD COLUMN superseded_ms INTEGER;
ALTER TABLE memory_record ADD COLUMN content_revision INTEGER;
ALTER TABLE memory_staged ADD COLUMN pinned INTEGER NOT NULL DEFAULT 0;
ALTER TABLE memory_staged ADD COLUMN superseded_ms INTEGER;
ALTER TABLE memory_staged ADD COLUMN content_revision INTEGER;
ALTER TABLE memory_staged ADD COLUMN supersedes TEXT NOT NULL DEFAULT '[]';
CREATE INDEX memory_record_pinned ON memory_record (row) WHERE pinned;
CREATE TABLE memory_supersession (
    older INTEGER NOT NULL REFERENCES memory_record (row) ON DELETE CASCADE,
    newer INTEGER NOT NULL REFERENCES memory_record (row) ON DELETE CASCADE,
    PRIMARY KEY (older, newer)
) STRICT, WITHOUT ROWID;
CREATE INDEX memory_supersession_by_newer ON memory_supersession (newer);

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

-- Large changes in slices, and a memory's history in its quota.
ALTER TABLE muse ADD COLUMN deleted INTEGER NOT NULL DEFAULT 0;
CREATE INDEX muse_deleted ON muse (id) WHERE deleted;
CREATE TABLE pending_slice (
    number  INTEGER PRIMARY KEY AUTOINCREMENT,
    muse_id TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    change  TEXT NOT NULL,
    work    BLOB NOT NULL
) STRICT;
CREATE INDEX pending_slice_by_muse ON pending_slice (muse_id, number);
CREATE INDEX memory_staged_by_marker ON memory_staged (import, marker);
ALTER TABLE memory_space ADD COLUMN history INTEGER NOT NULL DEFAULT 0;
UPDATE memory_space SET history = 64 * (SELECT count(*) FROM memory_event WHERE space = number)
    + 64 * (SELECT count(*) FROM memory_marker WHERE space = number);
