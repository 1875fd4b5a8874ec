// Boxoffice is a ticket service in the style of most sqlc projects: pgx/v5, a pgxpool and
// PostgreSQL only. `make demo-boxoffice` runs it on a throwaway database.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
)

const usage = `Serving until Ctrl-C. Try:

curl %[1]s/events -d '{"title": "Encore", "price": 12.50, "seats_left": 2}'
curl %[1]s/events/1/orders -H 'Idempotency-Key: a' -d '{"guests": ["Ann", "Bo"]}'
curl %[1]s/events/1/guests
`

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "where to listen")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := withDatabase(ctx, func(pool *pgxpool.Pool) error { return serve(ctx, pool, *address) })
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(ctx context.Context, pool *pgxpool.Pool, address string) error {
	o, err := newOffice(ctx, pool)
	if err != nil {
		return err
	}
	server := &http.Server{Addr: address, Handler: o.routes(), ReadHeaderTimeout: 5 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	fmt.Printf(usage, address)
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// withDatabase calls use with a pool on a new database, which it drops afterwards.
func withDatabase(ctx context.Context, use func(*pgxpool.Pool) error) (err error) {
	variable := scratch.Variable(sqlock.PostgreSQL)
	server := scratch.Server{Dialect: sqlock.PostgreSQL, DSN: os.Getenv(variable)}
	if server.DSN == "" {
		return fmt.Errorf("there is no PostgreSQL server: use `make demo-boxoffice`, or set %s", variable)
	}
	database, err := server.Create(ctx, "examples/boxoffice/schema")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Drop()) }()
	pool, err := pgxpool.New(ctx, database.DSN)
	if err != nil {
		return err
	}
	defer pool.Close()
	return use(pool)
}
