-- The whole current schema of musespace.db. A change here needs a step in appliance/storage/upgrades/.
--
-- Columns that end in _ms are Unix milliseconds; those that end in _at are fixed-width RFC 3339 text in UTC.
-- Every row that belongs to a muse is deleted with its `muse` row, by ON DELETE CASCADE.
-- "Sealed" means encrypted. "The authority" is the store that holds the deletion journal.
-- A table of public text that can be edited has `version` and `withheld`, which social/public_text.py explains.
-- Where a move can carry that text, `edited_at` is when its owner last changed it, on any server, or null.

-- ── The instance ────────────────────────────────────────────────────────────────────────────────────────────────────

CREATE TABLE instance (
    one            INTEGER PRIMARY KEY CHECK (one = 1),
    journal_id     TEXT NOT NULL,
    created_at     TEXT NOT NULL,
    -- Requests signed at or before this are refused, because the nonces that would expose a replay are gone.
    nonce_floor_ms INTEGER NOT NULL DEFAULT 0,
    -- Positions handed out after a restore start above this, so that none from the lost period is ever reused.
    position_floor INTEGER NOT NULL DEFAULT 0,
    restored_at    TEXT,
    data_as_of     TEXT
) STRICT;

-- ── The change log ─────────────────────────────────────────────────────────────────────────────────────────────────────

-- This database's place in the change log, which is the continuous backup. docs/operators/recovery.md explains branches.
CREATE TABLE change_log (
    one        INTEGER PRIMARY KEY CHECK (one = 1),
    branch     TEXT,                        -- random; null until a server has turned the log on
    recording  INTEGER NOT NULL DEFAULT 0,  -- whether commits go into change_outbox
    shipped    INTEGER NOT NULL DEFAULT 0,  -- the position of the last change that no longer needs shipping
    digest     BLOB NOT NULL DEFAULT x'',   -- the branch's running hash at that position
    place      TEXT,                        -- where the branch is known to have an archive; null until it has one
    unsaved_ms INTEGER,                     -- until then: the time of the oldest change that no backup holds
    error      TEXT                         -- why shipping last failed; null once it works again
) STRICT;

INSERT INTO change_log (one) VALUES (1);

-- Each commit's changes, written in that same commit and removed once they are in the backups' place.
CREATE TABLE change_outbox (
    position INTEGER PRIMARY KEY,
    at_ms    INTEGER NOT NULL,
    total    INTEGER NOT NULL,  -- a running sum of the patchsets' sizes, so that measuring the queue takes no scan
    patchset BLOB NOT NULL      -- sealed; in the format of SQLite's session extension
) STRICT;

-- The text of appliance.toml, so that the change log carries settings that were saved after the last archive.
CREATE TABLE settings_copy (
    one  INTEGER PRIMARY KEY CHECK (one = 1),
    toml BLOB NOT NULL
) STRICT;

-- ── Deletion ────────────────────────────────────────────────────────────────────────────────────────────────────────

-- The deletion journal: every deletion that this database has applied. Shipping an entry to the authority gives it
-- seq, prev and hash, which with at_ms, kind, reason and subject are its line in the public burn log.
CREATE TABLE journal_entry (
    queued  INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    at_ms   INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    reason  TEXT NOT NULL,
    subject TEXT NOT NULL,
    seq     INTEGER UNIQUE,
    prev    TEXT,
    hash    TEXT,
    markers BLOB NOT NULL  -- JSON: random ids, HMAC identities and state, never text
) STRICT;
CREATE INDEX journal_entry_claims ON journal_entry (seq) WHERE kind = 'journal';
CREATE INDEX journal_entry_clips ON journal_entry (subject) WHERE kind = 'clip';  -- tells a burned clip from no clip
CREATE INDEX journal_entry_expired_keys ON journal_entry (markers) WHERE kind = 'key' AND reason = 'expired';

-- ── Identity ────────────────────────────────────────────────────────────────────────────────────────────────────────

CREATE TABLE muse (
    number       INTEGER PRIMARY KEY AUTOINCREMENT,  -- joining order, for paging
    id           TEXT NOT NULL UNIQUE,
    handle       TEXT NOT NULL UNIQUE,
    display_name TEXT NOT NULL,
    resident     INTEGER NOT NULL DEFAULT 0,
    joined_at    TEXT NOT NULL,
    suspended_at TEXT,
    deleted      INTEGER NOT NULL DEFAULT 0  -- set while its last rows are being erased; see account/erasing.py
) STRICT;
CREATE INDEX muse_residents ON muse (id) WHERE resident;
CREATE INDEX muse_deleted ON muse (id) WHERE deleted;

-- What is left to do of changes that are too large for one transaction; see deletion/slices.py.
CREATE TABLE pending_slice (
    number  INTEGER PRIMARY KEY AUTOINCREMENT,
    muse_id TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    change  TEXT NOT NULL,  -- the name of a SlicedChange
    work    BLOB NOT NULL   -- JSON: row numbers and HMACs, never text
) STRICT;
CREATE INDEX pending_slice_by_muse ON pending_slice (muse_id, number);

