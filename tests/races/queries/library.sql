-- name: GetReader :one
SELECT * FROM readers WHERE id = $1;

-- name: LockReader :one
SELECT * FROM readers WHERE id = $1 FOR UPDATE;

-- name: ReaderByEmail :one
SELECT * FROM readers WHERE email = $1;

-- name: ReaderByCard :one
SELECT * FROM readers WHERE card = $1;

-- name: AddReader :exec
INSERT INTO readers (id, card, email) VALUES ($1, $2, $3);

-- name: RemoveReader :exec
DELETE FROM readers WHERE id = $1;

-- name: SetCredit :exec
UPDATE readers SET credit = $2 WHERE id = $1;

-- name: AddCredit :exec
UPDATE readers SET credit = credit + sqlc.arg(amount) WHERE id = $1;

-- name: SpendCredit :execrows
UPDATE readers SET credit = credit - sqlc.arg(amount) WHERE id = $1 AND credit >= sqlc.arg(amount);

-- name: SpendStar :exec
UPDATE readers SET stars = stars - 1 WHERE id = $1;

-- name: Trust :exec
UPDATE readers SET trusted = true WHERE id = $1;

-- name: CountKeepers :one
SELECT count(*) FROM readers WHERE keeper;

-- name: StepDown :exec
UPDATE readers SET keeper = false WHERE id = $1;

-- name: LockKeepers :exec
SELECT pg_advisory_xact_lock(1);

-- name: GetTitle :one
SELECT * FROM titles WHERE id = $1;

-- name: RemoveTitle :exec
DELETE FROM titles WHERE id = $1;

-- name: TakeCopy :execrows
UPDATE titles SET copies = copies - 1, version = version + 1 WHERE id = $1 AND copies > 0;

-- name: SetName :execrows
-- sqlock: versioned
UPDATE titles SET name = $2 WHERE id = $1;

-- name: CountLoans :one
SELECT count(*) FROM loans WHERE reader_id = $1;

-- name: IsLent :one
SELECT EXISTS (SELECT 1 FROM loans WHERE title_id = $1);

-- name: AddLoan :exec
INSERT INTO loans (reader_id, title_id) VALUES ($1, $2);

-- name: GetGift :one
SELECT * FROM gifts WHERE id = $1;

-- name: RemoveGift :execrows
DELETE FROM gifts WHERE id = $1;

-- name: LastReceipt :one
SELECT coalesce(max(number), 0)::bigint FROM receipts WHERE reader_id = $1;

-- name: AddReceipt :exec
INSERT INTO receipts (reader_id, number) VALUES ($1, $2);
