package suite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/postgresql"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/optlock"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/pgonly"
)

func text(s string) sql.NullString { return sql.NullString{String: s, Valid: true} }

func TestConditionsAreExactAndNullSafe(t *testing.T) {
	harness.Each(t, func(e *env) {
		P, at := shop.ProductColumns, time.Date(2030, 1, 2, 3, 4, 5, 678901000, time.UTC)
		p := must(e.Shop.Products.Insert(e.Ctx, shop.InsertProductParams{SKU: "a", Name: "abc", Price: new(long(e, "12345678901234567.89")), CreatedAt: &at}))(e)
		for i, condition := range []optlock.Condition[shop.Product]{
			P.Name.Is("abc"), P.Name.IsNot("ABC"), P.Description.Is(sql.NullString{}), P.Description.IsNot(text("")), P.Name.IsNot(""),
			P.Price.Is(long(e, "12345678901234567.890")), P.Price.AtLeast(long(e, "12345678901234567.89")), P.Price.AtMost(long(e, "12345678901234567.89")),
			P.Status.Is(postgresql.ProductStatusDraft), P.CreatedAt.Is(at), P.CreatedAt.AtMost(at), P.ID.Is(p.ID),
		} {
			require.NoError(e, errorOf(e.Shop.Products.Patch(e.Ctx, p.ID, condition)), i)
		}
		before := must(e.Shop.Products.Get(e.Ctx, p.ID))(e)
		for i, condition := range []optlock.Condition[shop.Product]{
			P.Name.Is("ABC"), P.Name.Is("abc "), P.Name.Is("ábc"), P.Name.IsNot("abc"), P.Description.Is(text("")), P.Description.IsNot(sql.NullString{}),
			P.Price.Is(long(e, "12345678901234567.88")), P.Price.AtLeast(long(e, "12345678901234567.891")), P.Price.AtMost(long(e, "12345678901234567.88")),
			P.Status.Is(postgresql.ProductStatusActive), P.CreatedAt.AtLeast(at.Add(time.Microsecond)),
		} {
			require.ErrorIs(e, errorOf(e.Shop.Products.Patch(e.Ctx, p.ID, condition, P.SKU.To("b"))), sqlock.ErrCondition, i)
			require.ErrorIs(e, e.Shop.Products.DeleteByKey(e.Ctx, p.ID, condition), sqlock.ErrCondition, i)
		}
		require.Equal(e, before, must(e.Shop.Products.Get(e.Ctx, p.ID))(e))
	})
}

func TestARefusalNamesItsColumnAndTheVersionComesFirst(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		A := lab.AccountColumns
		e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			var refused *sqlock.ConditionError
			require.ErrorAs(e, errorOf(tx.Accounts.Patch(ctx, 1, A.Owner.Is(""), A.Balance.AtLeast(1))), &refused)
			require.Equal(e, sqlock.ConditionError{Table: "accounts", Key: int64(1), Column: "balance", Current: int64(0)}, *refused)
			require.ErrorIs(e, errorOf(tx.Accounts.Patch(ctx, 1, A.Owner.Is("x"), A.Version.Is(9))), sqlock.ErrStale)
			require.ErrorIs(e, errorOf(tx.Accounts.Patch(ctx, 2, A.Owner.Is("x"))), sqlock.ErrNotFound)
			require.ErrorContains(e, errorOf(tx.Accounts.Patch(ctx, 1, A.Balance.To(1), A.Balance.Add(1))), "two changes to balance")
			require.ErrorContains(e, errorOf(tx.Accounts.Patch(ctx, 1, nil, optlock.Change[lab.Account]{})), "a clause is empty")
			return errorOf(tx.Accounts.Patch(ctx, 1, A.Version.Is(1)))
		}))
		require.Equal(e, lab.Account{ID: 1, Version: 2}, account(e, 1))
	})
}

func TestAWriteThatChangesNothingSucceeds(t *testing.T) {
	harness.Each(t, func(e *env) {
		T := lab.TallyColumns
		want := must(e.Lab.Tallies.Insert(e.Ctx, lab.InsertTallyParams{ID: 1, Hits: new(int32(4))}))(e)
		require.Equal(e, want, must(e.Lab.Tallies.Patch(e.Ctx, 1))(e))
		require.Equal(e, want, must(e.Lab.Tallies.Patch(e.Ctx, 1, T.Hits.Is(4), T.Hits.To(4)))(e))
		require.Equal(e, want, must(e.Lab.Tallies.Put(e.Ctx, lab.InsertTallyParams{ID: 1, Hits: new(int32(4))}))(e))
		require.EqualValues(e, 4, must(e.Lab.Tallies.AddHits(e.Ctx, 1, 0))(e))
		require.ErrorIs(e, errorOf(e.Lab.Tallies.AddHits(e.Ctx, 2, 0)), sqlock.ErrNotFound)
	})
}

