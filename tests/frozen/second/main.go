// Second is a program written against the second release, with its settings and the rows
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
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/lease"
	"github.com/sqlock/sqlock/optlock"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/pgxtest"
	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/sqlocktest"
	"github.com/sqlock/sqlock/tests/frozen/second/gen/club"
	"github.com/sqlock/sqlock/tests/frozen/second/gen/pgxclub"
	"github.com/sqlock/sqlock/tests/frozen/second/gen/pgxdb"
)

var ctx = context.Background()

// The program is no test, so it can only hold these to their types.
var (
	_ func(testing.TB, *sql.DB, retry.Config) *retry.Runner       = sqlocktest.RolledBack
	_ func(testing.TB, *pgxpool.Pool, retry.Config) *pgxtx.Runner = pgxtest.RolledBack
)

func main() {
	db := must(sql.Open(os.Getenv("DRIVER"), os.Getenv("DSN")))
	runner := must(retry.New(ctx, db, retry.Config{Partition: func(context.Context) string { return "one" }}))
	store := club.New(runner)
	storedRequests(runner)
	storedLeases(runner, store)
	members(store)
	seats(store)
	combined(store)
	if runner.Dialect() == sqlock.PostgreSQL {
		must(store.Notes.Insert(ctx, club.InsertNoteParams{ID: 1}))
		nativePgx(must(pgxtx.New(ctx, must(pgxpool.New(ctx, os.Getenv("DSN"))), retry.Config{})))
	}
}

func storedRequests(runner *retry.Runner) {
	type result struct{ Paid int }
	pay := func(context.Context, *retry.Tx) (result, error) { return result{1}, nil }
	stored, replayed, err := retry.Once(ctx, runner, "request-1", []byte("the body"), pay)
	equal(fmt.Sprint(stored, replayed, err), "{7} true <nil>")
	is(errorOf(retry.Value(ctx, runner, pay, retry.IdempotencyKey("request-1"), retry.ForRequest([]byte("another")))), sqlock.ErrKeyReused)
}

func storedLeases(runner *retry.Runner, store *club.Store) {
	var kept context.Context
	lead := func(ctx context.Context, token int64) error {
		kept = context.WithoutCancel(ctx)
		return store.Visits.Append(ctx, club.InsertVisitParams{SeatID: token})
	}
	is(lease.Hold(ctx, runner, "held", time.Minute, lead, pessimistic.NoWait), sqlock.ErrLocked)
	is(lease.Hold(ctx, runner, "expired", time.Minute, lead), nil)
	is(lead(kept, 0), sqlock.ErrLeaseLost)
	var token int64
	is(runner.QueryRowContext(ctx, "SELECT seat_id FROM visits").Scan(&token), nil)
	equal(token, 42)
}

func members(store *club.Store) {
	M, members := club.MemberColumns, store.Members
	for _, wantCreated := range []bool{true, false} {
		_, created, err := members.ByEmail.GetOrInsert(ctx, club.InsertMemberParams{ID: 1, Email: "ann"})
		is(err, nil)
		equal(created, wantCreated)
	}
	equal(must(members.AddBalance(ctx, 1, "10.50")), "10.50")
	is(errorOf(members.AddHeld(ctx, 1, "11")), sqlock.ErrCondition)
	old := must(members.ByEmail.With(retry.MaxAttempts(2)).Patch(ctx, "ann", M.Held.Add("0.25")))
	changed := old
	changed.Email = "anne"
	changed = must(members.CompareAndSwap(ctx, old, changed))
	is(store.Tx(ctx, func(ctx context.Context, tx *club.Tx) error {
		equal(must(tx.Members.ByEmail.Lock(ctx, "anne")), changed)
		is(tx.Members.Verify(ctx, old), sqlock.ErrStale)
		return tx.Members.Verify(ctx, changed)
	}), nil)
}

func seats(store *club.Store) {
	S, seats := club.SeatColumns, store.Seats
	is(errorOf(seats.Insert(ctx, club.InsertSeatParams{ID: 1, MemberID: 9, Price: 1})), sqlock.ErrForeignKey)
	is(errorOf(seats.Insert(ctx, club.InsertSeatParams{ID: 1, MemberID: 1})), sqlock.ErrCheck)
	must(seats.Insert(ctx, club.InsertSeatParams{ID: 1, MemberID: 1, Price: 5}))
	equal(len(must(seats.PatchMany(ctx, []int64{1}, optlock.Any(S.Price.In(4, 5), S.HeldUntil.BeforeNow()), S.HeldUntil.ToNow(time.Hour)))), 1)
	is(errorOf(seats.Patch(ctx, 1, S.HeldUntil.BeforeNow())), sqlock.ErrCondition)
	equal(must(seats.Modify(ctx, 1, func(s *club.Seat) error { s.Price++; return nil })).Price, 6)
}

func combined(store *club.Store) {
	is(store.CombinedTx(ctx, club.CombinedKeys{Members: []int64{1}}, func(tx *club.CombinedTx) error {
		equal(must(tx.Members.AddBalance(1, "-2")), "8.50")
		tx.Seats.InsertThen(club.InsertSeatParams{ID: 2, MemberID: 1, Price: 2}, func(s club.Seat) error {
			tx.Visits.Insert(club.InsertVisitParams{SeatID: s.ID})
			return tx.SetReceipt([]byte("seat 2"))
		})
		return nil
	}, retry.IdempotencyKey("request-2")), nil)
	equal(must(store.Queries.CountVisits(ctx)), 2)
}

func nativePgx(runner *pgxtx.Runner) {
	notes, stars := pgxclub.New(runner.Runner).Notes, pgtype.Int4{Int32: 5, Valid: true}
	visits, replayed, err := pgxtx.Once(ctx, runner, "request-3", nil, func(ctx context.Context, tx *pgxtx.Tx) (int64, error) {
		equal(must(notes.Patch(ctx, 1, pgxclub.NoteColumns.Stars.To(stars))), pgxdb.Note{ID: 1, Stars: stars})
		return pgxdb.New(runner).WithTx(tx.PGX()).CountVisits(ctx)
	})
	equal(fmt.Sprint(visits, replayed, err), "2 false <nil>")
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
