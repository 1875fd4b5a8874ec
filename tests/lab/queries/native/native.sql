-- name: AddNote :one
INSERT INTO notes (id, text) VALUES ($1, $2) RETURNING *;

-- name: AddNoteRange :many
INSERT INTO notes (id, text) SELECT n, sqlc.arg(text) FROM generate_series(sqlc.arg(first)::bigint, sqlc.arg(last)::bigint) AS n RETURNING id;

-- name: AddNoteBatch :batchexec
INSERT INTO notes (id, text, tag) VALUES ($1, $2, $3);

-- name: AddAndReturnNotes :batchone
INSERT INTO notes (id, text, tag) VALUES ($1, $2, $3) RETURNING id;

-- name: NotesUpTo :batchmany
SELECT id FROM notes WHERE id <= $1 ORDER BY id;

-- name: CopyNotes :copyfrom
INSERT INTO notes (id, text) VALUES ($1, $2);

-- name: GetBooking :one
-- sqlock: for_update
SELECT * FROM bookings WHERE id = $1;

-- name: RelabelTill :one
-- sqlock: versioned
UPDATE tills SET label = $2 WHERE id = $1 RETURNING *;

-- name: BookingsDuring :many
-- sqlock: portable
SELECT * FROM bookings WHERE nights && sqlc.arg(period)::tstzrange AND guests && sqlc.arg(guests)::text[] ORDER BY nights;

-- name: LongestNotice :one
-- sqlock: portable
SELECT max(notice)::interval AS notice, sum(total)::numeric AS total FROM bookings;

-- name: ExtendNotice :execresult
-- sqlock: portable
UPDATE bookings SET notice = notice + sqlc.arg(more)::interval, version = version + 1;
