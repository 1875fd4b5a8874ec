-- name: CountPeople :one
SELECT count(*) FROM people;
