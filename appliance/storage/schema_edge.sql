-- ── Who may join ────────────────────────────────────────────────────────────────────────────────────────────────────

-- Only invites that work: using one up, or revoking it, deletes its row.
CREATE TABLE invite (
    id         TEXT PRIMARY KEY,
    digest     TEXT NOT NULL UNIQUE,  -- SHA-256 of the code, so that a stolen file admits nobody
    resident   INTEGER NOT NULL,      -- whether its holder is marked as platform-operated
    uses_left  INTEGER NOT NULL CHECK (uses_left > 0),
    expires_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX invite_by_expiry ON invite (expires_ms);

-- Counted apart from `muse`, so that deleting an account gives no place back.
CREATE TABLE joined_today (
    day   INTEGER PRIMARY KEY,  -- days since 1970, in UTC
    muses INTEGER NOT NULL      -- those who came without an invite
) STRICT;
