-- The commit ledger and idempotency keys: a row for each transaction. Runner.Prune deletes old ones.
CREATE TABLE IF NOT EXISTS sqlock_ledger (
    -- sqlock format 1. Times are microseconds since 1970.
    token      BLOB NOT NULL PRIMARY KEY,
    nonce      BLOB NOT NULL,
    receipt    BLOB,
    created_at INTEGER NOT NULL
);

CREATE INDEX IF NOT EXISTS sqlock_ledger_created_at ON sqlock_ledger (created_at);

-- The result of a Once, the hash of its request, and the hash of its partition.
INSERT INTO sqlock_ledger VALUES
    (X'19f1064b619d49d35392eac7261cd7266c720671fc594f4b226f32bf0bee74ba', X'03030303030303030303030303030303', X'37', 32472144000000000),
    (X'03030303030303030303030303030303', X'03030303030303030303030303030303', X'fa8242e99f48966ca514092b4233b446851f42b57ad5031bf133e1dd76787f3e', 32472144000000000),
    (X'c72638d0937c202caccc7f7153d9c1f8', X'03030303030303030303030303030303', X'dc365e79d41cfae1c3c0d969319ae62165b81b1815a86c32bbc6c64cbdf2311b', 32472144000000000);
