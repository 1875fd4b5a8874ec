-- name: CountNotes :one
SELECT count(*) FROM notes WHERE tenant = ? AND wallet = ?;
