-- The commit ledger and idempotency keys: a row for each transaction. Runner.Prune deletes old ones.
CREATE TABLE IF NOT EXISTS sqlock_ledger (
    token      bytea NOT NULL PRIMARY KEY,
    nonce      bytea NOT NULL,
    receipt    bytea,
    created_at timestamptz NOT NULL
);

CREATE INDEX IF NOT EXISTS sqlock_ledger_created_at ON sqlock_ledger (created_at);

COMMENT ON TABLE sqlock_ledger IS 'sqlock format 1';
