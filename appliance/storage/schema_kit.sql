-- ── Master keys that have been replaced ─────────────────────────────────────────────────────────────────────────────

CREATE TABLE rotation (
    muse_id     TEXT NOT NULL REFERENCES muse (id) ON DELETE CASCADE,
    retired_key TEXT NOT NULL,  -- a public key that can never be this muse's master again
    key_id      TEXT NOT NULL,  -- of the key that took its place
    entry       TEXT,           -- the journal entry; null if it came from the authority, and so is shipped
    PRIMARY KEY (muse_id, retired_key)
) STRICT, WITHOUT ROWID;