func TestPuttingBackOnlyIfUnchangedKeepsAnExactTotal(t *testing.T) {
	harness.On(t, forVolume(t, harness.Plain), func(e *env) {
		T := lab.TallyColumns
		must(e.Lab.Tallies.Insert(e.Ctx, lab.InsertTallyParams{ID: 1}))(e)
		e.Must(errors.Join(harness.Together(32, func(int) error {
			for done := 0; done < 2; {
				tally, err := e.Lab.Tallies.Get(e.Ctx, 1)
				if err == nil {
					_, err = e.Lab.Tallies.Put(e.Ctx, lab.InsertTallyParams{ID: 1, Hits: new(tally.Hits + 1)}, T.Hits.Is(tally.Hits))
				}
				if err == nil {
					done++
				} else if !errors.Is(err, sqlock.ErrCondition) {
					return err
				}
			}
			return nil
		})...))
		require.EqualValues(e, 64, e.Int("SELECT hits FROM tallies"))
	})
}

func TestPutInsertsOrElsePatchesOrOverwrites(t *testing.T) {
	harness.Each(t, func(e *env) {
		A := lab.AccountColumns
		first := lab.InsertAccountParams{ID: 1, Owner: new("ann"), Balance: new(int64(5))}
		require.Equal(e, lab.Account{ID: 1, Owner: "ann", Balance: 5, Version: 1}, must(e.Lab.Accounts.Put(e.Ctx, first, A.Balance.Add(7)))(e))
		require.Equal(e, lab.Account{ID: 1, Owner: "ann", Balance: 12, Version: 2}, must(e.Lab.Accounts.Put(e.Ctx, first, A.Balance.Add(7)))(e))
		require.Equal(e, lab.Account{ID: 1, Owner: "bob", Version: 3}, must(e.Lab.Accounts.Put(e.Ctx, lab.InsertAccountParams{ID: 1, Owner: new("bob")}))(e))

		a, b := must(e.Lab.Tickets.Put(e.Ctx, lab.InsertTicketParams{}))(e), must(e.Lab.Tickets.Put(e.Ctx, lab.InsertTicketParams{}))(e)
		require.NotEqual(e, a.ID, b.ID, "with no key it can only insert")

		job := must(e.Shop.Jobs.Insert(e.Ctx, shop.InsertJobParams{Kind: "a", Payload: new(json.RawMessage(`[1]`))}))(e)
		require.JSONEq(e, "{}", string(must(e.Shop.Jobs.Put(e.Ctx, shop.InsertJobParams{ID: &job.ID, Kind: "b"}))(e).Payload))
	})
}

func TestPutNeverTouchesARowWithAnotherKey(t *testing.T) {
	harness.Each(t, func(e *env) {
		D := lab.DocumentColumns
		theirs := must(e.Lab.Documents.Insert(e.Ctx, lab.InsertDocumentParams{Tenant: 1, ID: 1, Title: text("taken")}))(e)
		for _, params := range []lab.InsertDocumentParams{{Tenant: 1, ID: 2, Title: text("taken")}, {Tenant: 2, ID: 1}} {
			require.ErrorIs(e, errorOf(e.Lab.Documents.Put(e.Ctx, params)), sqlock.ErrExists)
			require.ErrorIs(e, errorOf(e.Lab.Documents.Put(e.Ctx, params, D.Views.Add(1))), sqlock.ErrExists)
		}
		require.Equal(e, theirs, must(e.Lab.Documents.Get(e.Ctx, lab.DocumentKey{Tenant: 1, ID: 1}))(e))
	})
}

func TestRacingPutsOfAMissingRowAllCount(t *testing.T) {
	for _, level := range []sql.IsolationLevel{sql.LevelDefault, sql.LevelRepeatableRead} {
		t.Run(level.String(), func(t *testing.T) {
			harness.On(t, harness.Plain, func(e *env) {
				e.Use(retry.Config{MaxAttempts: 100})
				e.Must(errors.Join(harness.Together(16, func(i int) error {
					return e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
						return errorOf(tx.Tallies.Put(ctx, lab.InsertTallyParams{ID: int64(i % 2), Hits: new(int32(1))}, lab.TallyColumns.Hits.Add(1)))
					}, retry.Isolation(level))
				})...))
				require.Equal(e, []int{8, 8}, harness.Column[int](e, e.Other, "SELECT hits FROM tallies"))
			})
		})
	}
}

func TestPutBesideADeferrableKey(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		bins, B := pgonly.New(e.Runner).WarehouseBins, pgonly.WarehouseBinColumns
		bin := must(bins.Put(e.Ctx, pgonly.InsertWarehouseBinParams{ID: new(int32(900)), Tags: []string{"x"}}))(e)
		must(bins.Patch(e.Ctx, 900, B.Code.Is(bin.Code), B.Tags.Is([]string{"x"}), B.Sizes.To([]int32{3})))(e)
	})
}

