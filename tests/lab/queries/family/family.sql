-- name: ListCartItems :many
SELECT * FROM cart_items ORDER BY id;
