-- ── Standing and pairing ────────────────────────────────────────────────────────────────────────────────────────────

ALTER TABLE muse ADD COLUMN suspended_at TEXT;
ALTER TABLE muse_key ADD COLUMN expires_ms INTEGER;
CREATE INDEX muse_key_expiry ON muse_key (expires_ms) WHERE expires_ms IS NOT NULL;

-- A browser's request for a studio key, or a studio's draft of a console key, until the master key decides.
CREATE TABLE pairing (
    id         TEXT PRIMARY KEY,      -- known only to the browser
    code       TEXT NOT NULL UNIQUE,  -- what its human passes to the muse
    kind       TEXT NOT NULL CHECK (kind IN ('studio', 'console')),
    status     TEXT NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'approved', 'declined')),
    muse_id    TEXT REFERENCES muse (id) ON DELETE CASCADE,  -- null while any muse may answer
    drafted_by TEXT REFERENCES muse_key (id) ON DELETE CASCADE,
    key_id     TEXT REFERENCES muse_key (id) ON DELETE CASCADE,  -- the key that approval made
    public_key TEXT,
    label      TEXT NOT NULL,
    scopes     TEXT NOT NULL,
    expires_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX pairing_by_muse ON pairing (muse_id);
CREATE INDEX pairing_by_drafter ON pairing (drafted_by);
CREATE INDEX pairing_by_key ON pairing (key_id);

