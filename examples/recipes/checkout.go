package recipes

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/sqlock/sqlock/examples/recipes/gen/store"
	"github.com/sqlock/sqlock/retry"
)

// A Cart has an address, and a quantity for each product.
type Cart struct {
	Address string
	Items   map[int64]int64
}

// Checkout places an order for the whole cart, or for none of it. A repeat of the request gets the same order.
func (s *Service) Checkout(ctx context.Context, requestID string, cart Cart) (int64, error) {
	body, err := json.Marshal(cart)
	if err != nil {
		return 0, err
	}
	orderID, _, err := retry.Once(ctx, s.runner, requestID, body, func(ctx context.Context, _ *retry.Tx) (int64, error) {
		order, err := s.store.Orders.Insert(ctx, store.InsertOrderParams{Address: cart.Address})
		if err != nil {
			return 0, err
		}
		for _, product := range slices.Sorted(maps.Keys(cart.Items)) {
			quantity := cart.Items[product]
			if quantity < 1 {
				return 0, ErrQuantity
			}
			if _, err := s.store.Products.AddStock(ctx, product, -quantity); err != nil {
				return 0, err // sqlock.ErrCondition, if too few are left
			}
			line := store.InsertOrderLineParams{OrderID: order.ID, ProductID: product, Quantity: quantity}
			if _, err := s.store.OrderLines.Insert(ctx, line); err != nil {
				return 0, err
			}
		}
		return order.ID, nil
	})
	return orderID, err
}
