// Package pgxgate puts a gate in front of a pgxpool, as its tracer.
package pgxgate

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/sqlock/sqlock/internal/explore/gate"
)

// A Server is the argument of pgxpool.New.
type Server struct{ DSN string }

func (s Server) config(at gate.Place) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(s.DSN)
	if err == nil && at.Database != "" {
		config.ConnConfig.Database = at.Database
	}
	return config, err
}

// OpenOwn implements gate.Server.
func (s Server) OpenOwn(at gate.Place) (*sql.DB, error) {
	config, err := s.config(at)
	if err != nil {
		return nil, err
	}
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec // A statement that a cache kept could outlive its tables.
	return stdlib.OpenDB(*config.ConnConfig), nil
}

// OpenGated implements gate.Server.
func (s Server) OpenGated(ctx context.Context, at gate.Place, through gate.Gate) (gate.Pool[*pgxpool.Pool], error) {
	config, err := s.config(at)
	if err != nil {
		return gate.Pool[*pgxpool.Pool]{}, err
	}
	// A connection that is made in the background would count as one in use.
	config.ConnConfig.Tracer, config.MinConns, config.MinIdleConns = tracer{through}, 0, 0
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return gate.Pool[*pgxpool.Pool]{}, err
	}
	inUse := func() int { return int(pool.Stat().AcquiredConns()) }
	closePool := func() {
		if inUse() > 0 {
			go pool.Close() // It waits for them.
			return
		}
		pool.Close()
	}
	if err := requireDirect(ctx, pool); err != nil {
		closePool()
		return gate.Pool[*pgxpool.Pool]{}, err
	}
	return gate.Pool[*pgxpool.Pool]{DB: pool, InUse: inUse, Close: closePool}, nil
}

func requireDirect(ctx context.Context, pool *pgxpool.Pool) error {
	return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		var session int64
		if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeExec).Scan(&session); err != nil {
			return err
		}
		return gate.RequireDirect(int64(conn.Conn().PgConn().PID()), session)
	})
}
