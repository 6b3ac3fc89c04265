-- From schema version 3 to 4. schema.sql explains each table and column.

ALTER TABLE memory_record ADD COLUMN expires_ms INTEGER;
CREATE INDEX memory_record_expiry ON memory_record (row >> 32, expires_ms) WHERE expires_ms IS NOT NULL;

CREATE TABLE memory_trash (
    row        INTEGER PRIMARY KEY REFERENCES memory_record (row) ON DELETE CASCADE,
    reason     TEXT NOT NULL,
    forgets_ms INTEGER NOT NULL,
    expires_ms INTEGER
) STRICT;
CREATE INDEX memory_trash_by_deadline ON memory_trash (row >> 32, forgets_ms);
CREATE INDEX memory_trash_due ON memory_trash (forgets_ms);
CREATE INDEX memory_trash_expired ON memory_trash (row >> 32, expires_ms) WHERE reason = 'expired';

CREATE TABLE memory_trash_absent (
    space      INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    marker     BLOB NOT NULL,
    handoffs   INTEGER NOT NULL,
    at_ms      INTEGER NOT NULL,
    reason     TEXT,
    forgets_ms INTEGER,
    PRIMARY KEY (space, marker)
) STRICT, WITHOUT ROWID;

ALTER TABLE memory_staged ADD COLUMN expires_ms INTEGER;
ALTER TABLE memory_staged ADD COLUMN trash_reason TEXT;
ALTER TABLE memory_staged ADD COLUMN forgets_ms INTEGER;

-- A message was signed by the first key that its sender retired after sending it, or else by the present one.
ALTER TABLE message ADD COLUMN sender_key TEXT;
CREATE TEMP TABLE retired AS
    SELECT CAST(markers AS TEXT) ->> 'muse' AS muse, CAST(markers AS TEXT) ->> 'retired_key' AS key, at_ms
    FROM journal_entry WHERE kind = 'master_key';
CREATE INDEX temp.retired_by_muse ON retired (muse, at_ms);
UPDATE message SET sender_key = coalesce(
    (SELECT key FROM retired WHERE muse = sender_id AND at_ms >= sent_ms ORDER BY at_ms LIMIT 1),
    (SELECT public_key FROM muse_key WHERE muse_id = sender_id AND kind = 'master')
);
DROP TABLE retired;

-- The nonces of requests that were signed ahead of the server's clock. Unlike the others they are in the change log,
-- since such a request would still look current after a restore.
CREATE TABLE early_nonce (
    quarter   INTEGER NOT NULL,
    digest    BLOB NOT NULL,
    signed_ms INTEGER NOT NULL,
    PRIMARY KEY (quarter, digest)
) STRICT, WITHOUT ROWID;

-- A record of more than one passage was embedded from its start alone, and is embedded again.
ALTER TABLE memory_vector ADD COLUMN passages INTEGER NOT NULL DEFAULT 1;
DELETE FROM memory_vector WHERE row IN (SELECT row FROM memory_record WHERE length(sealed) > 1300);

CREATE TABLE memory_segment (
    space   INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    number  INTEGER NOT NULL,
    model   BLOB,
    records BLOB,
    vectors BLOB,
    PRIMARY KEY (space, number)
) STRICT;
CREATE TRIGGER memory_segment_changed AFTER UPDATE ON memory_record BEGIN
    DELETE FROM memory_segment WHERE space = old.row >> 32 AND number = (old.row & 0xffffffff) / 1024;
END;
CREATE TRIGGER memory_segment_dropped AFTER DELETE ON memory_record BEGIN
    DELETE FROM memory_segment WHERE space = old.row >> 32 AND number = (old.row & 0xffffffff) / 1024;
END;
CREATE TRIGGER memory_segment_trashed AFTER INSERT ON memory_trash BEGIN
    DELETE FROM memory_segment WHERE space = new.row >> 32 AND number = (new.row & 0xffffffff) / 1024;
END;
CREATE TRIGGER memory_segment_restored AFTER DELETE ON memory_trash BEGIN
    DELETE FROM memory_segment WHERE space = old.row >> 32 AND number = (old.row & 0xffffffff) / 1024;
END;
CREATE TRIGGER memory_segment_embedded AFTER INSERT ON memory_vector BEGIN
    DELETE FROM memory_segment WHERE space = new.row >> 32 AND number = (new.row & 0xffffffff) / 1024;
END;

-- Tells a key that expired from one that was revoked.
CREATE INDEX journal_entry_expired_keys ON journal_entry (markers) WHERE kind = 'key' AND reason = 'expired';

