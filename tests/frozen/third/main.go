// Third is a program written against the third release, with its settings and the rows
// that it stored. Nothing in this folder may change: every later release has to regenerate its
// code, build it and pass it.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	_ "modernc.org/sqlite"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/lease"
	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/optlock"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/pgxtest"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/sqlocktest"
	"github.com/sqlock/sqlock/tests/frozen/third/gen/post"
)

var ctx = context.Background()

// These are only held to their types.
var (
	_ func(testing.TB, sqlocktest.Scenario[*sql.DB]) = func(t testing.TB, s sqlocktest.Scenario[*sql.DB]) { sqlocktest.Interleave(t, s) }
	_                                                = sqlocktest.Scenario[*pgxpool.Pool]{Server: pgxtest.OnPool(""), Preemptions: 1, MaxSchedules: 1, Replay: "A1"}
	_ optlock.IntegerColumn[post.Letter, int64]      = post.LetterColumns.BoxID
	_ optlock.NumberColumn[post.Letter, string]
	_       = []observe.Way{observe.Merged, observe.InTurn, observe.Singly, observe.Event{}.Way}
	_ error = &sqlock.LockedError{Table: "boxes", Key: 1}
)

func main() {
	db := must(sql.Open(os.Getenv("DRIVER"), os.Getenv("DSN")))
	in := func(partition string) *retry.Runner {
		return must(retry.New(ctx, db, retry.Config{Partition: func(context.Context) string { return partition }}))
	}
	runner := in("north")
	storedRequests(runner, in("south"))
	storedLeases(runner)
	is(runner.Install(ctx), nil)
	boxes(post.New(runner))
	letters(post.New(runner))
	equal(len(runner.HotRows(3)), 0)
}

func storedRequests(north, south *retry.Runner) {
	once := func(runner *retry.Runner, body string) (int, error) {
		result, _, err := retry.Once(ctx, runner, "request-1", []byte(body), func(context.Context, *retry.Tx) (int, error) { return 1, nil })
		return result, err
	}
	equal(must(once(north, "the body")), 7)
	is(errorOf(once(north, "another")), sqlock.ErrKeyReused)
	is(errorOf(once(south, "the body")), sqlock.ErrKeyReused)
}

func storedLeases(runner *retry.Runner) {
	lead := func(_ context.Context, token int64) error { equal(token, 42); return nil }
	is(lease.Hold(ctx, runner, "held", time.Minute, lead, pessimistic.NoWait), sqlock.ErrLocked)
	is(lease.Hold(ctx, runner, "expired", time.Minute, lead), nil)
}

func boxes(store *post.Store) {
	is(store.CombinedTx(ctx, post.CombinedKeys{Boxes: []int64{1}}, func(tx *post.CombinedTx) error {
		_, created, err := tx.Boxes.GetOrInsert(post.InsertBoxParams{ID: 1})
		equal(created, true)
		return errors.Join(err, errorOf(tx.Boxes.AddCredit(1, "0.10")))
	}), nil)
	equal(must(store.Boxes.AddCredit(ctx, 1, "0.20")), "0.30")
	refusal, _ := errors.AsType[*sqlock.ConditionError](errorOf(store.Boxes.AddCredit(ctx, 1, "-1")))
	equal(fmt.Sprint(refusal.Current), "0.30")
}

func letters(store *post.Store) {
	before := must(store.Boxes.Get(ctx, 1)).Version
	for id := range int64(2) {
		must(store.Letters.Insert(ctx, post.InsertLetterParams{ID: id, BoxID: 1}))
	}
	equal(must(store.Boxes.Get(ctx, 1)).Version, before+2)
	for _, want := range []int{1, 0} {
		equal(len(must(store.Letters.ClaimNext(ctx, 5, post.ClaimNextLetterParams{Lease: time.Hour}))), want)
	}
	must(store.Letters.Patch(ctx, 0, post.LetterColumns.LeasedUntil.AfterNow()))
	equal(must(store.Queries.CountLetters(ctx)), 2)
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
