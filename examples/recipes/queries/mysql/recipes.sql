-- name: CountOverlaps :one
-- sqlock: portable
SELECT count(*) FROM bookings WHERE room_id = sqlc.arg(room_id) AND starts < sqlc.arg(ends) AND ends > sqlc.arg(starts);
