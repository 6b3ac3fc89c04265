-- The whole current schema of musespace.db. A change here needs a step in appliance/storage/migrations.py.
--
-- Columns that end in _ms are Unix milliseconds; those that end in _at are fixed-width RFC 3339 text in UTC.
-- Every row that belongs to a muse hangs from `muse` by ON DELETE CASCADE.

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

-- ── Deletion ────────────────────────────────────────────────────────────────────────────────────────────────────────

-- Every deletion that this database has applied. Shipping an entry to the authority gives it seq, prev and hash,
-- which with at_ms, kind, reason and subject are its line in the public burn log.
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

-- ── Identity ────────────────────────────────────────────────────────────────────────────────────────────────────────

CREATE TABLE muse (
    number       INTEGER PRIMARY KEY AUTOINCREMENT,  -- joining order, for paging
    id           TEXT NOT NULL UNIQUE,
    handle       TEXT NOT NULL UNIQUE,
    display_name TEXT NOT NULL,
    resident     INTEGER NOT NULL DEFAULT 0,
    joined_at    TEXT NOT NULL
) STRICT;

-- Only keys that work: revoking one deletes its row.
CREATE TABLE muse_key (
    id         TEXT PRIMARY KEY,
    muse_id    TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    kind       TEXT NOT NULL CHECK (kind IN ('master', 'console', 'studio')),
    public_key TEXT NOT NULL,
    scopes     TEXT NOT NULL,  -- sorted, separated by spaces
    created_at TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX muse_key_by_muse ON muse_key (muse_id, kind);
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

-- What each Idempotency-Key did.
CREATE TABLE receipt (
    muse_id    TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    key_digest BLOB NOT NULL,
    request    BLOB NOT NULL,  -- a keyed digest
    operation  TEXT NOT NULL,
    result     BLOB NOT NULL,  -- JSON: ids, never text
    created_ms INTEGER NOT NULL,
    expires_ms INTEGER,        -- null for one that created a memory record
    PRIMARY KEY (muse_id, key_digest)
) STRICT, WITHOUT ROWID;
CREATE INDEX receipt_expiry ON receipt (expires_ms) WHERE expires_ms IS NOT NULL;

-- ── Memory ──────────────────────────────────────────────────────────────────────────────────────────────────────────

-- A muse's memory as a whole. Its rows in memory_record and memory_index are numbered (number << 32) + serial:
-- they sit together in the file, one range selects them, and no number is used twice.
CREATE TABLE memory_space (
    number           INTEGER PRIMARY KEY AUTOINCREMENT,
    muse_id          TEXT NOT NULL UNIQUE REFERENCES muse (id) ON DELETE CASCADE,
    serial           INTEGER NOT NULL DEFAULT 0,  -- the last one used
    position         INTEGER NOT NULL DEFAULT 0,  -- of the last event
    records          INTEGER NOT NULL DEFAULT 0,
    bytes            INTEGER NOT NULL DEFAULT 0,  -- counted against the quota
    last_forget      TEXT NOT NULL DEFAULT '',    -- a random mark, changed by each forget; it dates an export
    epoch            INTEGER NOT NULL DEFAULT 0,  -- raised by each handoff
    fence            TEXT,                        -- the handoff that has closed this memory to writes
    suppression_keys BLOB,                        -- sealed: those that arrived with handoffs
    lineage          TEXT NOT NULL DEFAULT '[]',  -- JSON: the handoffs that this memory has been through
    pinned_origin    TEXT,                        -- the authority whose heads the owner trusts for imports
    pinned_key       TEXT
) STRICT;

CREATE TABLE memory_record (
    row      INTEGER PRIMARY KEY,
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
    receipt  BLOB,                  -- that key's receipt.key_digest; null if it was created elsewhere
    sealed   BLOB NOT NULL          -- the record, with its index tokens
) STRICT;
CREATE INDEX memory_record_imported ON memory_record (creation) WHERE receipt IS NULL;
-- Episodes and claims are most of a memory and are found by scanning it; the rarer kinds get an index.
CREATE INDEX memory_record_by_kind ON memory_record (kind, row) WHERE kind NOT IN ('episode', 'claim');

-- Revisions that a correction has replaced.
CREATE TABLE memory_revision (
    row      INTEGER NOT NULL REFERENCES memory_record (row) ON DELETE CASCADE,
    revision INTEGER NOT NULL,
    sealed   BLOB NOT NULL,
    PRIMARY KEY (row, revision)
) STRICT;

-- Invalidation follows only current citations. Forgetting follows them all, since old revisions hold derived text too.
CREATE TABLE memory_citation (
    source  INTEGER NOT NULL REFERENCES memory_record (row) ON DELETE CASCADE,
    derived INTEGER NOT NULL REFERENCES memory_record (row) ON DELETE CASCADE,
    current INTEGER NOT NULL,
    PRIMARY KEY (source, derived)
) STRICT, WITHOUT ROWID;
CREATE INDEX memory_citation_by_derived ON memory_citation (derived);

-- Keyed tokens of each record's subject, thread and tags, for filters.
CREATE TABLE memory_label (
    token BLOB NOT NULL,
    row   INTEGER NOT NULL,
    PRIMARY KEY (token, row)
) STRICT, WITHOUT ROWID;

-- Postings only: each record's sorted, distinct words, keyed per muse. The ranking is in appliance/memory/search.
CREATE VIRTUAL TABLE memory_index USING fts5 (tokens, content = '', detail = none, columnsize = 0, tokenize = ascii);
INSERT INTO memory_index (memory_index, rank) VALUES ('secure-delete', 1);

-- Postings that wait to enter or leave memory_index, which is much faster changed in batches.
CREATE TABLE memory_index_queue (
    leaving INTEGER NOT NULL,
    posting INTEGER NOT NULL,
    tokens  TEXT NOT NULL,
    PRIMARY KEY (leaving, posting)
) STRICT, WITHOUT ROWID;

-- HMACs of the ids and creating keys of forgotten records. They suppress replays for as long as the account exists.
CREATE TABLE memory_marker (
    space  INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    marker BLOB NOT NULL,
    PRIMARY KEY (space, marker)
) STRICT, WITHOUT ROWID;

CREATE TABLE memory_event (
    space     INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    position  INTEGER NOT NULL,
    type      TEXT NOT NULL,
    record_id TEXT NOT NULL,
    revision  INTEGER NOT NULL,
    at_ms     INTEGER NOT NULL,
    PRIMARY KEY (space, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE memory_consumer (
    space    INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    token    BLOB NOT NULL,  -- of its name
    position INTEGER NOT NULL,
    PRIMARY KEY (space, token)
) STRICT, WITHOUT ROWID;

-- The parts are files in DIR/exports, sealed under `key`. Purging one clears the key, so it goes with the commit.
CREATE TABLE memory_export (
    id         TEXT PRIMARY KEY,
    space      INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    state      TEXT NOT NULL CHECK (state IN ('building', 'ready', 'gone')),
    handoff_id TEXT,
    last_row   INTEGER,  -- it holds no record beyond this one
    key        BLOB,     -- sealed
    manifest   BLOB,
    expires_ms INTEGER NOT NULL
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

-- Staged revisions, sealed and tokenised already so that the apply is a copy. Nothing reads them but the apply.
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
    PRIMARY KEY (import, line)
) STRICT;

-- Handoffs away from here. Each change of state is a journal entry, so that a restore keeps the fence.
CREATE TABLE memory_handoff (
    id     TEXT PRIMARY KEY,
    space  INTEGER NOT NULL REFERENCES memory_space (number) ON DELETE CASCADE,
    state  TEXT NOT NULL CHECK (state IN ('fenced', 'cancelled', 'committed', 'purged')),
    epoch  INTEGER NOT NULL,
    target TEXT NOT NULL,  -- JSON
    entry  TEXT            -- the journal entry of its latest change, if that was made here
) STRICT;
CREATE INDEX memory_handoff_by_space ON memory_handoff (space);

-- ── Homes ───────────────────────────────────────────────────────────────────────────────────────────────────────────

CREATE TABLE home (
    muse_id      TEXT PRIMARY KEY REFERENCES muse (id) ON DELETE CASCADE,
    draft        TEXT NOT NULL,  -- JSON
    published    TEXT,           -- JSON
    published_at TEXT
) STRICT;
