// First is a program written against the first release, with its settings and the rows
// that it stored. Nothing in this folder may change: every later release has to regenerate its
// code, build it and pass it.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	_ "github.com/lib/pq"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/optlock"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/sqlxtx"
	"github.com/sqlock/sqlock/tests/frozen/first/gen/bank"
)

var ctx = context.Background()

func main() {
	db := must(sql.Open(os.Getenv("DRIVER"), os.Getenv("DSN")))
	runner := must(sqlxtx.New(ctx, sqlx.NewDb(db, ""), retry.Config{Ledger: true}))
	is(runner.Install(ctx), nil)
	storedRows(db, runner.Runner)
	repositories(bank.New(runner.Runner))
	var owner string
	is(runner.GetContext(ctx, &owner, runner.Rebind("SELECT owner FROM wallets WHERE id = ?"), 1), nil)
	equal(owner, "dee")
}

func storedRows(db *sql.DB, runner *retry.Runner) {
	nothing := func(context.Context, *retry.Tx) error { return nil }
	equal(must(runner.Prune(ctx, time.Hour)), 1)
	var applied *sqlock.AlreadyAppliedError
	equal(errors.As(runner.Do(ctx, nothing, retry.IdempotencyKey("payment-1")), &applied), true)
	equal(string(applied.Receipt), "paid\n\x00\xff")

	// The first release holds a name, as it would beside a later one.
	hold := "UPDATE sqlock_locks SET turns = turns + 1 WHERE slot = 205401"
	if runner.Dialect() == sqlock.PostgreSQL {
		hold = "SELECT pg_advisory_xact_lock(3711638406620455513)"
	}
	holder := must(db.Begin())
	must(holder.Exec(hold))
	take := func(ctx context.Context, tx *retry.Tx) error {
		return pessimistic.LockName(ctx, tx, "wallet:é1", pessimistic.NoWait)
	}
	is(runner.Do(ctx, take), sqlock.ErrLocked)
	is(holder.Commit(), nil)
	is(runner.Do(ctx, take), nil)
}

func repositories(store *bank.Store) {
	W, key, wallets := bank.WalletColumns, bank.WalletKey{Tenant: 9, ID: 1}, store.Wallets
	first := must(wallets.Insert(ctx, bank.InsertWalletParams{ID: 1, Tenant: 9}))
	equal(first.Branch, 7)
	is(errorOf(wallets.Insert(ctx, bank.InsertWalletParams{ID: 1, Tenant: 9})), sqlock.ErrExists)
	equal(must(wallets.AddBalance(ctx, key, 10)), 10)
	is(errorOf(wallets.AddBalance(ctx, key, 991)), sqlock.ErrCondition)
	is(errorOf(wallets.Update(ctx, first)), sqlock.ErrStale)
	must(wallets.Modify(ctx, key, func(w *bank.Wallet) error { w.Owner = "ann"; return nil }, retry.MaxAttempts(3)))
	must(wallets.Patch(ctx, key, W.Version.Is(3), W.Owner.Is("ann"), W.Fee.AtMost("1"), W.Rate.To(0.5), W.Balance.Add(1)))
	row := must(wallets.Put(ctx, bank.InsertWalletParams{ID: 1, Tenant: 9}, W.Balance.Add(1)))
	row.Owner = "bo"
	row = must(wallets.Update(ctx, row))
	equal(fmt.Sprintln(row.Owner, row.Balance, row.Rate, row.Version), "bo 12 0.5 6\n")
	equal(row.Writes, 5)

	is(store.Tx(ctx, func(ctx context.Context, tx *bank.Tx) error {
		equal(must(tx.Wallets.Lock(ctx, key, pessimistic.Shared)), row)
		equal(must(tx.Wallets.LockMany(ctx, []bank.WalletKey{key}))[0], row)
		equal(must(tx.Queries.OwnerForUpdateNoWait(ctx, 1)), must(tx.Queries.OwnerForShare(ctx, 1)))
		return optlock.Check(tx.Queries.SetOwnerVersioned(ctx, bank.SetOwnerVersionedParams{ID: 1, Owner: "dee", ExpectedVersion: 6}))
	}), nil)
	equal(fmt.Sprint(must(store.Queries.Owners(ctx, []int64{1, 2}))), "[dee]")
	is(wallets.Delete(ctx, must(wallets.Get(ctx, key))), nil)
	is(errorOf(wallets.Get(ctx, key)), sqlock.ErrNotFound)

	payouts := must(store.Payouts.InsertMany(ctx, make([]bank.InsertPayoutParams, 2)))
	is(store.Payouts.DeleteByKey(ctx, payouts[0].ID, bank.PayoutColumns.State.IsNot("paid")), nil)
	equal(must(store.Payouts.ClaimDue(ctx, 5, bank.ClaimDuePayoutParams{Worker: "w"}))[0], bank.Payout{ID: payouts[1].ID, State: "w"})
}

func errorOf[T any](_ T, err error) error { return err }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func is(err, want error) {
	if !errors.Is(err, want) {
		panic(fmt.Sprintf("got %v, want %v", err, want))
	}
}

func equal[T comparable](got, want T) {
	if got != want {
		panic(fmt.Sprintf("got %v, want %v", got, want))
	}
}
