package sale

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
)

// ErrSoldOut means that fewer units are left than a buyer wants.
var ErrSoldOut = errors.New("sold out")

// A Strategy is a way to take units from a stock.
type Strategy struct {
	Name      string
	Protected bool
	Take      func(ctx context.Context, tx *shop.Tx, key shop.StockKey, units int32) error
}

const unprotected = "unprotected"

// Strategies are the same Go code on every engine.
var Strategies = []Strategy{
	{Name: unprotected, Take: inTransaction},
	{Name: "version column", Protected: true, Take: checkVersion},
	{Name: "FOR UPDATE", Protected: true, Take: lockRow},
	{Name: "named lock", Protected: true, Take: lockName},
	{Name: "guarded counter", Protected: true, Take: addToCounter},
}

// buy takes an order's units and stores the order.
func (s Strategy) buy(ctx context.Context, runner *retry.Runner, store *shop.Store, key shop.StockKey, order shop.InsertOrderParams, attempts *atomic.Int64) error {
	// SQLite runs one transaction at a time, so there the bug is to use none.
	if s.Name == unprotected && runner.Dialect() == sqlock.SQLite {
		attempts.Add(1)
		if err := readThenWrite(ctx, store.Stocks, runner, key, order.Quantity); err != nil {
			return err
		}
		_, err := store.Orders.Insert(ctx, order)
		return err
	}
	return store.Tx(ctx, func(ctx context.Context, tx *shop.Tx) error {
		attempts.Add(1)
		if err := s.Take(ctx, tx, key, order.Quantity); err != nil {
			return err
		}
		_, err := tx.Orders.Insert(ctx, order)
		return err
	})
}

func inTransaction(ctx context.Context, tx *shop.Tx, key shop.StockKey, units int32) error {
	return readThenWrite(ctx, tx.Stocks.StockRepository, tx, key, units)
}

// readThenWrite is the bug: a transaction alone does not stop another buyer from
// reading the same quantity.
func readThenWrite(ctx context.Context, stocks shop.StockRepository, db sqlock.DBTX, key shop.StockKey, units int32) error {
	stock, err := stocks.Get(ctx, key)
	if err != nil {
		return err
	}
	if stock.Quantity < units {
		return ErrSoldOut
	}
	// The engines' placeholders differ, and these values are our own number and uuid.
	_, err = db.ExecContext(ctx, fmt.Sprintf("UPDATE stocks SET quantity = %d WHERE product_id = '%s'", stock.Quantity-units, key.ProductID))
	return err
}

// checkVersion holds no lock while it decides. If another buyer was quicker,
// Update gives ErrStale and the runner tries the transaction again.
func checkVersion(ctx context.Context, tx *shop.Tx, key shop.StockKey, units int32) error {
	stock, err := tx.Stocks.Get(ctx, key)
	if err != nil {
		return err
	}
	return subtract(ctx, tx, stock, units)
}

// lockRow makes the other buyers wait.
func lockRow(ctx context.Context, tx *shop.Tx, key shop.StockKey, units int32) error {
	stock, err := tx.Stocks.Lock(ctx, key)
	if err != nil {
		return err
	}
	return subtract(ctx, tx, stock, units)
}

// lockName protects even readThenWrite, as long as every writer takes the name.
func lockName(ctx context.Context, tx *shop.Tx, key shop.StockKey, units int32) error {
	if err := pessimistic.LockName(ctx, tx, "stock:"+key.ProductID.String()); err != nil {
		return err
	}
	return inTransaction(ctx, tx, key, units)
}

// addToCounter reads nothing: the counter's lower bound does the check.
func addToCounter(ctx context.Context, tx *shop.Tx, key shop.StockKey, units int32) error {
	_, err := tx.Stocks.AddQuantity(ctx, key, -int64(units))
	if errors.Is(err, sqlock.ErrCondition) {
		return ErrSoldOut
	}
	return err
}

func subtract(ctx context.Context, tx *shop.Tx, stock shop.Stock, units int32) error {
	if stock.Quantity < units {
		return ErrSoldOut
	}
	stock.Quantity -= units
	_, err := tx.Stocks.Update(ctx, stock)
	return err
}
