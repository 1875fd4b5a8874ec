package pgxtest

import (
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sqlock/sqlock/internal/explore/gate/pgxgate"
	"github.com/sqlock/sqlock/sqlocktest"
)

// OnPool is [sqlocktest.OnSQL] for actors that take a pgxpool. It takes the argument of [pgxpool.New].
// A batch or a COPY is one step.
func OnPool(dsn string) sqlocktest.Server[*pgxpool.Pool] { return pgxgate.Server{DSN: dsn} }
