-- name: ListPostings :many
SELECT * FROM postings ORDER BY id;
