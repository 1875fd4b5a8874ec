-- name: CountHistory :one
SELECT count(*) FROM pgbench_history;
