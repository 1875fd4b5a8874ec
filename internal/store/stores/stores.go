// Package stores picks the store for a server. It is the only package that knows them all.
package stores

import (
	"fmt"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/store/mysql"
	"github.com/sqlock/sqlock/internal/store/postgresql"
	"github.com/sqlock/sqlock/internal/store/sqlite"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// Open returns a described table on a pool's server, or the reason why it cannot be used there.
func Open(pool *txn.Pool, d *table.Description, model table.Model) (_ *store.Table, err error) {
	var native value.NativeTypes
	if d.PGX {
		if native, err = NativeTypes(pool, d.Name); err != nil {
			return nil, err
		}
	}
	server := pool.Engine()
	layout := engine.Choose(server, d.PostgreSQL, d.MySQL, d.SQLite)
	if layout == nil {
		return nil, fmt.Errorf("sqlock: %s was not generated for %s; add a sql entry for that engine and run sqlock generate", d.Name, server.Name)
	}
	return store.New(server, engine.Choose(server, postgresql.New, mysql.New, sqlite.New)(server), d, layout, model, native), nil
}

// NativeTypes fails unless the pool can serve what was generated for pgx.
func NativeTypes(pool *txn.Pool, name string) (value.NativeTypes, error) {
	types, ok := pool.Backend().(value.NativeTypes)
	if !ok {
		return nil, fmt.Errorf("sqlock: %s was generated with `driver: pgx`, but the runner is on database/sql; "+
			"make the runner with pgxtx.New, or generate without that setting", name)
	}
	return types, nil
}
