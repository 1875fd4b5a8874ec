-- name: CountLetters :one
-- sqlock: portable
SELECT count(*) FROM letters;
