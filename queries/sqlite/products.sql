-- name: GetProduct :one
-- sqlock: for_update, for_share
SELECT * FROM products WHERE id = ?;

-- name: SetPrice :exec
-- sqlock: versioned
UPDATE products SET price = ? WHERE id = ?;

-- name: RenameProduct :one
-- sqlock: versioned
UPDATE products SET name = ? WHERE id = ? RETURNING *;
