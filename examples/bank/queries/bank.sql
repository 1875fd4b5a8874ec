-- name: ListEntries :many
SELECT * FROM entries ORDER BY id;
