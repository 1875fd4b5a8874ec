module github.com/sqlock/sqlock/gen

go 1.26.0

require (
	github.com/google/uuid v1.6.0
	github.com/sqlock/sqlock v0.0.0
	github.com/sqlc-dev/pqtype v0.3.0
)

replace github.com/sqlock/sqlock => ../
