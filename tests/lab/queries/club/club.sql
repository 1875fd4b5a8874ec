-- name: CountEvents :one
SELECT count(*) FROM events;
