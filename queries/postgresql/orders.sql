-- name: UnitsSold :one
SELECT CAST(COALESCE(SUM(quantity), 0) AS bigint) FROM orders WHERE product_id = $1;

-- name: SetNote :exec
-- sqlock: versioned
UPDATE orders SET note = $1 WHERE id = $2;

-- name: CancelOrder :exec
-- sqlock: versioned
DELETE FROM orders WHERE id = $1;

-- name: ListOrderLines :many
-- sqlock: portable
SELECT * FROM order_lines WHERE order_id = $1 ORDER BY line;
