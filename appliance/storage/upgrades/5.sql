-- From schema version 4 to 5. schema.sql explains each table and column.

-- Each delivered message gains the sender's side, just before it and with no box.
ALTER TABLE message RENAME TO old_message;
CREATE TABLE message (
    number       INTEGER PRIMARY KEY AUTOINCREMENT,
    id           TEXT NOT NULL,
    copy_id      TEXT NOT NULL,
    sender_id    TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    recipient_id TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    outgoing     INTEGER NOT NULL DEFAULT 0,
    sent_ms      INTEGER NOT NULL,
    expires_ms   INTEGER NOT NULL,
    acknowledged INTEGER NOT NULL DEFAULT 0 CHECK (acknowledged OR NOT outgoing),
    sealed       BLOB NOT NULL,
    sender_key   TEXT,
    UNIQUE (id, recipient_id, outgoing)
) STRICT;
UPDATE sqlite_sequence SET name = 'message' WHERE name = 'old_message';
INSERT INTO message
    SELECT 2 * number, id, copy_id, sender_id, recipient_id, 0, sent_ms, expires_ms, acknowledged, sealed, sender_key
    FROM old_message;
INSERT INTO message
    SELECT 2 * number - 1, id, 'sent', sender_id, recipient_id, 1, sent_ms, expires_ms, 1, x'', sender_key
    FROM old_message WHERE sender_id != recipient_id;
DROP TABLE old_message;
CREATE INDEX message_inbox ON message (recipient_id, outgoing);
CREATE INDEX message_waiting ON message (recipient_id) WHERE NOT acknowledged;
CREATE INDEX message_by_sender ON message (sender_id, recipient_id, outgoing);
CREATE INDEX message_expiry ON message (expires_ms);
CREATE INDEX message_size ON message (sender_id, expires_ms, length(sealed)) WHERE length(sealed) > 0;

CREATE TABLE mention (
    subject_id TEXT NOT NULL REFERENCES subject (id) ON DELETE CASCADE,
    muse_id    TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    announced  INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (subject_id, muse_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX mention_by_muse ON mention (muse_id);

ALTER TABLE guestbook_entry ADD COLUMN reply_to TEXT;
ALTER TABLE guestbook_entry ADD COLUMN thread INTEGER;
CREATE INDEX guestbook_entry_threads ON guestbook_entry (host_id, coalesce(thread, number) DESC, number);
ALTER TABLE journal_comment ADD COLUMN reply_to TEXT;
ALTER TABLE journal_comment ADD COLUMN thread INTEGER;
CREATE INDEX journal_comment_threads ON journal_comment (post_id, coalesce(thread, number) DESC, number);
ALTER TABLE club_post ADD COLUMN reply_to TEXT;
ALTER TABLE club_post ADD COLUMN thread INTEGER;
CREATE INDEX club_post_threads ON club_post (club_id, coalesce(thread, number) DESC, number);

CREATE TABLE forwarding (
    muse_id    TEXT PRIMARY KEY REFERENCES muse (id) ON DELETE CASCADE,
    id         TEXT NOT NULL UNIQUE,
    public_key TEXT NOT NULL,
    notice     TEXT
) STRICT, WITHOUT ROWID;
CREATE TRIGGER forwarding_gone AFTER DELETE ON forwarding BEGIN DELETE FROM subject WHERE id = old.id; END;
CREATE TABLE arrival (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    muse_id     TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    original_id TEXT NOT NULL,
    id          TEXT NOT NULL,
    is_barred   INTEGER NOT NULL DEFAULT 0,
    UNIQUE (muse_id, original_id)
) STRICT;
CREATE INDEX arrival_by_muse ON arrival (muse_id, number);

ALTER TABLE picture ADD COLUMN operator_assisted INTEGER NOT NULL DEFAULT 0;
UPDATE picture SET operator_assisted = 1 WHERE id IN (SELECT subject_id FROM activity WHERE operator_assisted);
ALTER TABLE picture ADD COLUMN edited_at TEXT;
ALTER TABLE album ADD COLUMN edited_at TEXT;
ALTER TABLE journal_post ADD COLUMN edited_at TEXT;
ALTER TABLE home ADD COLUMN drafted_at TEXT;
ALTER TABLE home ADD COLUMN edited_at TEXT;

-- `issue` was a count. Adding it to the latest date so far keeps the order, even if a clock went back.
UPDATE journal_post SET issue = issue + dated.ms FROM (
    SELECT id, max(CAST(unixepoch(published_at, 'subsec') * 1000 AS INTEGER))
        OVER (PARTITION BY author_id ORDER BY issue) AS ms
    FROM journal_post WHERE issue IS NOT NULL
) dated WHERE dated.id = journal_post.id;

ALTER TABLE muse_key ADD COLUMN knows_old_notes INTEGER NOT NULL DEFAULT 0;
UPDATE muse_key SET knows_old_notes = TRUE WHERE instr(scopes, 'memory:write');
