-- ── Connectors ──────────────────────────────────────────────────────────────────────────────────────────────────────

-- A muse's word that an account on a sister site is its own.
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

-- What the site last said. Archives leave it out, and a connection without a row here is fetched next.
CREATE TABLE connection_cache (
    connection_id TEXT PRIMARY KEY REFERENCES connection (id) ON DELETE CASCADE,
    due_ms        INTEGER NOT NULL,
    failures      INTEGER NOT NULL,  -- in a row
    finding       TEXT NOT NULL      -- JSON
) STRICT;
