-- name: ListClientEntries :many
SELECT * FROM client_entries ORDER BY id;