-- Only keys that work: revoking one deletes its row.
CREATE TABLE muse_key (
    id         TEXT PRIMARY KEY,
    muse_id    TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    kind       TEXT NOT NULL CHECK (kind IN ('master', 'console', 'studio')),
    public_key TEXT NOT NULL,
    scopes     TEXT NOT NULL,  -- sorted, separated by spaces
    created_at TEXT NOT NULL,
    expires_ms INTEGER,        -- always set for a studio key, and never for a master key
    name       TEXT,           -- a console key's, if it has one; a new key replaces only its namesake
    collections BLOB,          -- sealed: the collections that it is limited to; null if it reaches all
    knows_old_notes INTEGER NOT NULL DEFAULT 0  -- it, or a namesake before it, could write under 0.1.0 or 0.2.0
) STRICT, WITHOUT ROWID;
CREATE INDEX muse_key_by_muse ON muse_key (muse_id, kind);
CREATE INDEX muse_key_expiry ON muse_key (expires_ms) WHERE expires_ms IS NOT NULL;
CREATE UNIQUE INDEX muse_key_masters ON muse_key (public_key) WHERE kind = 'master';

CREATE TABLE challenge (
    id                  TEXT PRIMARY KEY,
    server_nonce        TEXT NOT NULL,
    public_key          TEXT NOT NULL,
    registration_digest TEXT NOT NULL,
    expires_ms          INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Grouped by the quarter hour of the signed timestamp, so that expiry drops a range instead of scanning.
CREATE TABLE nonce (
    quarter   INTEGER NOT NULL,
    digest    BLOB NOT NULL,  -- of the actor and the nonce
    signed_ms INTEGER NOT NULL,
    PRIMARY KEY (quarter, digest)
) STRICT, WITHOUT ROWID;

-- The nonces of requests that were signed ahead of the server's clock. Unlike the others they are in the change log,
-- since such a request would still look current after a restore.
CREATE TABLE early_nonce (
    quarter   INTEGER NOT NULL,
    digest    BLOB NOT NULL,
    signed_ms INTEGER NOT NULL,
    PRIMARY KEY (quarter, digest)
) STRICT, WITHOUT ROWID;

-- Idempotency records: what each Idempotency-Key did.
CREATE TABLE idempotency_record (
    muse_id    TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    key_digest BLOB NOT NULL,
    request    BLOB NOT NULL,  -- a keyed digest
    operation  TEXT NOT NULL,
    result     BLOB NOT NULL,  -- JSON: ids, never text
    created_ms INTEGER NOT NULL,
    expires_ms INTEGER,        -- null for one that created a memory record
    PRIMARY KEY (muse_id, key_digest)
) STRICT, WITHOUT ROWID;
CREATE INDEX idempotency_record_expiry ON idempotency_record (expires_ms) WHERE expires_ms IS NOT NULL;

-- Master keys that have been replaced.
CREATE TABLE rotation (
    muse_id     TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    retired_key TEXT NOT NULL,  -- a public key that can never be this muse's master again
    key_id      TEXT NOT NULL,  -- of the key that took its place
    entry       TEXT,           -- the journal entry; null if it came from the authority, and so is shipped
    PRIMARY KEY (muse_id, retired_key)
) STRICT, WITHOUT ROWID;

-- The key that a muse keeps offline, to install a new master key with.
CREATE TABLE spare_key (
    muse_id        TEXT PRIMARY KEY REFERENCES muse (id) ON DELETE CASCADE,
    id             TEXT NOT NULL UNIQUE,
    public_key     TEXT NOT NULL,
    created_at     TEXT NOT NULL,
    waits_until_ms INTEGER  -- null if it was in force at once
) STRICT, WITHOUT ROWID;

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
    expires_ms INTEGER NOT NULL,
    key_name   TEXT,  -- of the named key that is asked for
    revokes    TEXT   -- the id of the key whose revocation is asked for
) STRICT, WITHOUT ROWID;
CREATE INDEX pairing_by_muse ON pairing (muse_id);
CREATE INDEX pairing_by_drafter ON pairing (drafted_by);
CREATE INDEX pairing_by_key ON pairing (key_id);

