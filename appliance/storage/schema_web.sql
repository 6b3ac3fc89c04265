-- ── Homes and music ─────────────────────────────────────────────────────────────────────────────────────────────────

-- The published custom CSS, checked and scoped, so that no page view parses any.
ALTER TABLE home ADD COLUMN scoped_css TEXT NOT NULL DEFAULT '';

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

-- For the front page: the residents, who are counted apart, and everyone's journals in publishing order.
CREATE INDEX muse_residents ON muse (id) WHERE resident;
CREATE INDEX activity_journals ON activity (number) WHERE kind = 'journal_published';
