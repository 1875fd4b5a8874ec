package main

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sqlock/sqlock/examples/boxoffice/db"
	"github.com/sqlock/sqlock/examples/boxoffice/store"
	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
)

// The code of docs/pgx.md.
func TestTheManualsPgxCode(t *testing.T) {
	withPool(t, func(pool *pgxpool.Pool) error {
		ctx, eventID := t.Context(), int64(1)
		if _, err := pool.Exec(ctx, "INSERT INTO events (title, price, seats_left) VALUES ('Encore', 5, 3)"); err != nil {
			return err
		}

		runner, err := pgxtx.New(ctx, pool, retry.Config{}) // your *pgxpool.Pool
		if err != nil {
			return err
		}

		q := db.New(runner)           // sqlc's package
		s := store.New(runner.Runner) // sqlock's

		err = runner.Do(ctx, func(ctx context.Context, _ *pgxtx.Tx) error {
			if _, err := s.Events.AddSeatsLeft(ctx, eventID, -2); err != nil {
				return err
			}
			_, err := q.CreateOrder(ctx, db.CreateOrderParams{EventID: eventID, Seats: 2})
			return err
		})
		if err != nil {
			return err
		}

		var ordersSeen int
		enqueue := func(ctx context.Context, tx pgx.Tx) error {
			return tx.QueryRow(ctx, "SELECT count(*) FROM orders").Scan(&ordersSeen)
		}
		err = runner.Do(ctx, func(ctx context.Context, tx *pgxtx.Tx) error {
			return enqueue(ctx, tx.PGX()) // func(context.Context, pgx.Tx) error
		})
		event, getErr := s.Events.Get(ctx, eventID)
		if event.SeatsLeft != 1 || ordersSeen != 1 {
			t.Errorf("%d seats are left after %d orders", event.SeatsLeft, ordersSeen)
		}
		return errors.Join(err, getErr)
	})
}
