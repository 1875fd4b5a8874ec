-- name: UnitsSold :one
SELECT CAST(COALESCE(SUM(quantity), 0) AS INTEGER) FROM orders WHERE product_id = ?;

-- name: SetNote :exec
-- sqlock: versioned
UPDATE orders SET note = ? WHERE id = ?;

-- name: CancelOrder :exec
-- sqlock: versioned
DELETE FROM orders WHERE id = ?;

-- name: ListOrderLines :many
-- sqlock: portable
SELECT * FROM order_lines WHERE order_id = ? ORDER BY line;
