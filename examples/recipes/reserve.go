package recipes

import (
	"context"
	"database/sql"
	"time"

	"github.com/sqlock/sqlock/examples/recipes/gen/store"
	"github.com/sqlock/sqlock/retry"
)

// Reserve takes units out of the stock for a time.
func (s *Service) Reserve(ctx context.Context, product int64, quantity int64, term time.Duration) (store.Hold, error) {
	if quantity < 1 {
		return store.Hold{}, ErrQuantity
	}
	return retry.Value(ctx, s.runner, func(ctx context.Context, _ *retry.Tx) (store.Hold, error) {
		if _, err := s.store.Products.AddStock(ctx, product, -quantity); err != nil {
			return store.Hold{}, err
		}
		hold, err := s.store.Holds.Insert(ctx, store.InsertHoldParams{ProductID: product, Quantity: quantity})
		if err != nil {
			return hold, err
		}
		return s.store.Holds.Patch(ctx, hold.ID, store.HoldColumns.Expires.ToNow(term))
	})
}

// Confirm makes a hold final, or gives sqlock.ErrCondition if its units have gone back.
func (s *Service) Confirm(ctx context.Context, hold int64) error {
	H := store.HoldColumns
	_, err := s.store.Holds.Patch(ctx, hold, H.State.In("held", "confirmed"), H.State.To("confirmed"))
	return err
}

// Expire gives back the units of up to 100 holds whose time has passed.
func (s *Service) Expire(ctx context.Context) error {
	return s.store.Tx(ctx, func(ctx context.Context, tx *store.Tx) error {
		holds, err := tx.Holds.ClaimExpired(ctx, 100)
		for _, hold := range holds {
			if _, err := tx.Products.AddStock(ctx, hold.ProductID, hold.Quantity); err != nil {
				return err
			}
		}
		return err
	}, retry.Isolation(sql.LevelReadCommitted))
}
