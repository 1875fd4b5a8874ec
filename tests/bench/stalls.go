package main

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/lab/gen/books"
)

// Beside these contenders' payments, one more caller keeps making a call that shares no row with them, and waits until its deadline.
const (
	besideParent = "sqlock CombinedTx, it waits for a parent row"
	besideTable  = "sqlock CombinedTx, it waits for a table"
	besideKey    = "sqlock CombinedTx, it waits for a key"

	heldKey       = "held"
	stallDeadline = 500 * time.Millisecond
)

// Each round has its own holder. While that is open PostgreSQL keeps every version of a row, which would slow the next contender too.
var paymentsBesideStall = work{prepareRound: holdForStalls, total: payments.total}

// holdForStalls holds a fund, the table of transfers and an idempotency key.
func holdForStalls(ctx context.Context, v *venue) (end func(), _ error) {
	holding, err := open(v.server)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var holder sync.WaitGroup
	end = func() { cancel(); holder.Wait(); holding.close() }
	runner, err := retry.New(ctx, holding.db, retry.Config{})
	if err != nil {
		return end, err
	}
	held := make(chan error, 2)
	holder.Go(func() {
		held <- books.New(runner).Tx(ctx, func(ctx context.Context, tx *books.Tx) error {
			held <- errorOf(tx.Funds.Lock(ctx, heldFund))
			<-ctx.Done()
			return ctx.Err()
		}, retry.IdempotencyKey(heldKey), retry.MaxAttempts(1))
	})
	if err := <-held; err != nil {
		return end, err
	}
	// The lock lasts until the pool is closed, since nothing else uses this connection.
	lock := "LOCK TABLES transfers WRITE"
	if v.dialect == sqlock.PostgreSQL {
		lock = "BEGIN; LOCK transfers"
	}
	return end, errorOf(holding.db.ExecContext(ctx, lock))
}

func addStalledPayments(store *books.Store, all map[string]operation) {
	beside := func(callback func(*books.CombinedTx) error, opts ...retry.Option) operation {
		var stalled atomic.Bool
		return func(ctx context.Context, from int64) error {
			if stalled.CompareAndSwap(false, true) {
				go func() {
					defer stalled.Store(false)
					ctx, cancel := context.WithTimeout(ctx, stallDeadline)
					defer cancel()
					_ = store.CombinedTx(ctx, books.CombinedKeys{}, callback, opts...)
				}()
			}
			return all[combinedPayment](ctx, from)
		}
	}
	all[besideParent] = beside(func(tx *books.CombinedTx) error {
		tx.Postings.Insert(books.InsertPostingParams{FundID: heldFund, Amount: "0", Balance: "0"})
		return nil
	})
	all[besideTable] = beside(func(tx *books.CombinedTx) error {
		tx.Transfers.Insert(books.InsertTransferParams{Reference: rand.Text(), Amount: "0"})
		return nil
	})
	// It fails once it has the key, which is then free for the next round.
	all[besideKey] = beside(func(*books.CombinedTx) error { return context.Canceled }, retry.IdempotencyKey(heldKey))
}
