-- name: Owner :one
-- Owner returns whose an account is.
-- sqlock: portable
SELECT owner FROM accounts WHERE id = sqlc.arg(id);

-- name: FindAccount :one
-- sqlock: portable for_update
SELECT * FROM accounts WHERE id = sqlc.arg(id);

-- name: AccountsBetween :many
-- Its columns and parameters are in another order than on PostgreSQL.
-- sqlock: portable
SELECT balance AS amount, id FROM accounts WHERE balance <= sqlc.arg(high) AND balance >= sqlc.arg(low) ORDER BY id;

-- name: AccountsWithNotes :many
-- sqlock: portable
SELECT sqlc.embed(accounts), audits.note FROM accounts JOIN audits ON audits.account_id = accounts.id ORDER BY audits.note;

-- name: Owners :many
-- sqlock: portable
SELECT owner FROM accounts WHERE id IN (sqlc.slice(ids)) AND balance >= sqlc.arg(low) ORDER BY id;

-- name: SetOwner :execrows
-- sqlock: portable versioned
UPDATE accounts SET owner = sqlc.arg(owner) WHERE id = sqlc.arg(id);

-- name: Note :exec
-- sqlock: portable
INSERT INTO audits (note, account_id) VALUES (sqlc.arg(note), sqlc.narg(account_id));
