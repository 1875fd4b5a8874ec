-- name: EmptyBaskets :exec
DELETE FROM baskets;
