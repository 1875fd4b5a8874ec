package queue

import (
	"context"
	"errors"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/shop"
)

// Announce adds an event to the outbox, in the transaction that changes its order. Since it holds
// the order first, the order's events get their ids in the order in which they commit.
func Announce(ctx context.Context, tx *shop.Tx, orderID int64, message string) error {
	if _, err := tx.Orders.Lock(ctx, orderID); err != nil {
		return err
	}
	_, err := tx.OrderEvents.Insert(ctx, shop.InsertOrderEventParams{OrderID: orderID, Message: message})
	return err
}

// Relay delivers up to limit events, each of them its order's next, and returns how many it has taken.
// If a delivery fails, or the worker dies, the event comes again after the lease, before any later one.
func Relay(ctx context.Context, store *shop.Store, limit int, lease time.Duration, deliver func(context.Context, shop.OrderEvent) error) (int, error) {
	// Once the lease has ended, another worker may be past this event, so it must not go out.
	leased, cancel := context.WithTimeout(ctx, lease)
	defer cancel()
	events, err := store.OrderEvents.ClaimNext(ctx, limit, shop.ClaimNextOrderEventParams{Lease: lease})
	for _, event := range events {
		if err := leased.Err(); err != nil {
			return len(events), err
		}
		if err := deliver(leased, event); err != nil {
			return len(events), err
		}
		if err := store.OrderEvents.DeleteByKey(ctx, event.ID); err != nil && !errors.Is(err, sqlock.ErrNotFound) {
			return len(events), err
		}
	}
	return len(events), err
}
