// Package sale lets many buyers race for few units.
package sale

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/mysql"
	"github.com/sqlock/sqlock/gen/postgresql"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/gen/sqlite"
	"github.com/sqlock/sqlock/retry"
)

// A Sale is how many buyers, of 1 to 3 units each, race for how many units.
type Sale struct {
	Buyers int
	Units  int32
}

// A Result is what the database held afterwards.
type Result struct {
	Sold, Left int64
	// Oversold is how many units were sold that the stock did not lose.
	Oversold int64
	// Promised is how many units the buyers were told that they got.
	Promised int64
	Retries  int64
	Time     time.Duration
}

// Exact reports whether every unit is accounted for.
func (r Result) Exact() bool { return r.Oversold == 0 && r.Left >= 0 && r.Promised == r.Sold }

// Run holds the sale on a new product.
func (s Sale) Run(ctx context.Context, runner *retry.Runner, strategy Strategy) (result Result, err error) {
	store := shop.New(runner)
	product, err := store.Products.Insert(ctx, shop.InsertProductParams{SKU: strategy.Name, Name: "Concert ticket", Price: new("49.00")})
	if err != nil {
		return result, err
	}
	key := shop.StockKey{ProductID: product.ID, Warehouse: "main"}
	if _, err := store.Stocks.Insert(ctx, shop.InsertStockParams{ProductID: key.ProductID, Warehouse: key.Warehouse, Quantity: &s.Units}); err != nil {
		return result, err
	}

	var attempts, promised atomic.Int64
	var buyers sync.WaitGroup
	errs := make([]error, s.Buyers)
	doors := make(chan struct{})
	for i := range s.Buyers {
		buyers.Go(func() {
			<-doors
			order := shop.InsertOrderParams{ProductID: product.ID, Buyer: "buyer", Quantity: int32(i%3 + 1), UnitPrice: product.Price}
			err := strategy.buy(ctx, runner, store, key, order, &attempts)
			if err == nil {
				promised.Add(int64(order.Quantity))
			} else if !errors.Is(err, ErrSoldOut) {
				errs[i] = err
			}
		})
	}
	start := time.Now()
	close(doors)
	buyers.Wait()
	result = Result{Time: time.Since(start), Promised: promised.Load(), Retries: attempts.Load() - int64(s.Buyers)}
	for _, err := range errs {
		if err != nil {
			return result, err
		}
	}

	unitsSold := mysql.New(runner).UnitsSold
	switch runner.Dialect() {
	case sqlock.PostgreSQL:
		unitsSold = postgresql.New(runner).UnitsSold
	case sqlock.SQLite:
		unitsSold = sqlite.New(runner).UnitsSold
	}
	if result.Sold, err = unitsSold(ctx, product.ID); err != nil {
		return result, err
	}
	stock, err := store.Stocks.Get(ctx, key)
	result.Left = int64(stock.Quantity)
	result.Oversold = result.Sold + result.Left - int64(s.Units)
	return result, err
}
