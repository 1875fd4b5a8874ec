package scratch

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// poolSize fits well within any server's default limit on connections.
const poolSize = 16

// Main runs an example on an empty shop on each server, and exits with 1 if it fails on any.
// If the example imports a driver for SQLite, it runs there too, and needs no server.
func Main(example func(ctx context.Context, db *sql.DB) error) { MainWith(ShopSchema, example) }

// MainWith is Main for an example that has a schema of its own.
func MainWith(schema string, example func(ctx context.Context, db *sql.DB) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	servers, err := Servers()
	if slices.Contains(sql.Drivers(), sqliteDriver()) {
		servers, err = append([]Server{SQLite()}, servers...), nil
	}
	for _, server := range servers {
		if ctx.Err() == nil {
			err = errors.Join(err, server.WithSchema(ctx, schema, example))
		}
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// WithShop calls use with a pool on an empty shop, which it drops afterwards.
func (s Server) WithShop(ctx context.Context, use func(ctx context.Context, db *sql.DB) error) error {
	return s.WithSchema(ctx, ShopSchema, use)
}

// WithSchema is WithShop for the tables in another folder.
func (s Server) WithSchema(ctx context.Context, schema string, use func(ctx context.Context, db *sql.DB) error) (err error) {
	database, err := s.Create(ctx, schema)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Drop()) }()
	db, err := database.Open()
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)
	if err := use(ctx, db); err != nil {
		return fmt.Errorf("%s: %w", s.Dialect, err)
	}
	return nil
}
