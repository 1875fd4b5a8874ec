-- The commit ledger and idempotency keys: a row for each transaction. Runner.Prune deletes old ones.
CREATE TABLE IF NOT EXISTS sqlock_ledger (
    token      varbinary(32) NOT NULL PRIMARY KEY,
    nonce      varbinary(16) NOT NULL,
    receipt    mediumblob,
    created_at datetime(6) NOT NULL,
    KEY sqlock_ledger_created_at (created_at)
) ENGINE = InnoDB COMMENT = 'sqlock format 1';
