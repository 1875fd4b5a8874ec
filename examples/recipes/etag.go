package recipes

import (
	"context"

	"github.com/sqlock/sqlock/examples/recipes/gen/store"
	"github.com/sqlock/sqlock/retry"
)

// EditOrder saves an address and some lines, unless the order or any of its lines has changed since etag. It returns the new ETag.
func (s *Service) EditOrder(ctx context.Context, id, etag int64, address string, lines []store.InsertOrderLineParams) (int64, error) {
	return retry.Value(ctx, s.runner, func(ctx context.Context, _ *retry.Tx) (int64, error) {
		O := store.OrderColumns
		if _, err := s.store.Orders.Patch(ctx, id, O.Version.Is(etag), O.Address.To(address)); err != nil {
			return 0, err // sqlock.ErrStale, for which HTTP has 412
		}
		for _, line := range lines {
			line.OrderID = id
			if _, err := s.store.OrderLines.Put(ctx, line); err != nil {
				return 0, err
			}
		}
		order, err := s.store.Orders.Get(ctx, id)
		return order.Version, err
	})
}
