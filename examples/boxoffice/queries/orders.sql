-- name: CreateOrder :one
INSERT INTO orders (event_id, total)
SELECT events.id, price * sqlc.arg(seats)::integer FROM events WHERE events.id = sqlc.arg(event_id)
RETURNING *;

-- name: IssueTickets :copyfrom
INSERT INTO tickets (order_id, guest) VALUES ($1, $2);

-- name: ListGuests :many
SELECT guest FROM tickets JOIN orders ON orders.id = order_id WHERE event_id = $1 ORDER BY guest;