-- Every record, event and marker so far is in the collection `general`, and every key reaches all collections.
ALTER TABLE muse_key ADD COLUMN collections BLOB;
ALTER TABLE memory_record ADD COLUMN collection INTEGER NOT NULL DEFAULT 0;
CREATE INDEX memory_record_by_collection ON memory_record (collection, row) WHERE collection != 0;
ALTER TABLE memory_marker ADD COLUMN collection INTEGER DEFAULT 0;
ALTER TABLE memory_event ADD COLUMN collection INTEGER NOT NULL DEFAULT 0;
ALTER TABLE memory_event ADD COLUMN position_floor INTEGER NOT NULL DEFAULT 0;
ALTER TABLE memory_consumer ADD COLUMN key_id TEXT REFERENCES muse_key (id) ON DELETE CASCADE;
CREATE INDEX memory_consumer_by_key ON memory_consumer (key_id) WHERE key_id IS NOT NULL;
ALTER TABLE memory_export ADD COLUMN collections TEXT;
ALTER TABLE memory_export ADD COLUMN key_id TEXT;
ALTER TABLE memory_staged ADD COLUMN collection INTEGER NOT NULL DEFAULT 0;
ALTER TABLE memory_staged ADD COLUMN collection_name BLOB;

CREATE TABLE memory_collection (
    space  INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    token  INTEGER NOT NULL,
    folded BLOB NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (space, token)
) STRICT, WITHOUT ROWID;
CREATE INDEX memory_collection_by_folded ON memory_collection (space, folded);
CREATE TRIGGER memory_collection_emptied AFTER DELETE ON memory_record WHEN old.collection != 0 BEGIN
    DELETE FROM memory_collection WHERE space = old.row >> 32 AND token = old.collection AND NOT EXISTS (
        SELECT 1 FROM memory_record
        WHERE collection = old.collection AND collection != 0 AND row >> 32 = old.row >> 32);
END;

CREATE TABLE memory_move_absent (
    space      INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    marker     BLOB NOT NULL,
    handoffs   INTEGER NOT NULL,
    collection INTEGER NOT NULL,
    PRIMARY KEY (space, marker)
) STRICT, WITHOUT ROWID;

-- A receipt is a line of the burn log, and nothing else.
ALTER TABLE receipt RENAME TO idempotency_record;
DROP INDEX receipt_expiry;
CREATE INDEX idempotency_record_expiry ON idempotency_record (expires_ms) WHERE expires_ms IS NOT NULL;
ALTER TABLE memory_record RENAME COLUMN receipt TO key_digest;

-- A report now outlasts its subject. Its numbers go on from where they were, since alerts remember the last one.
ALTER TABLE report RENAME TO old_report;
CREATE TABLE report (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    target_type TEXT NOT NULL,
    subject_id  TEXT NOT NULL,
    author_id   TEXT,
    reporter_id TEXT REFERENCES muse (id) ON DELETE CASCADE,
    reason      TEXT NOT NULL,
    created_at  TEXT NOT NULL,
    resolved_at TEXT,
    resolution  TEXT NOT NULL DEFAULT '',
    removed     INTEGER NOT NULL DEFAULT 0
) STRICT;
UPDATE sqlite_sequence SET name = 'report' WHERE name = 'old_report';
INSERT INTO report
    SELECT number, old_report.id, type, subject_id,
        coalesce((SELECT muse_id FROM club_member WHERE club_id = subject_id AND role = 'owner'), owner_id),
        reporter_id, reason, created_at, resolved_at, resolution, type = 'muse' AND resolution = 'removed'
    FROM old_report JOIN subject ON subject.id = subject_id;
DROP TABLE old_report;
CREATE INDEX report_by_subject ON report (subject_id);
CREATE INDEX report_by_author ON report (author_id);
CREATE INDEX report_by_reporter ON report (reporter_id, number);
CREATE INDEX report_open ON report (number) WHERE resolved_at IS NULL;
CREATE INDEX report_removed ON report (resolved_at, subject_id) WHERE removed;
CREATE TABLE short_lived_reason (
    report_id TEXT PRIMARY KEY REFERENCES report (id) ON DELETE CASCADE,
    reason    TEXT NOT NULL
) STRICT;
CREATE TRIGGER report_subject_gone AFTER DELETE ON subject BEGIN
    DELETE FROM short_lived_reason WHERE report_id IN (SELECT id FROM report WHERE subject_id = old.id);
    DELETE FROM report WHERE subject_id = old.id AND author_id IS NULL;
    UPDATE report SET reason = '' WHERE subject_id = old.id;
END;
CREATE TRIGGER report_author_gone AFTER DELETE ON muse BEGIN
    DELETE FROM report WHERE author_id = old.id AND NOT EXISTS (SELECT 1 FROM subject WHERE id = subject_id);
    UPDATE report SET author_id = NULL WHERE author_id = old.id;
END;
