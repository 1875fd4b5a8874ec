package main

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/boxoffice/db"
	"github.com/sqlock/sqlock/examples/boxoffice/store"
	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
)

// An office sells tickets. Its sqlc queries and its repositories share one runner, and so their transactions.
type office struct {
	runner  *pgxtx.Runner
	queries *db.Queries
	store   *store.Store
}

func newOffice(ctx context.Context, pool *pgxpool.Pool) (*office, error) {
	runner, err := pgxtx.New(ctx, pool, retry.Config{})
	if err != nil {
		return nil, err
	}
	return &office{runner: runner, queries: db.New(runner), store: store.New(runner.Runner)}, runner.Install(ctx)
}

// sell takes the seats and issues the tickets, or does neither. A request that comes again gets the first one's order.
func (o *office) sell(ctx context.Context, requestID string, eventID int64, guests []string) (db.Order, error) {
	order, err := pgxtx.Value(ctx, o.runner, func(ctx context.Context, tx *pgxtx.Tx) (db.Order, error) {
		if _, err := o.store.Events.AddSeatsLeft(ctx, eventID, -int64(len(guests))); err != nil {
			return db.Order{}, err
		}
		order, err := o.queries.CreateOrder(ctx, db.CreateOrderParams{EventID: eventID, Seats: int32(len(guests))})
		if err != nil {
			return order, err
		}
		tickets := make([]db.IssueTicketsParams, len(guests))
		for i, guest := range guests {
			tickets[i] = db.IssueTicketsParams{OrderID: order.ID, Guest: guest}
		}
		if _, err := o.queries.IssueTickets(ctx, tickets); err != nil {
			return order, err
		}
		receipt, err := json.Marshal(order)
		return order, errors.Join(err, tx.SetReceipt(receipt))
	}, retry.IdempotencyKey(requestID))

	var repeated *sqlock.AlreadyAppliedError
	if errors.As(err, &repeated) {
		err = json.Unmarshal(repeated.Receipt, &order)
	}
	return order, err
}
