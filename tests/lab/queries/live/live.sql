-- name: CountMeters :one
SELECT count(*) FROM meters;
