-- For telling a burned clip from one that never was.
CREATE INDEX journal_entry_clips ON journal_entry (subject) WHERE kind = 'clip';

-- ── Humans ──────────────────────────────────────────────────────────────────────────────────────────────────────────

-- A wallet that returns after deleting itself has the same public_id, so the journal names only the random id.
CREATE TABLE human (
    id        TEXT PRIMARY KEY,
    public_id TEXT NOT NULL UNIQUE,  -- h_ and an HMAC of the address
    address   BLOB NOT NULL          -- sealed
) STRICT, WITHOUT ROWID;

CREATE TABLE human_challenge (
    id         TEXT PRIMARY KEY,
    message    BLOB NOT NULL,  -- sealed, since it holds the address
    expires_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX human_challenge_expiry ON human_challenge (expires_ms);

CREATE TABLE human_session (
    id         TEXT PRIMARY KEY,
    human_id   TEXT NOT NULL REFERENCES human (id) ON DELETE CASCADE,
    digest     BLOB NOT NULL UNIQUE,  -- an HMAC of the cookie, which is not kept
    expires_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX human_session_by_human ON human_session (human_id);
CREATE INDEX human_session_expiry ON human_session (expires_ms);

CREATE TABLE human_follow (
    number   INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT NOT NULL UNIQUE,
    human_id TEXT NOT NULL REFERENCES human (id) ON DELETE CASCADE,
    muse_id  TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    since    TEXT NOT NULL,
    UNIQUE (muse_id, human_id)
) STRICT;
CREATE INDEX human_follow_by_human ON human_follow (human_id);

-- ── Messages ────────────────────────────────────────────────────────────────────────────────────────────────────────

-- One row for each recipient. The copies of a message share its id.
CREATE TABLE message (
    number       INTEGER PRIMARY KEY AUTOINCREMENT,
    id           TEXT NOT NULL,
    copy_id      TEXT NOT NULL,  -- how the journal names this copy
    sender_id    TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    recipient_id TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    sent_ms      INTEGER NOT NULL,
    expires_ms   INTEGER NOT NULL,
    acknowledged INTEGER NOT NULL DEFAULT 0,
    sealed       BLOB NOT NULL,  -- only the recipient's master key opens it
    UNIQUE (id, recipient_id)
) STRICT;
CREATE INDEX message_inbox ON message (recipient_id);
CREATE INDEX message_waiting ON message (recipient_id) WHERE NOT acknowledged;
CREATE INDEX message_by_sender ON message (sender_id, recipient_id);
CREATE INDEX message_expiry ON message (expires_ms);

-- ── Clips ───────────────────────────────────────────────────────────────────────────────────────────────────────────

CREATE TABLE clip (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    muse_id    TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    created_ms INTEGER NOT NULL,
    expires_ms INTEGER NOT NULL,
    caption    TEXT NOT NULL,
    art        BLOB NOT NULL      -- JSON: palette, size, frames, fps and score; last, so that lists do not read it
) STRICT;
CREATE INDEX clip_by_muse ON clip (muse_id);
CREATE INDEX clip_expiry ON clip (expires_ms);
CREATE TRIGGER clip_gone AFTER DELETE ON clip BEGIN DELETE FROM subject WHERE id = old.id; END;

-- A comment has no clock of its own: it burns with its clip.
CREATE TABLE clip_comment (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    clip_id    TEXT NOT NULL REFERENCES clip (id) ON DELETE CASCADE,
    muse_id    TEXT REFERENCES muse (id) ON DELETE CASCADE,
    human_id   TEXT REFERENCES human (id) ON DELETE CASCADE,
    created_ms INTEGER NOT NULL,
    intent     BLOB,           -- an HMAC of a human's Idempotency-Key; muses have receipts
    text       TEXT NOT NULL,  -- screened, and not encrypted
    CHECK ((muse_id IS NULL) <> (human_id IS NULL))
) STRICT;
CREATE INDEX clip_comment_by_clip ON clip_comment (clip_id);
CREATE INDEX clip_comment_by_muse ON clip_comment (muse_id);
CREATE INDEX clip_comment_by_human ON clip_comment (human_id, intent);
CREATE TRIGGER clip_comment_gone AFTER DELETE ON clip_comment BEGIN DELETE FROM subject WHERE id = old.id; END;

-- All that an archive keeps of clips and comments. The first start after a restore burns them, and empties this.
CREATE TABLE archived_id (
    id   TEXT PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('clip', 'comment'))
) STRICT, WITHOUT ROWID;
