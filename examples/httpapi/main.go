// Httpapi is the shop as an HTTP service, on any of the engines.
//
//	POST /products       {"sku", "name", "price", "stock"}
//	GET  /products/{id}  its ETag is the version
//	PUT  /products/{id}  {"name", "price"}, with If-Match; 412 if someone else was quicker
//	POST /orders         {"product_id", "buyer", "quantity"}, with Idempotency-Key; 409 when sold out
//	GET  /orders/{id}    the order with its lines, under one ETag
//	PUT  /orders/{id}    {"buyer", "lines": [{"address", "quantity"}]}, with If-Match; 412 if the order or a line has changed
//	PUT  /orders/{id}/lines/{line}  {"address", "quantity"}; 409 if the lines would have more units than the order
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/retry"
)

const (
	// keepKeysFor is how long a client may repeat a request.
	keepKeysFor = 24 * time.Hour
	// drainFor covers the runner's SettleTimeout.
	drainFor = 40 * time.Second
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the address to listen on")
	engine := flag.String("engine", "postgresql", "postgresql, mysql or mariadb: an empty shop is made on that SQLOCK_*_DSN, and dropped at the end")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *address, sqlock.Dialect(*engine))
	if stop(); err != nil {
		slog.Error("stopped", "error", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, address string, engine sqlock.Dialect) error {
	servers, err := scratch.Servers()
	i := slices.IndexFunc(servers, func(s scratch.Server) bool { return s.Dialect == engine })
	if i < 0 {
		return errors.Join(err, errors.New(scratch.Variable(engine)+" is not set"))
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	return servers[i].WithShop(ctx, func(ctx context.Context, db *sql.DB) error { return serve(ctx, db, listener) })
}

// serve runs until ctx ends, and then finishes the requests that it has begun.
func serve(ctx context.Context, db *sql.DB, listener net.Listener) error {
	runner, err := retry.New(ctx, db, retry.Config{Ledger: true, Observer: observe.Log(nil)})
	if err != nil {
		return err
	}
	if err := runner.Install(ctx); err != nil {
		return err
	}
	server := &http.Server{Handler: api{runner, shop.New(runner)}.routes(), ReadTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	slog.Info("listening", "address", "http://"+listener.Addr().String())

	for hourly := time.Tick(time.Hour); ; {
		select {
		case <-hourly:
			if _, err := runner.Prune(ctx, keepKeysFor); err != nil {
				slog.Warn("old keys were not pruned", "error", err)
			}
		case err := <-failed:
			return err
		case <-ctx.Done():
			draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainFor)
			defer cancel()
			return server.Shutdown(draining)
		}
	}
}