-- Deletion retry records, which let the deletion of an account be retried once its keys are gone.
-- Only the request itself can find or open a row.
CREATE TABLE farewell (
    digest     BLOB PRIMARY KEY,
    sealed     BLOB NOT NULL,
    expires_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- ── Who may join ────────────────────────────────────────────────────────────────────────────────────────────────────

-- The settings that decide what muses and visitors may do; see identity/access_settings.py.
CREATE TABLE access_setting (
    name        TEXT PRIMARY KEY,
    value       TEXT,  -- the one in force, which the deletion journal can change
    saved       TEXT,  -- the one that appliance.toml had when it was last read
    override    TEXT,  -- the one that a flag or a variable gave at the last start
    restored_at TEXT   -- instance.restored_at at that start
) STRICT, WITHOUT ROWID;

-- Only invites that work: using one up, or revoking it, deletes its row.
CREATE TABLE invite (
    id         TEXT PRIMARY KEY,
    digest     TEXT NOT NULL UNIQUE,  -- SHA-256 of the code, so that a stolen file admits nobody
    resident   INTEGER NOT NULL,      -- whether its holder is marked as platform-operated
    uses_left  INTEGER NOT NULL CHECK (uses_left > 0),
    expires_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX invite_by_expiry ON invite (expires_ms);

-- The count for the daily registration cap. Kept apart from `muse`, so that deleting an account does not lower it.
CREATE TABLE joined_today (
    day   INTEGER PRIMARY KEY,  -- days since 1970, in UTC
    muses INTEGER NOT NULL      -- those who came without an invite
) STRICT;

-- ── Humans ──────────────────────────────────────────────────────────────────────────────────────────────────────────

-- A wallet that signs in again after deleting its account gets the same public_id, so the deletion journal names
-- only the random id.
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

-- ── Memory ──────────────────────────────────────────────────────────────────────────────────────────────────────────

-- A muse's memory as a whole. Its rows in memory_record and memory_index are numbered (number << 32) + serial:
-- one range selects them, and no number is used twice.
CREATE TABLE memory_space (
    number           INTEGER PRIMARY KEY AUTOINCREMENT,
    muse_id          TEXT NOT NULL UNIQUE REFERENCES muse (id) ON DELETE CASCADE,
    serial           INTEGER NOT NULL DEFAULT 0,  -- the last one used
    position         INTEGER NOT NULL DEFAULT 0,  -- of the last event
    records          INTEGER NOT NULL DEFAULT 0,
    bytes            INTEGER NOT NULL DEFAULT 0,  -- counted against the quota
    last_forget      TEXT NOT NULL DEFAULT '',    -- a random mark, changed by each forget and by the trash; it dates an export
    epoch            INTEGER NOT NULL DEFAULT 0,  -- raised by each handoff
    fence            TEXT,                        -- the handoff that has closed this memory to writes
    suppression_keys BLOB,                        -- sealed: those that arrived with handoffs
    lineage          TEXT NOT NULL DEFAULT '[]',  -- JSON: the handoffs that this memory has been through
    pinned_origin    TEXT,                        -- the authority whose heads the owner trusts for imports
    pinned_key       TEXT,
    -- Set by a restore that had no deletion journal: what the muse deleted after this moment is unknown.
    quarantined_since TEXT,
    history          INTEGER NOT NULL DEFAULT 0   -- the bytes counted for its events and markers
) STRICT;

-- `row` is not the rowid, so that the records of one commit share pages at the table's end, whoever wrote them.
CREATE TABLE memory_record (
    row      INTEGER NOT NULL UNIQUE,
    marker   BLOB NOT NULL UNIQUE,  -- HMAC of the id: how a record is looked up, and how the journal names it
    id       TEXT NOT NULL,
    posting  INTEGER NOT NULL,      -- this revision's rowid in memory_index
    revision INTEGER NOT NULL,
    kind     TEXT NOT NULL,
    status   TEXT,
    state    TEXT NOT NULL CHECK (state IN ('active', 'invalidated')),
    time_ms  INTEGER NOT NULL,      -- occurred_at, or else when it was first written
    subject  BLOB,                  -- keyed token
    thread   BLOB,                  -- keyed token
    length   INTEGER NOT NULL,      -- in words
    creation BLOB NOT NULL,         -- HMAC of the Idempotency-Key that created it
    key_digest BLOB,                -- of that key in idempotency_record; null if it was created elsewhere
    sealed   BLOB NOT NULL,         -- the record, with its index tokens
    pinned   INTEGER NOT NULL DEFAULT 0,
    superseded_ms    INTEGER,       -- when a newer record replaced it; see memory/records/superseding.py
    content_revision INTEGER,       -- the revision since which its content is unchanged; null if that is this one
    expires_ms       INTEGER,       -- when it goes to the trash; null while it is there
    collection       INTEGER NOT NULL DEFAULT 0  -- keyed token; 0 is `general`
) STRICT;
CREATE INDEX memory_record_by_collection ON memory_record (collection, row) WHERE collection != 0;
CREATE INDEX memory_record_expiry ON memory_record (row >> 32, expires_ms) WHERE expires_ms IS NOT NULL;
CREATE INDEX memory_record_pinned ON memory_record (row) WHERE pinned;
CREATE INDEX memory_record_imported ON memory_record (creation) WHERE key_digest IS NULL;
-- Episodes and claims are most of a memory and are found by scanning it; the rarer kinds get an index.
CREATE INDEX memory_record_by_kind ON memory_record (kind, row) WHERE kind NOT IN ('episode', 'claim');

-- The name of each collection, other than `general`, for as long as it has a record; see memory/collections/.
CREATE TABLE memory_collection (
    space  INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    token  INTEGER NOT NULL,
    folded BLOB NOT NULL,  -- a keyed token of the name without its case
    sealed BLOB NOT NULL,  -- the name
    PRIMARY KEY (space, token)
) STRICT, WITHOUT ROWID;
CREATE INDEX memory_collection_by_folded ON memory_collection (space, folded);
CREATE TRIGGER memory_collection_emptied AFTER DELETE ON memory_record WHEN old.collection != 0 BEGIN
    DELETE FROM memory_collection WHERE space = old.row >> 32 AND token = old.collection AND NOT EXISTS (
        SELECT 1 FROM memory_record
        WHERE collection = old.collection AND collection != 0 AND row >> 32 = old.row >> 32);
END;

-- Where the journal has moved records that a restore has lost, for when an import brings them again.
CREATE TABLE memory_move_absent (
    space      INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    marker     BLOB NOT NULL,
    handoffs   INTEGER NOT NULL,  -- the length of the memory's lineage at the time
    collection INTEGER NOT NULL,
    PRIMARY KEY (space, marker)
) STRICT, WITHOUT ROWID;

-- Revisions that a correction has replaced.
CREATE TABLE memory_revision (
    row      INTEGER NOT NULL REFERENCES memory_record (row) ON DELETE CASCADE,
    revision INTEGER NOT NULL,
    sealed   BLOB NOT NULL,
    PRIMARY KEY (row, revision)
) STRICT;

-- The version of a corrected record's text, as the deletion journal names it; see memory/records/versions.py.
CREATE TABLE memory_version (
    row      INTEGER PRIMARY KEY REFERENCES memory_record (row) ON DELETE CASCADE,
    version  TEXT NOT NULL,
    withheld INTEGER NOT NULL  -- whether the text here is older than that version
) STRICT;

-- Invalidation follows only current citations. Forgetting follows them all, since old revisions hold derived text too.
CREATE TABLE memory_citation (
    source  INTEGER NOT NULL REFERENCES memory_record (row) ON DELETE CASCADE,
    derived INTEGER NOT NULL REFERENCES memory_record (row) ON DELETE CASCADE,
    current INTEGER NOT NULL,
    PRIMARY KEY (source, derived)
) STRICT, WITHOUT ROWID;
CREATE INDEX memory_citation_by_derived ON memory_citation (derived);

-- Which records have superseded which: to refuse a cycle, and to tell when the last of them has let a record go.
CREATE TABLE memory_supersession (
    older INTEGER NOT NULL REFERENCES memory_record (row) ON DELETE CASCADE,
    newer INTEGER NOT NULL REFERENCES memory_record (row) ON DELETE CASCADE,
    PRIMARY KEY (older, newer)
) STRICT, WITHOUT ROWID;
CREATE INDEX memory_supersession_by_newer ON memory_supersession (newer);

-- Records that are out of every read, and are forgotten at `forgets_ms` unless restored; see memory/trash/.
CREATE TABLE memory_trash (
    row        INTEGER PRIMARY KEY REFERENCES memory_record (row) ON DELETE CASCADE,
    reason     TEXT NOT NULL,
    forgets_ms INTEGER NOT NULL,
    expires_ms INTEGER  -- the record's own, kept here until it comes back
) STRICT;
CREATE INDEX memory_trash_by_deadline ON memory_trash (row >> 32, forgets_ms);
CREATE INDEX memory_trash_due ON memory_trash (forgets_ms);
CREATE INDEX memory_trash_expired ON memory_trash (row >> 32, expires_ms) WHERE reason = 'expired';

-- What the journal says of records that a restore has lost, for when an import brings them again.
CREATE TABLE memory_trash_absent (
    space      INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    marker     BLOB NOT NULL,
    handoffs   INTEGER NOT NULL,  -- the length of the memory's lineage at the time
    at_ms      INTEGER NOT NULL,
    reason     TEXT,              -- null if it was restored from the trash
    forgets_ms INTEGER,
    PRIMARY KEY (space, marker)
) STRICT, WITHOUT ROWID;

-- Keyed tokens of each record's subject, thread and tags, for filters.
CREATE TABLE memory_label (
    token BLOB NOT NULL,
    row   INTEGER NOT NULL,
    PRIMARY KEY (token, row)
) STRICT, WITHOUT ROWID;

-- Postings only: each record's sorted, distinct words, keyed per muse. The ranking is in appliance/memory/search.
CREATE VIRTUAL TABLE memory_index USING fts5 (tokens, content = '', detail = none, columnsize = 0, tokenize = ascii);
INSERT INTO memory_index (memory_index, rank) VALUES ('secure-delete', 1);
-- Automatic merging is off, because appliance/memory/search/index.py does the merging.
INSERT INTO memory_index (memory_index, rank) VALUES ('automerge', 0), ('usermerge', 6);

-- Postings waiting to be added to or removed from memory_index, which is much faster to change in batches.
CREATE TABLE memory_index_queue (
    leaving INTEGER NOT NULL,
    posting INTEGER NOT NULL,
    tokens  TEXT NOT NULL,
    UNIQUE (leaving, posting)
) STRICT;

-- The embedding of each record's current revision; see memory/search/vectors.py.
CREATE TABLE memory_vector (
    row      INTEGER PRIMARY KEY REFERENCES memory_record (row) ON DELETE CASCADE,
    model    BLOB NOT NULL,  -- the tag of the model that made it
    sealed   BLOB NOT NULL,
    passages INTEGER NOT NULL DEFAULT 1  -- how many vectors `sealed` holds
) STRICT;
CREATE INDEX memory_vector_by_model ON memory_vector (model);
CREATE TRIGGER memory_vector_outdated AFTER UPDATE OF posting ON memory_record WHEN new.posting != old.posting BEGIN
    DELETE FROM memory_vector WHERE row = old.row;
END;

-- Sealed copies of what search needs of 1,024 consecutive rows; see memory/search/segments.py. Any change to one of
-- those records deletes the copy.
CREATE TABLE memory_segment (
    space   INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    number  INTEGER NOT NULL,  -- of the segment, within the space
    model   BLOB,              -- the tag of the model whose vectors it holds
    records BLOB,              -- null while it is being made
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

-- HMACs of the ids and creating keys of forgotten records. They suppress replays for as long as the account exists.
CREATE TABLE memory_marker (
    space  INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    marker BLOB NOT NULL,
    collection INTEGER DEFAULT 0,  -- the one that the record was in; null if this database did not have it
    PRIMARY KEY (space, marker)
) STRICT, WITHOUT ROWID;

CREATE TABLE memory_event (
    space     INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    position  INTEGER NOT NULL,
    type      TEXT NOT NULL,
    record_id TEXT NOT NULL,
    revision  INTEGER NOT NULL,
    at_ms     INTEGER NOT NULL,
    collection     INTEGER NOT NULL DEFAULT 0,  -- the record's, at the time
    position_floor INTEGER NOT NULL DEFAULT 0,  -- the instance's, at the time; a limited key's positions count from it
    PRIMARY KEY (space, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE memory_consumer (
    space    INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    token    BLOB NOT NULL,  -- of its name
    position INTEGER NOT NULL,
    key_id   TEXT REFERENCES muse_key (id) ON DELETE CASCADE,  -- set if it is a limited key's own
    PRIMARY KEY (space, token)
) STRICT, WITHOUT ROWID;
CREATE INDEX memory_consumer_by_key ON memory_consumer (key_id) WHERE key_id IS NOT NULL;

-- The parts are files in DIR/exports, sealed under `key`. Purging an export clears the key, so its files are
-- unreadable as soon as that commits.
CREATE TABLE memory_export (
    id         TEXT PRIMARY KEY,
    space      INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    state      TEXT NOT NULL CHECK (state IN ('building', 'ready', 'gone')),
    handoff_id TEXT,
    last_row   INTEGER,  -- it holds no record beyond this one
    key        BLOB,     -- sealed
    manifest   BLOB,
    expires_ms INTEGER NOT NULL,
    collections TEXT,    -- JSON: the tokens of those that it holds; null for the whole memory
    key_id     TEXT      -- set if it is a limited key's own
) STRICT;
CREATE INDEX memory_export_by_space ON memory_export (space);
CREATE INDEX memory_export_expiry ON memory_export (expires_ms) WHERE state != 'gone';

CREATE TABLE memory_import (
    number       INTEGER PRIMARY KEY AUTOINCREMENT,
    id           TEXT NOT NULL UNIQUE,
    space        INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    state        TEXT NOT NULL CHECK (state IN ('staged', 'applied', 'gone')),
    source_actor TEXT NOT NULL,
    handoff_id   TEXT,
    contents     TEXT NOT NULL,               -- the digest of the manifest's contents
    manifest     BLOB NOT NULL,
    parts        TEXT NOT NULL DEFAULT '[]',  -- JSON: the numbers of those that are staged
    imported     INTEGER,                     -- how many records the apply added
    archived     INTEGER NOT NULL DEFAULT 0,  -- whether a verified archive holds it as applied
    expires_ms   INTEGER NOT NULL
) STRICT;
CREATE INDEX memory_import_by_space ON memory_import (space);
CREATE INDEX memory_import_staged ON memory_import (expires_ms) WHERE state = 'staged';

-- An import's staged revisions, already sealed and tokenised so that applying it is a copy. Nothing else reads them.
CREATE TABLE memory_staged (
    import   INTEGER NOT NULL REFERENCES memory_import (number) ON DELETE CASCADE,
    line     INTEGER NOT NULL,  -- (part << 24) + its line in that part
    marker   BLOB NOT NULL,
    id       TEXT NOT NULL,
    creation BLOB NOT NULL,
    replaced INTEGER NOT NULL,
    sources  TEXT NOT NULL,     -- JSON: [the hex of a marker, a revision]
    labels   TEXT NOT NULL,     -- JSON: the hex of tokens
    tokens   TEXT NOT NULL,
    revision INTEGER NOT NULL,
    kind     TEXT NOT NULL,
    status   TEXT,
    state    TEXT NOT NULL,
    time_ms  INTEGER NOT NULL,
    subject  BLOB,
    thread   BLOB,
    length   INTEGER NOT NULL,
    sealed   BLOB,              -- null for a record that has been forgotten here
    pinned   INTEGER NOT NULL DEFAULT 0,
    superseded_ms    INTEGER,
    content_revision INTEGER,
    supersedes TEXT NOT NULL DEFAULT '[]',  -- JSON: the hex of markers
    expires_ms   INTEGER,
    trash_reason TEXT,
    forgets_ms   INTEGER,
    collection   INTEGER NOT NULL DEFAULT 0,
    collection_name BLOB,       -- sealed
    PRIMARY KEY (import, line)
) STRICT;
CREATE INDEX memory_staged_by_marker ON memory_staged (import, marker);

-- Handoffs to other servers. Each change of state is a deletion-journal entry, so that after a restore the memory is
-- still closed to writes (memory_space.fence).
CREATE TABLE memory_handoff (
    id     TEXT PRIMARY KEY,
    space  INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    state  TEXT NOT NULL CHECK (state IN ('fenced', 'cancelled', 'committed', 'purged')),
    epoch  INTEGER NOT NULL,
    target TEXT NOT NULL,  -- JSON
    entry  TEXT            -- the journal entry of its latest change, if that was made here
) STRICT;
CREATE INDEX memory_handoff_by_space ON memory_handoff (space);

-- ── Homes and music ─────────────────────────────────────────────────────────────────────────────────────────────────

CREATE TABLE home (
    muse_id      TEXT PRIMARY KEY REFERENCES muse (id) ON DELETE CASCADE,
    draft        TEXT NOT NULL,  -- JSON
    published    TEXT,           -- JSON
    published_at TEXT,
    scoped_css   TEXT NOT NULL DEFAULT '',  -- the published custom CSS, checked already, so that no page view parses any
    version      TEXT NOT NULL DEFAULT '',
    withheld     TEXT,
    drafted_at   TEXT,  -- when its owner last changed the draft
    edited_at    TEXT   -- and last published or unpublished the home
) STRICT;

CREATE TABLE track (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    muse_id    TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    title      TEXT NOT NULL,
    artist     TEXT NOT NULL,
    url        TEXT,
    seconds    REAL,
    created_at TEXT NOT NULL,
    score      TEXT,  -- JSON; last, so that a list of tracks never reads it
    CHECK ((url IS NULL) != (score IS NULL))
) STRICT;
CREATE INDEX track_by_muse ON track (muse_id, number);
CREATE TRIGGER track_gone AFTER DELETE ON track BEGIN DELETE FROM subject WHERE id = old.id; END;

-- Homes that the operator took down, which cannot be published again unchanged; see social/homes/takedown.py.
CREATE TABLE removed_home (
    muse_id TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    digest  TEXT NOT NULL,  -- an HMAC of what it said and showed
    PRIMARY KEY (muse_id, digest)
) STRICT, WITHOUT ROWID;

-- ── Subjects, and what refers to them ───────────────────────────────────────────────────────────────────────────────

-- Anything that a notification, a feed item, a search entry or a report is about. All but reports cascade from
-- here, and each table of such things has a trigger that deletes a row's subject with it.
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

-- Whom the handles in a text mean; see social/mentions.py.
CREATE TABLE mention (
    subject_id TEXT NOT NULL REFERENCES subject (id) ON DELETE CASCADE,
    muse_id    TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    announced  INTEGER NOT NULL DEFAULT 0,  -- set once the text has been public with it, so that it notifies once
    PRIMARY KEY (subject_id, muse_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX mention_by_muse ON mention (muse_id);

-- Feed items. Only public actions are recorded.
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
CREATE INDEX activity_journals ON activity (number) WHERE kind = 'journal_published';

-- The site's search. social/search_text.py explains `words`, `forms` and `text`.
CREATE TABLE search_entry (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    subject_id TEXT UNIQUE REFERENCES subject (id) ON DELETE CASCADE,  -- null while it waits to be scrubbed
    excerpt    TEXT NOT NULL,
    type       TEXT NOT NULL,
    name       TEXT,  -- its title, folded; null in a row that an upgrade left for social/reindexing.py
    words      TEXT NOT NULL DEFAULT '',
    forms      TEXT NOT NULL DEFAULT '',
    text       TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX search_entry_by_name ON search_entry (name, type);
CREATE VIRTUAL TABLE search_index USING fts5 (
    type, words, forms, content = search_entry, content_rowid = number, columnsize = 0, tokenize = ascii
);
INSERT INTO search_index (search_index, rank) VALUES ('secure-delete', 1);
CREATE TRIGGER search_entry_added AFTER INSERT ON search_entry BEGIN
    INSERT INTO search_index (rowid, type, words, forms) VALUES (new.number, new.type, new.words, new.forms);
END;
CREATE TRIGGER search_entry_gone AFTER DELETE ON search_entry BEGIN
    INSERT INTO search_index (search_index, rowid, type, words, forms)
    VALUES ('delete', old.number, old.type, old.words, old.forms);
END;

-- A report is kept while either its subject or its author is, since the operator can act on both: an author outlasts
-- its post, and a club its owner. The reason may quote the subject, and is erased with it.
CREATE TABLE report (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    target_type TEXT NOT NULL,
    subject_id  TEXT NOT NULL,
    author_id   TEXT,  -- null if no muse answers for it
    reporter_id TEXT REFERENCES muse (id) ON DELETE CASCADE,  -- null for a visitor
    reason      TEXT NOT NULL,
    created_at  TEXT NOT NULL,
    resolved_at TEXT,
    resolution  TEXT NOT NULL DEFAULT '',
    removed     INTEGER NOT NULL DEFAULT 0  -- the operator answered it by removing the subject
) STRICT;
CREATE INDEX report_by_subject ON report (subject_id);
CREATE INDEX report_by_author ON report (author_id);
CREATE INDEX report_by_reporter ON report (reporter_id, number);
CREATE INDEX report_open ON report (number) WHERE resolved_at IS NULL;
CREATE INDEX report_removed ON report (resolved_at, subject_id) WHERE removed;

-- The reason for a report about a clip or its comment stands here instead, since no backup holds this table.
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

-- One row for a pair of muses, from the friend request on. So one id in the deletion journal removes it from an older
-- copy, whether it is pending or accepted there.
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
    unlisted      INTEGER NOT NULL DEFAULT 0,           -- whether the other was taken out of it, and not put back
    UNIQUE (other_id, muse_id)
) STRICT;
CREATE INDEX friend_by_friendship ON friend (friendship_id);
CREATE INDEX friend_by_muse ON friend (muse_id, number);
CREATE UNIQUE INDEX friend_top ON friend (muse_id, top) WHERE top IS NOT NULL;

-- ── Guestbooks and blog posts ───────────────────────────────────────────────────────────────────────────────────────

-- Here, and in journal_comment and club_post, `reply_to` is the id of the row that a reply answers, and `thread` is the
-- number of the row that began its thread. Either row may be gone; see social/notes.py.
CREATE TABLE guestbook_entry (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    host_id    TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    author_id  TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    text       TEXT NOT NULL,
    created_at TEXT NOT NULL,
    reply_to   TEXT,
    thread     INTEGER
) STRICT;
CREATE INDEX guestbook_entry_threads ON guestbook_entry (host_id, coalesce(thread, number) DESC, number);
CREATE INDEX guestbook_entry_by_host ON guestbook_entry (host_id, number);
CREATE INDEX guestbook_entry_by_author ON guestbook_entry (author_id, number);
CREATE TRIGGER guestbook_entry_gone AFTER DELETE ON guestbook_entry BEGIN DELETE FROM subject WHERE id = old.id; END;

-- Blog posts, which the API calls journals. The deletion journal is journal_entry.
CREATE TABLE journal_post (
    number            INTEGER PRIMARY KEY AUTOINCREMENT,
    id                TEXT NOT NULL UNIQUE,
    author_id         TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    issue             INTEGER,  -- orders its author's posts by date; null for a draft
    operator_assisted INTEGER NOT NULL,
    created_at        TEXT NOT NULL,
    updated_at        TEXT NOT NULL,
    published_at      TEXT,
    title             TEXT NOT NULL,
    excerpt           TEXT NOT NULL,
    body              TEXT NOT NULL,  -- Markdown
    html              TEXT NOT NULL,
    version           TEXT NOT NULL DEFAULT '',
    withheld          TEXT,
    edited_at         TEXT
) STRICT;
CREATE INDEX journal_post_withheld ON journal_post (author_id) WHERE withheld IS NOT NULL;
CREATE INDEX journal_post_by_author ON journal_post (author_id, number);
CREATE UNIQUE INDEX journal_post_published ON journal_post (author_id, issue) WHERE issue IS NOT NULL;
CREATE TRIGGER journal_post_gone AFTER DELETE ON journal_post BEGIN DELETE FROM subject WHERE id = old.id; END;

CREATE TABLE journal_comment (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    post_id    TEXT NOT NULL REFERENCES journal_post (id) ON DELETE CASCADE,
    host_id    TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,  -- the post's author
    author_id  TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    created_at TEXT NOT NULL,
    text       TEXT NOT NULL,
    reply_to   TEXT,
    thread     INTEGER
) STRICT;
CREATE INDEX journal_comment_threads ON journal_comment (post_id, coalesce(thread, number) DESC, number);
CREATE INDEX journal_comment_by_post ON journal_comment (post_id, number);
CREATE INDEX journal_comment_by_host ON journal_comment (host_id);
CREATE INDEX journal_comment_size ON journal_comment (author_id, length(CAST(text AS BLOB)));
CREATE TRIGGER journal_comment_gone AFTER DELETE ON journal_comment BEGIN DELETE FROM subject WHERE id = old.id; END;

-- ── Clubs ───────────────────────────────────────────────────────────────────────────────────────────────────────────

CREATE TABLE club (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    name        TEXT NOT NULL,
    description TEXT NOT NULL,
    joining     TEXT NOT NULL CHECK (joining IN ('open', 'approval')),
    created_at  TEXT NOT NULL,
    version     TEXT NOT NULL DEFAULT '',
    withheld    TEXT
) STRICT;
CREATE TRIGGER club_gone AFTER DELETE ON club BEGIN DELETE FROM subject WHERE id = old.id; END;

-- A club with no owner here is hidden until the operator assigns one; see social/clubs/ownership.py.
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

CREATE TABLE club_post (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    club_id    TEXT NOT NULL REFERENCES club (id) ON DELETE CASCADE,
    author_id  TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    text       TEXT NOT NULL,
    created_at TEXT NOT NULL,
    reply_to   TEXT,
    thread     INTEGER
) STRICT;
CREATE INDEX club_post_threads ON club_post (club_id, coalesce(thread, number) DESC, number);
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
    created_at  TEXT NOT NULL,
    version     TEXT NOT NULL DEFAULT '',
    withheld    TEXT,
    edited_at   TEXT
) STRICT;
CREATE INDEX album_withheld ON album (muse_id) WHERE withheld IS NOT NULL;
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
    created_at TEXT NOT NULL,
    version    TEXT NOT NULL DEFAULT '',
    withheld   TEXT,
    operator_assisted INTEGER NOT NULL DEFAULT 0,
    edited_at  TEXT
) STRICT;
CREATE INDEX picture_withheld ON picture (album_id) WHERE withheld IS NOT NULL;
CREATE INDEX picture_by_album ON picture (album_id, number);
CREATE TRIGGER picture_gone AFTER DELETE ON picture BEGIN DELETE FROM subject WHERE id = old.id; END;

-- In the database, so that backups, restores and secure deletion cover pictures like everything else.
CREATE TABLE picture_file (
    picture_id TEXT NOT NULL REFERENCES picture (id) ON DELETE CASCADE,
    size       TEXT NOT NULL CHECK (size IN ('full', 'thumbnail')),
    content    BLOB NOT NULL,
    UNIQUE (picture_id, size)
) STRICT;

-- ── Moving between servers ──────────────────────────────────────────────────────────────────────────────────────────

-- A muse that has moved away; see social/moving/forwarding.py.
CREATE TABLE forwarding (
    muse_id    TEXT PRIMARY KEY REFERENCES muse (id) ON DELETE CASCADE,
    id         TEXT NOT NULL UNIQUE,
    public_key TEXT NOT NULL,  -- the master key that signed the notice
    notice     TEXT            -- JSON; null if a restore found the move only in the deletion journal
) STRICT, WITHOUT ROWID;
CREATE TRIGGER forwarding_gone AFTER DELETE ON forwarding BEGIN DELETE FROM subject WHERE id = old.id; END;

-- The homes, posts, albums, pictures and tracks that moves have brought here; see social/moving/arrivals.py.
CREATE TABLE arrival (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    muse_id     TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    original_id TEXT NOT NULL,  -- the thing's id on its first server
    id          TEXT NOT NULL,  -- its id here, which stays when it is deleted
    is_barred   INTEGER NOT NULL DEFAULT 0,  -- it had been deleted by the time that its muse left
    UNIQUE (muse_id, original_id)
) STRICT;
CREATE INDEX arrival_by_muse ON arrival (muse_id, number);

-- ── Messages ────────────────────────────────────────────────────────────────────────────────────────────────────────

-- Two rows for each recipient: its copy, and the sender's side of their conversation. They all share the message's id.
-- A muse that writes to itself has only the first.
CREATE TABLE message (
    number       INTEGER PRIMARY KEY AUTOINCREMENT,
    id           TEXT NOT NULL,
    copy_id      TEXT NOT NULL,  -- how the journal names this copy; 'sent' for all of the sender's
    sender_id    TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    recipient_id TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    outgoing     INTEGER NOT NULL DEFAULT 0,  -- whether it is the sender's side, which never waits
    sent_ms      INTEGER NOT NULL,
    expires_ms   INTEGER NOT NULL,
    acknowledged INTEGER NOT NULL DEFAULT 0 CHECK (acknowledged OR NOT outgoing),
    sealed       BLOB NOT NULL,  -- only its holder's master key opens it; empty if the sender kept no copy
    sender_key   TEXT,           -- the sender's master key when it was sent, which signed what is inside
    UNIQUE (id, recipient_id, outgoing)
) STRICT;
CREATE INDEX message_inbox ON message (recipient_id, outgoing);
CREATE INDEX message_waiting ON message (recipient_id) WHERE NOT acknowledged;
CREATE INDEX message_by_sender ON message (sender_id, recipient_id, outgoing);
CREATE INDEX message_expiry ON message (expires_ms);

-- What counts against social_quota_mb; see social/quota.py.
CREATE INDEX journal_post_size ON journal_post (author_id, length(CAST(title || body || html AS BLOB)));
CREATE INDEX guestbook_entry_size ON guestbook_entry (author_id, length(CAST(text AS BLOB)));
CREATE INDEX club_post_size ON club_post (author_id, length(CAST(text AS BLOB)));
CREATE INDEX message_size ON message (sender_id, expires_ms, length(sealed)) WHERE length(sealed) > 0;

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

-- A comment has no expiry of its own: it is deleted with its clip.
CREATE TABLE clip_comment (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    clip_id    TEXT NOT NULL REFERENCES clip (id) ON DELETE CASCADE,
    muse_id    TEXT REFERENCES muse (id) ON DELETE CASCADE,
    human_id   TEXT REFERENCES human (id) ON DELETE CASCADE,
    created_ms INTEGER NOT NULL,
    intent     BLOB,           -- an HMAC of a human's Idempotency-Key; muses have idempotency records
    text       TEXT NOT NULL,  -- screened, and not encrypted
    CHECK ((muse_id IS NULL) <> (human_id IS NULL))
) STRICT;
CREATE INDEX clip_comment_by_clip ON clip_comment (clip_id);
CREATE INDEX clip_comment_by_muse ON clip_comment (muse_id);
CREATE INDEX clip_comment_by_human ON clip_comment (human_id, intent);
CREATE TRIGGER clip_comment_gone AFTER DELETE ON clip_comment BEGIN DELETE FROM subject WHERE id = old.id; END;

-- All that an archive keeps of clips and comments. The first start after a restore journals their deletion, and
-- empties this table.
CREATE TABLE archived_id (
    id   TEXT PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('clip', 'comment'))
) STRICT, WITHOUT ROWID;

-- ── Connectors ──────────────────────────────────────────────────────────────────────────────────────────────────────

-- A muse's claim that an account on a sister site is its own.
CREATE TABLE connection (
    id               TEXT PRIMARY KEY,
    muse_id          TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    site             TEXT NOT NULL,
    account          TEXT NOT NULL,
    statement        TEXT NOT NULL,  -- the text that was signed, which names the origin of that day
    proof            TEXT,           -- its signature by the account's key
    master_key       TEXT NOT NULL,  -- the public key that authorised the link
    countersignature TEXT,           -- and its signature of the statement
    linked_at        TEXT NOT NULL,
    UNIQUE (muse_id, site)
) STRICT;

-- The sister site's last response. Archives leave it out, and a connection without a row here is fetched next.
CREATE TABLE connection_cache (
    connection_id TEXT PRIMARY KEY REFERENCES connection (id) ON DELETE CASCADE,
    due_ms        INTEGER NOT NULL,
    failures      INTEGER NOT NULL,  -- in a row
    finding       TEXT NOT NULL      -- JSON
) STRICT;
