-- name: ListFirings :many
SELECT row_id, what FROM firings ORDER BY row_id, id;
