-- name: InsertAudit :exec
INSERT INTO audits (note) VALUES (?);

-- name: AuditedAccounts :many
-- sqlock: for_update
SELECT a.id FROM accounts a JOIN audits d ON d.account_id = a.id ORDER BY a.id;

-- name: RichAccounts :many
-- sqlock: for_update
WITH rich AS (SELECT id AS rich_id FROM accounts WHERE balance > 100)
SELECT id FROM accounts WHERE id IN (SELECT rich_id FROM rich) ORDER BY id;

-- name: OtherAccount :one
-- sqlock: for_update for_share
SELECT id FROM accounts WHERE owner <> ' FOR UPDATE; -- ' AND
/* the key */ id = ? -- a comment that would swallow a clause
;

-- name: RenameEither :exec
-- sqlock: versioned
UPDATE accounts SET owner = sqlc.arg(owner) -- WHERE in a comment
WHERE id = sqlc.arg(first) OR id = sqlc.arg(second);

-- name: RenameAudited :exec
-- sqlock: versioned
UPDATE accounts SET owner = (SELECT note FROM audits WHERE account_id = accounts.id) WHERE id IN (SELECT account_id FROM audits);

-- name: Deposit :exec
-- sqlock: versioned
UPDATE accounts SET balance = balance + sqlc.arg(amount), version = version + 1 WHERE id = sqlc.arg(id);

-- name: ClearBlobs :exec
-- sqlock: versioned
UPDATE blobs SET extra = NULL;
