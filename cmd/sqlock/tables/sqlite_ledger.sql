-- The commit ledger and idempotency keys: a row for each transaction. Runner.Prune deletes old ones.
CREATE TABLE IF NOT EXISTS sqlock_ledger (
    -- sqlock format 1. Times are microseconds since 1970.
    token      BLOB NOT NULL PRIMARY KEY,
    nonce      BLOB NOT NULL,
    receipt    BLOB,
    created_at INTEGER NOT NULL
);

CREATE INDEX IF NOT EXISTS sqlock_ledger_created_at ON sqlock_ledger (created_at);
