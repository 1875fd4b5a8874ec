-- name: GetStock :one
-- sqlock: for_update
SELECT * FROM stocks WHERE product_id = ? AND warehouse = ?;

-- name: ListStocks :many
-- sqlock: for_update
SELECT * FROM stocks WHERE product_id = ? ORDER BY warehouse;
