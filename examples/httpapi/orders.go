package main

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/google/uuid"

	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/retry"
)

type newOrder struct {
	ProductID uuid.UUID `json:"product_id"`
	Buyer     string    `json:"buyer"`
	Quantity  int32     `json:"quantity"`
}

func (o newOrder) check() error {
	if !isText(o.Buyer, 255) || o.Quantity < 1 || o.Quantity > 1000 {
		return invalid("an order needs a buyer of up to 255 characters, and a quantity from 1 to 1,000")
	}
	return nil
}

// A placedOrder is the response, which a repeated request gets too.
type placedOrder struct {
	ID int64 `json:"id"`
	newOrder
	UnitPrice string `json:"unit_price"`
}

func (a api) placeOrder(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[newOrder](r)
	if err != nil {
		return err
	}
	key := r.Header.Get("Idempotency-Key")
	if !isText(key, 200) {
		return invalid("an order needs an Idempotency-Key of up to 200 characters")
	}

	// The decoded order is compared, so that a client may space its JSON differently.
	request, err := json.Marshal(body)
	if err != nil {
		return err
	}
	// Keys belong to the whole database, so a service with accounts puts the caller's in the prefix too.
	placed, _, err := retry.Once(r.Context(), a.runner, "order:"+key, request, func(ctx context.Context, _ *retry.Tx) (placedOrder, error) {
		return a.buy(ctx, body)
	})
	if err == nil {
		reply(w, http.StatusCreated, placed)
	}
	return err
}

// buy runs in the transaction that ctx carries.
func (a api) buy(ctx context.Context, o newOrder) (placedOrder, error) {
	product, err := a.store.Products.Get(ctx, o.ProductID)
	if err != nil {
		return placedOrder{}, err
	}
	if _, err := a.store.Stocks.AddQuantity(ctx, shop.StockKey{ProductID: product.ID, Warehouse: warehouse}, -int64(o.Quantity)); err != nil {
		return placedOrder{}, err
	}
	order, err := a.store.Orders.Insert(ctx, shop.InsertOrderParams{ProductID: product.ID, Buyer: o.Buyer, Quantity: o.Quantity, UnitPrice: product.Price})
	return placedOrder{ID: order.ID, newOrder: o, UnitPrice: order.UnitPrice}, err
}