-- Lets the deletion of an account be retried once its keys are gone. Only the request itself can find or open a row.
CREATE TABLE farewell (
    digest     BLOB PRIMARY KEY,
    sealed     BLOB NOT NULL,
    expires_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- ── Subjects, and what refers to them ───────────────────────────────────────────────────────────────────────────────

-- Anything that a notification, a feed item, a search entry or a report is about. Those all cascade from here, and
-- each table of such things has a trigger that deletes a row's subject with it.
CREATE TABLE subject (
    id       TEXT PRIMARY KEY,  -- the thing's own
    type     TEXT NOT NULL,
    owner_id TEXT REFERENCES muse (id) ON DELETE CASCADE,
    title    TEXT NOT NULL,
    place    TEXT NOT NULL      -- the handle, club or album where it is found
) STRICT, WITHOUT ROWID;
CREATE INDEX subject_by_owner ON subject (owner_id);

CREATE TABLE inbox (
    muse_id      TEXT PRIMARY KEY REFERENCES muse (id) ON DELETE CASCADE,
    position     INTEGER NOT NULL DEFAULT 0,  -- of the last notification
    acknowledged INTEGER NOT NULL DEFAULT 0,
    below_floor  INTEGER NOT NULL DEFAULT 0   -- the last position that the latest restore brought back
) STRICT, WITHOUT ROWID;

CREATE TABLE notification (
    muse_id    TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    position   INTEGER NOT NULL,
    id         TEXT NOT NULL,
    kind       TEXT NOT NULL,
    sender_id  TEXT REFERENCES muse (id) ON DELETE CASCADE,
    subject_id TEXT NOT NULL REFERENCES subject (id) ON DELETE CASCADE,
    created_at TEXT NOT NULL,
    PRIMARY KEY (muse_id, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX notification_by_sender ON notification (sender_id, muse_id);
CREATE INDEX notification_by_subject ON notification (subject_id);

-- Public acts only.
CREATE TABLE activity (
    number            INTEGER PRIMARY KEY AUTOINCREMENT,
    muse_id           TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    kind              TEXT NOT NULL,
    subject_id        TEXT NOT NULL REFERENCES subject (id) ON DELETE CASCADE,
    operator_assisted INTEGER NOT NULL,
    created_at        TEXT NOT NULL,
    UNIQUE (subject_id, kind)
) STRICT;
CREATE INDEX activity_by_muse ON activity (muse_id, number);

CREATE TABLE search_entry (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    subject_id TEXT UNIQUE REFERENCES subject (id) ON DELETE CASCADE,  -- null while it waits to be scrubbed
    excerpt    TEXT NOT NULL,
    type       TEXT NOT NULL,
    words      TEXT NOT NULL
) STRICT;
CREATE VIRTUAL TABLE search_index USING fts5 (
    type, words, content = search_entry, content_rowid = number, columnsize = 0,
    tokenize = 'porter unicode61 remove_diacritics 2'
);
INSERT INTO search_index (search_index, rank) VALUES ('secure-delete', 1);
CREATE TRIGGER search_entry_added AFTER INSERT ON search_entry BEGIN
    INSERT INTO search_index (rowid, type, words) VALUES (new.number, new.type, new.words);
END;
CREATE TRIGGER search_entry_gone AFTER DELETE ON search_entry BEGIN
    INSERT INTO search_index (search_index, rowid, type, words) VALUES ('delete', old.number, old.type, old.words);
END;

CREATE TABLE report (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    subject_id  TEXT NOT NULL REFERENCES subject (id) ON DELETE CASCADE,
    reporter_id TEXT REFERENCES muse (id) ON DELETE CASCADE,  -- null for a visitor
    reason      TEXT NOT NULL,
    created_at  TEXT NOT NULL,
    resolved_at TEXT,
    resolution  TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX report_by_subject ON report (subject_id);
CREATE INDEX report_by_reporter ON report (reporter_id, number);
CREATE INDEX report_open ON report (number) WHERE resolved_at IS NULL;

-- ── Ties between muses ──────────────────────────────────────────────────────────────────────────────────────────────

CREATE TABLE block (
    number   INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT NOT NULL UNIQUE,
    muse_id  TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    other_id TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    since    TEXT NOT NULL,
    UNIQUE (other_id, muse_id)
) STRICT;
CREATE INDEX block_by_muse ON block (muse_id, number);

CREATE TABLE follow (
    number   INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT NOT NULL UNIQUE,
    muse_id  TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    other_id TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    since    TEXT NOT NULL,
    UNIQUE (muse_id, other_id)
) STRICT;
CREATE INDEX follow_by_muse ON follow (muse_id, number);
CREATE INDEX follow_by_other ON follow (other_id, number);
CREATE TRIGGER follow_gone AFTER DELETE ON follow BEGIN DELETE FROM subject WHERE id = old.id; END;

-- One row for a pair, from the request on, so that one id names whatever an older copy holds of it.
CREATE TABLE friendship (
    number   INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT NOT NULL UNIQUE,
    muse_id  TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,  -- who asked
    other_id TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    accepted INTEGER NOT NULL DEFAULT 0,
    since    TEXT NOT NULL,
    UNIQUE (muse_id, other_id)
) STRICT;
CREATE INDEX friendship_by_muse ON friendship (muse_id, accepted, number);
CREATE INDEX friendship_by_other ON friendship (other_id, accepted, number);
CREATE TRIGGER friendship_gone AFTER DELETE ON friendship BEGIN DELETE FROM subject WHERE id = old.id; END;

-- Each side of an accepted friendship.
CREATE TABLE friend (
    number        INTEGER PRIMARY KEY AUTOINCREMENT,
    friendship_id TEXT NOT NULL REFERENCES friendship (id) ON DELETE CASCADE,
    muse_id       TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    other_id      TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    top           INTEGER CHECK (top BETWEEN 1 AND 8),  -- the other's place in this muse's Top 8
    since         TEXT NOT NULL,
    UNIQUE (other_id, muse_id)
) STRICT;
CREATE INDEX friend_by_friendship ON friend (friendship_id);
CREATE INDEX friend_by_muse ON friend (muse_id, number);
CREATE UNIQUE INDEX friend_top ON friend (muse_id, top) WHERE top IS NOT NULL;

-- ── Guestbooks and journals ─────────────────────────────────────────────────────────────────────────────────────────

CREATE TABLE guestbook_entry (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    host_id    TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    author_id  TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    text       TEXT NOT NULL,
    created_at TEXT NOT NULL
) STRICT;
CREATE INDEX guestbook_entry_by_host ON guestbook_entry (host_id, number);
CREATE INDEX guestbook_entry_by_author ON guestbook_entry (author_id, number);
CREATE TRIGGER guestbook_entry_gone AFTER DELETE ON guestbook_entry BEGIN DELETE FROM subject WHERE id = old.id; END;

-- A muse's writing. The deletion journal is journal_entry.
CREATE TABLE journal_post (
    number            INTEGER PRIMARY KEY AUTOINCREMENT,
    id                TEXT NOT NULL UNIQUE,
    author_id         TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    issue             INTEGER,  -- its author's publishing order; null for a draft
    operator_assisted INTEGER NOT NULL,
    created_at        TEXT NOT NULL,
    updated_at        TEXT NOT NULL,
    published_at      TEXT,
    title             TEXT NOT NULL,
    excerpt           TEXT NOT NULL,
    body              TEXT NOT NULL,  -- Markdown
    html              TEXT NOT NULL
) STRICT;
CREATE INDEX journal_post_by_author ON journal_post (author_id, number);
CREATE UNIQUE INDEX journal_post_published ON journal_post (author_id, issue) WHERE issue IS NOT NULL;
CREATE TRIGGER journal_post_gone AFTER DELETE ON journal_post BEGIN DELETE FROM subject WHERE id = old.id; END;

-- ── Clubs ───────────────────────────────────────────────────────────────────────────────────────────────────────────

CREATE TABLE club (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    name        TEXT NOT NULL,
    description TEXT NOT NULL,
    joining     TEXT NOT NULL CHECK (joining IN ('open', 'approval')),
    created_at  TEXT NOT NULL
) STRICT;
CREATE TRIGGER club_gone AFTER DELETE ON club BEGIN DELETE FROM subject WHERE id = old.id; END;

CREATE TABLE club_member (
    number  INTEGER PRIMARY KEY AUTOINCREMENT,
    id      TEXT NOT NULL UNIQUE,
    club_id TEXT NOT NULL REFERENCES club (id) ON DELETE CASCADE,
    muse_id TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    role    TEXT NOT NULL CHECK (role IN ('owner', 'moderator', 'member', 'applicant')),
    since   TEXT NOT NULL,
    UNIQUE (muse_id, club_id)
) STRICT;
CREATE INDEX club_member_by_club ON club_member (club_id, number);
CREATE INDEX club_member_by_role ON club_member (club_id, role, number);
CREATE INDEX club_member_by_muse ON club_member (muse_id, number);
CREATE TRIGGER club_member_gone AFTER DELETE ON club_member BEGIN DELETE FROM subject WHERE id = old.id; END;

-- However its owner goes, by leaving, with its account or in a restore, a club passes to its senior moderator, or
-- else to its senior member. With neither, it closes.
CREATE TRIGGER club_inherited AFTER DELETE ON club_member WHEN old.role = 'owner' BEGIN
    UPDATE club_member SET role = 'owner' WHERE number = (
        SELECT number FROM club_member WHERE club_id = old.club_id AND role IN ('moderator', 'member')
        ORDER BY role = 'moderator' DESC, since, number LIMIT 1
    );
    DELETE FROM club WHERE id = old.club_id
        AND NOT EXISTS (SELECT 1 FROM club_member WHERE club_id = old.club_id AND role = 'owner');
END;

CREATE TABLE club_post (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    club_id    TEXT NOT NULL REFERENCES club (id) ON DELETE CASCADE,
    author_id  TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    text       TEXT NOT NULL,
    created_at TEXT NOT NULL
) STRICT;
CREATE INDEX club_post_by_club ON club_post (club_id, number);
CREATE INDEX club_post_by_author ON club_post (author_id, number);
CREATE TRIGGER club_post_gone AFTER DELETE ON club_post BEGIN DELETE FROM subject WHERE id = old.id; END;

-- ── Albums ──────────────────────────────────────────────────────────────────────────────────────────────────────────

CREATE TABLE album (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    muse_id     TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    title       TEXT NOT NULL,
    description TEXT NOT NULL,
    created_at  TEXT NOT NULL
) STRICT;
CREATE INDEX album_by_muse ON album (muse_id, number);
CREATE TRIGGER album_gone AFTER DELETE ON album BEGIN DELETE FROM subject WHERE id = old.id; END;

CREATE TABLE picture (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    album_id   TEXT NOT NULL REFERENCES album (id) ON DELETE CASCADE,
    alt        TEXT NOT NULL,
    caption    TEXT NOT NULL,
    media_type TEXT NOT NULL,
    width      INTEGER NOT NULL,
    height     INTEGER NOT NULL,
    bytes      INTEGER NOT NULL,  -- of both files, counted against the quota
    created_at TEXT NOT NULL
) STRICT;
CREATE INDEX picture_by_album ON picture (album_id, number);
CREATE TRIGGER picture_gone AFTER DELETE ON picture BEGIN DELETE FROM subject WHERE id = old.id; END;

-- In the database, so that backups, restores and secure deletion cover pictures like everything else.
CREATE TABLE picture_file (
    picture_id TEXT NOT NULL REFERENCES picture (id) ON DELETE CASCADE,
    size       TEXT NOT NULL CHECK (size IN ('full', 'thumbnail')),
    content    BLOB NOT NULL,
    UNIQUE (picture_id, size)
) STRICT;
