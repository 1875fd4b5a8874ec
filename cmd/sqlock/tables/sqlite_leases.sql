-- Leases: two rows for each name, which must never be deleted. Part 0 is renewed, and part 1 fences the holder's writes.
CREATE TABLE IF NOT EXISTS sqlock_leases (
    -- sqlock format 2. Times are microseconds since 1970.
    id         BLOB NOT NULL,
    part       INTEGER NOT NULL,
    name       BLOB NOT NULL,
    origin     BLOB NOT NULL,
    token      INTEGER NOT NULL DEFAULT 0,
    holder     BLOB,
    expires_at INTEGER,
    writes     INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (id, part)
);
