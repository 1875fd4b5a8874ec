package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/google/uuid"

	"github.com/sqlock/sqlock"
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

// A placedOrder is both the response and the receipt.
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

	// Keys belong to the whole database, so a service with accounts puts the caller's in the prefix too.
	key = "order:" + key

	var placed placedOrder
	err = a.store.Tx(r.Context(), func(ctx context.Context, tx *shop.Tx) (err error) {
		if placed, err = buy(ctx, tx, body); err != nil {
			return err
		}
		receipt, err := json.Marshal(placed)
		return errors.Join(err, tx.SetReceipt(receipt))
	}, retry.IdempotencyKey(key))

	if applied, ok := errors.AsType[*sqlock.AlreadyAppliedError](err); ok && applied.Key == key {
		if err = json.Unmarshal(applied.Receipt, &placed); err == nil && placed.newOrder != body {
			return refusal{http.StatusUnprocessableEntity, "the Idempotency-Key was used for another order"}
		}
	}
	if err == nil {
		reply(w, http.StatusCreated, placed)
	}
	return err
}

func buy(ctx context.Context, tx *shop.Tx, o newOrder) (placedOrder, error) {
	product, err := tx.Products.Get(ctx, o.ProductID)
	if err != nil {
		return placedOrder{}, err
	}
	if _, err := tx.Stocks.AddQuantity(ctx, shop.StockKey{ProductID: product.ID, Warehouse: warehouse}, -int64(o.Quantity)); err != nil {
		return placedOrder{}, err
	}
	order, err := tx.Orders.Insert(ctx, shop.InsertOrderParams{ProductID: product.ID, Buyer: o.Buyer, Quantity: o.Quantity, UnitPrice: product.Price})
	return placedOrder{ID: order.ID, newOrder: o, UnitPrice: order.UnitPrice}, err
}
