// Bank has many clients pay each other at once. Every payment also credits one fee account, writes its
// entries and stores an idempotency key, and yet they share their commits. `make demo` runs it.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shopspring/decimal"
	_ "modernc.org/sqlite"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/bank/gen/bank"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/retry"
)

const (
	schema   = "examples/bank/schema"
	accounts = 500
	clients  = 200
	// Each client sends every tenth of its requests twice.
	repeatOneIn = 10
)

var openingBalance = decimal.New(100, 0)

func main() {
	scratch.MainWith(schema, func(ctx context.Context, db *sql.DB) error { return run(ctx, db, 20, os.Stdout) })
}

// A tally counts what the clients were told, and the commits that it took.
type tally struct{ paid, refused, repeated, commits atomic.Int64 }

func (*tally) Start(ctx context.Context) context.Context { return ctx }

func (t *tally) Observe(_ context.Context, event observe.Event) {
	if event.Kind == observe.Transaction && event.Outcome == observe.OK {
		t.commits.Add(1)
	}
}

func run(ctx context.Context, db *sql.DB, requestsEach int, out io.Writer) error {
	told := new(tally)
	runner, err := retry.New(ctx, db, retry.Config{Observer: told})
	if err != nil {
		return err
	}
	store := bank.New(runner)
	if err := errors.Join(runner.Install(ctx), open(ctx, store)); err != nil {
		return err
	}

	told.commits.Store(0)
	start, errs := time.Now(), make([]error, clients)
	var running sync.WaitGroup
	for client := range clients {
		running.Go(func() { errs[client] = told.client(ctx, store, client, requestsEach) })
	}
	running.Wait()
	elapsed := time.Since(start).Round(time.Millisecond)
	if err := errors.Join(append(errs, audit(ctx, db, told.paid.Load()))...); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "\n%s: %d clients pay each other, and one account gets every fee\n"+
		"%d paid, %d refused for want of money, %d repeats answered from their receipts\n%d commits in %v; the books balance\n",
		runner.Dialect(), clients, told.paid.Load(), told.refused.Load(), told.repeated.Load(), told.commits.Load(), elapsed)
	return err
}

func open(ctx context.Context, store *bank.Store) error {
	rows := []bank.InsertAccountParams{{ID: fees}}
	for id := range int64(accounts) {
		rows = append(rows, bank.InsertAccountParams{ID: id + 1, Balance: openingBalance})
	}
	_, err := store.Accounts.InsertMany(ctx, rows)
	return err
}

func (t *tally) client(ctx context.Context, store *bank.Store, client, requests int) error {
	for n := range requests {
		r := request{fmt.Sprint(client, "/", n), 1 + rand.Int64N(accounts), 1 + rand.Int64N(accounts), decimal.New(1+rand.Int64N(5000), -2)}
		id, err := pay(ctx, store, r)
		if errors.Is(err, sqlock.ErrCondition) {
			t.refused.Add(1)
			continue
		}
		if err != nil {
			return err
		}
		t.paid.Add(1)
		if n%repeatOneIn > 0 {
			continue
		}
		if again, err := pay(ctx, store, r); err != nil || again != id {
			return errors.Join(fmt.Errorf("payment %d was repeated as %d", id, again), err)
		}
		t.repeated.Add(1)
	}
	return nil
}
