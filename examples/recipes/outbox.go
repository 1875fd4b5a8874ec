package recipes

import (
	"context"
	"errors"
	"time"

	"github.com/sqlock/sqlock/examples/recipes/gen/store"
)

// Redirect changes an order's address, and announces that if it commits.
func (s *Service) Redirect(ctx context.Context, order int64, address string) error {
	return s.store.Tx(ctx, func(ctx context.Context, tx *store.Tx) error {
		if _, err := tx.Orders.Patch(ctx, order, store.OrderColumns.Address.To(address)); err != nil {
			return err
		}
		_, err := tx.Events.Insert(ctx, store.InsertEventParams{OrderID: order, Message: address})
		return err
	})
}

// Relay sends the next event of up to 10 orders. Any number of workers can call it.
func (s *Service) Relay(ctx context.Context, send func(context.Context, store.Event) error) error {
	const lease = time.Minute
	ctx, cancel := context.WithTimeout(ctx, lease) // After that, another worker may be past these events.
	defer cancel()
	events, err := s.store.Events.ClaimNext(ctx, 10, store.ClaimNextEventParams{Lease: lease})
	for _, event := range events {
		failure := ctx.Err()
		if failure == nil {
			failure = send(ctx, event)
		}
		if failure == nil {
			failure = s.store.Events.DeleteByKey(ctx, event.ID)
		}
		err = errors.Join(err, failure) // The other orders go on.
	}
	return err
}