func TestInsertManyIsAllOrNothingPastTheParameterLimit(t *testing.T) {
	harness.On(t, forVolume(t, harness.Plain), func(e *env) {
		params := make([]lab.InsertTaskParams, 17_000) // Four parameters each.
		if e.SQLite() {
			params = params[:500] // Each row has a statement of its own there.
		}
		for i := range params {
			params[i] = lab.InsertTaskParams{ID: int64(len(params) - i), Queue: "q", A: int32(i)}
		}
		require.ErrorIs(e, errorOf(e.Lab.Tasks.InsertMany(e.Ctx, append(slices.Clone(params), params[0]))), sqlock.ErrExists)
		require.Zero(e, e.Int("SELECT count(*) FROM tasks"))
		for i, task := range must(e.Lab.Tasks.InsertMany(e.Ctx, params))(e) {
			require.Equal(e, lab.Task{ID: params[i].ID, Queue: "q", A: int32(i), Version: 1}, task)
		}
		require.EqualValues(e, len(params), e.Int("SELECT count(*) FROM tasks"))
	})
}

func TestInsertManyReturnsKeysThatTheServerChose(t *testing.T) {
	harness.Each(t, func(e *env) {
		if !e.Postgres() {
			e.DB = e.Pool(e.Database.With("auto_increment_increment=3"))
			e.Use(retry.Config{})
		}
		params := []shop.InsertJobParams{{Kind: "0"}, {Kind: "1"}, {Kind: "2", ID: new(int64(-7))}, {Kind: "3", Attempts: new(int32(1))}, {Kind: "4"}}
		for i, job := range must(e.Shop.Jobs.InsertMany(e.Ctx, params))(e) {
			require.Equal(e, fmt.Sprint(i), job.Kind)
			require.Equal(e, job, must(e.Shop.Jobs.Get(e.Ctx, job.ID))(e))
		}
		products := must(e.Shop.Products.InsertMany(e.Ctx, []shop.InsertProductParams{{SKU: "b"}, {SKU: "a"}}))(e)
		require.Equal(e, []string{"b", "a"}, []string{products[0].SKU, products[1].SKU})
		require.Empty(e, must(e.Shop.Products.InsertMany(e.Ctx, nil))(e))
	})
}

func TestInsertManyStaysUnderThePacketLimit(t *testing.T) {
	harness.On(t, harness.Only(harness.All, sqlock.MariaDB), func(e *env) {
		params := make([]lab.InsertBlobParams, 400) // 24 MB, and the limit is 16.
		for i := range params {
			params[i] = lab.InsertBlobParams{ID: fmt.Append(nil, i), Body: make([]byte, 60_000)}
		}
		require.Len(e, must(e.Lab.Blobs.InsertMany(e.Ctx, params))(e), len(params))
	})
}

func TestAwkwardTextStaysText(t *testing.T) {
	awkward := []string{`'`, `"`, "`", `\`, `\'; DROP TABLE phrases; --`, "%", "_", "?", "$1", ":name", "trailing  ", "🎉", "🎈", strings.Repeat("é", 60)}
	harness.Each(t, func(e *env) {
		e.InstallAll()
		P := lab.PhraseColumns
		for _, s := range awkward {
			require.Equal(e, lab.Phrase{ID: s, Body: text(s)}, must(e.Lab.Phrases.Put(e.Ctx, lab.InsertPhraseParams{ID: s, Body: text(s)}))(e))
		}
		other := lab.New(e.RunnerOn(e.Pool(e.Database.Server), retry.Config{}))
		e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			for i, phrase := range must(tx.Phrases.LockMany(ctx, awkward))(e) {
				s, neighbour := awkward[i], awkward[(i+1)%len(awkward)]
				require.Equal(e, s, phrase.ID)
				require.ErrorIs(e, errorOf(tx.Phrases.Patch(ctx, s, P.Body.Is(text(neighbour)))), sqlock.ErrCondition)
				require.Equal(e, s+s, must(tx.Phrases.Patch(ctx, s, P.Body.Is(text(s)), P.Body.To(text(s+s))))(e).Body.String)

				if !e.SQLite() {
					require.NoError(e, tryName(e, other, s), "no earlier name stands for %q", s)
					e.Must(pessimistic.LockName(ctx, tx, s))
					require.ErrorIs(e, tryName(e, other, s), sqlock.ErrLocked)
				}
				e.Must(tx.Phrases.DeleteByKey(ctx, s))
			}
			return nil
		}, retry.Isolation(sql.LevelReadCommitted)))
		require.Zero(e, e.Int("SELECT count(*) FROM phrases"))
	})
}
