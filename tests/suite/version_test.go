package suite

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/flashsale/sale"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

func TestOneOfManyWritersOfAVersionWins(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		allHaveRead := harness.NewBarrier(20)
		errs := harness.Together(20, func(i int) error {
			row, err := e.Lab.Accounts.Get(e.Ctx, 1)
			allHaveRead.Wait()
			row.Balance = int64(i + 1)
			return errors.Join(err, errorOf(e.Lab.Accounts.Update(e.Ctx, row)))
		})
		require.Equal(e, 1, count(errs, nil))
		require.Equal(e, 19, count(errs, sqlock.ErrStale))
		stored := account(e, 1)
		require.EqualValues(e, 2, stored.Version)
		require.NoError(e, errs[stored.Balance-1], "the stored row is the winner's")
	})
}

func TestARetrySendsTheCallersVersionAgain(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		row := account(e, 1)
		n, err := attempts(e, func(ctx context.Context, _ *retry.Tx, attempt int) error {
			must(e.Lab.Accounts.Update(ctx, row))(e)
			if attempt == 1 {
				return sqlock.ErrConflict
			}
			return nil
		})
		e.Must(err)
		require.Equal(e, 2, n)
		require.EqualValues(e, 1, row.Version)
		require.EqualValues(e, 2, account(e, 1).Version)
	})
}

func TestAVersionFromOutsideStopsTheRetries(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		row := account(e, 1)
		n, err := attempts(e, func(ctx context.Context, _ *retry.Tx, attempt int) error {
			if attempt == 2 {
				must(e.Lab.Accounts.Modify(e.Ctx, 1, deposit(5)))(e)
			}
			if _, err := e.Lab.Accounts.Update(ctx, row); err != nil {
				return err
			}
			return sqlock.ErrConflict
		})
		var stale *sqlock.StaleError
		require.ErrorAs(e, err, &stale)
		require.Equal(e, sqlock.StaleError{Table: "accounts", Key: int64(1), Expected: 1, Current: 2}, *stale)
		require.Equal(e, 3, n, "one conflict, then the same stale version twice")
		require.EqualValues(e, 5, account(e, 1).Balance)
	})
}

func TestSavingAnUnchangedRowSucceeds(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		require.EqualValues(e, 2, must(e.Lab.Accounts.Update(e.Ctx, account(e, 1)))(e).Version)
		require.EqualValues(e, 3, must(e.Lab.Accounts.Modify(e.Ctx, 1, deposit(0)))(e).Version)

		tally := must(e.Lab.Tallies.Insert(e.Ctx, lab.InsertTallyParams{ID: 1}))(e)
		require.Equal(e, tally, must(e.Lab.Tallies.Modify(e.Ctx, 1, func(*lab.Tally) error { return nil }))(e))
	})
}

func TestAStaleSnapshotIsRetriedInANewTransaction(t *testing.T) {
	for _, level := range []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead} {
		t.Run(level.String(), func(t *testing.T) {
			harness.Each(t, func(e *env) {
				e.Accounts(2)
				depositAround := func(id int64, rival string) (int, error) {
					return attempts(e, func(ctx context.Context, _ *retry.Tx, attempt int) error {
						row, err := e.Lab.Accounts.Get(ctx, id)
						if err != nil {
							return err
						}
						if attempt == 1 {
							e.Exec(e.Other, rival)
						}
						row.Balance++
						return errorOf(e.Lab.Accounts.Update(ctx, row))
					}, retry.Isolation(level))
				}

				n, err := depositAround(1, "UPDATE accounts SET balance = 10, version = 2 WHERE id = 1")
				e.Must(err)
				require.Equal(e, 2, n)
				require.Equal(e, lab.Account{ID: 1, Balance: 11, Version: 3}, account(e, 1))

				_, err = depositAround(2, "DELETE FROM accounts WHERE id = 2")
				require.ErrorIs(e, err, sqlock.ErrNotFound)
			})
		})
	}
}

func TestStaleRowsAreLockedBeforeTheNextAttempt(t *testing.T) {
	harness.On(t, alsoUnderSnapshotIsolation(harness.All), func(e *env) {
		e.Accounts(20)
		n, err := attempts(e, func(ctx context.Context, _ *retry.Tx, attempt int) error {
			require.Equal(e, []bool{attempt > 1, false, attempt > 1}, []bool{e.AccountIsLocked(1), e.AccountIsLocked(2), e.AccountIsLocked(3)})
			first, third := must(e.Lab.Accounts.Get(ctx, 1))(e), must(e.Lab.Accounts.Get(ctx, 3))(e)
			if attempt == 1 {
				e.Exec(e.Other, "UPDATE accounts SET version = 2")
			}
			return errors.Join(errorOf(e.Lab.Accounts.Update(ctx, third)), errorOf(e.Lab.Accounts.Update(ctx, first)))
		})
		e.Must(err)
		require.Equal(e, 2, n)
	})
}

func TestANullVersionCountsAsZero(t *testing.T) {
	harness.Each(t, func(e *env) {
		order := must(e.Shop.Orders.Insert(e.Ctx, shop.InsertOrderParams{ProductID: newProduct(e, "a").ID, Quantity: 1, UnitPrice: "1"}))(e)
		require.Equal(e, sql.NullInt32{Int32: 1, Valid: true}, order.Version, "a new row has a version")
		e.Exec(e.Other, "UPDATE orders SET version = NULL")
		order = must(e.Shop.Orders.Get(e.Ctx, order.ID))(e)

		errs := harness.Together(2, func(int) error { return errorOf(e.Shop.Orders.Update(e.Ctx, order)) })
		require.Equal(e, []int{1, 1}, []int{count(errs, nil), count(errs, sqlock.ErrStale)})
		require.EqualValues(e, 1, e.Int("SELECT version FROM orders"))
	})
}

func TestOldVersionsAndMissingRowsAreToldApart(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		old := account(e, 1)
		current := must(e.Lab.Accounts.Update(e.Ctx, old))(e)
		require.ErrorIs(e, e.Lab.Accounts.Delete(e.Ctx, old), sqlock.ErrStale)
		require.Equal(e, current, account(e, 1))

		e.Must(e.Lab.Accounts.Delete(e.Ctx, current))
		n, err := attempts(e, func(ctx context.Context, _ *retry.Tx, _ int) error {
			return errorOf(e.Lab.Accounts.Update(ctx, current))
		})
		require.Equal(e, 1, n)
		for _, err := range []error{
			err,
			e.Lab.Accounts.Delete(e.Ctx, current),
			errorOf(e.Lab.Accounts.Get(e.Ctx, 1)),
			errorOf(e.Lab.Accounts.Modify(e.Ctx, 1, deposit(1))),
		} {
			require.ErrorIs(e, err, sqlock.ErrNotFound)
			require.ErrorIs(e, err, sql.ErrNoRows)
			require.NotErrorIs(e, err, sqlock.ErrStale)
		}
	})
}

func TestAFullVersionColumnRefusesTheWrite(t *testing.T) {
	harness.Each(t, func(e *env) {
		must(e.Lab.OrderLines.Insert(e.Ctx, lab.InsertOrderLineParams{Key: "k"}))(e)
		e.Exec(e.Other, e.Pick(`UPDATE "Order Lines" SET "Rev" = 32767`, "UPDATE `Order Lines` SET Rev = 32767"))
		if !e.Postgres() {
			e.DB = e.Pool(e.Database.With("sql_mode=''"))
			e.Use(retry.Config{})
		}
		row := must(e.Lab.OrderLines.Get(e.Ctx, "k"))(e)
		require.EqualValues(e, math.MaxInt16, row.Rev)
		changed := row
		changed.ABC1++
		require.ErrorIs(e, errorOf(e.Lab.OrderLines.Update(e.Ctx, changed)), sqlock.ErrOverflow)
		require.Equal(e, row, must(e.Lab.OrderLines.Get(e.Ctx, "k"))(e))
	})
}

func TestTwoPoolsModifyingOneRowLoseNothing(t *testing.T) {
	harness.On(t, forVolume(t, harness.Plain), func(e *env) {
		e.Accounts(1)
		stores := []*lab.Store{e.Lab, lab.New(e.RunnerOn(e.Pool(e.Database.Server), retry.Config{}))}
		e.Must(errors.Join(harness.Together(64, func(i int) (err error) {
			for range 50 {
				err = errors.Join(err, errorOf(stores[i%2].Accounts.Modify(e.Ctx, 1, deposit(1))))
			}
			return err
		})...))
		require.Equal(e, lab.Account{ID: 1, Balance: 3200, Version: 3201}, account(e, 1))
	})
}

func TestAFlashSaleNeverOversells(t *testing.T) {
	harness.On(t, forVolume(t, harness.Plain), func(e *env) {
		e.InstallAll()
		e.Alter("ALTER TABLE stocks ADD CHECK (quantity >= 0)")
		for _, strategy := range sale.Strategies {
			if strategy.Protected {
				result := must(sale.Sale{Buyers: 1000, Units: 100}.Run(e.Ctx, e.Runner, strategy))(e)
				require.Equal(e, []int64{100, 100, 0}, []int64{result.Sold, result.Promised, result.Left}, strategy.Name)
				require.True(e, result.Exact())
			}
		}
	})
}

func TestAFlashSaleNoticesOneLostUnit(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		forgetful := sale.Strategy{Name: "forgetful", Take: func(context.Context, *shop.Tx, shop.StockKey, int32) error { return nil }}
		result := must(sale.Sale{Buyers: 1, Units: 5}.Run(e.Ctx, e.Runner, forgetful))(e)
		require.EqualValues(e, 1, result.Oversold)
		require.False(e, result.Exact())
	})
}

func TestModifyWinsItsRetryEvenIfBeginHasRead(t *testing.T) {
	harness.On(t, alsoUnderSnapshotIsolation(harness.All), func(e *env) {
		e.Accounts(1)
		begun := 0
		e.Use(retry.Config{MaxAttempts: 2, Begin: func(ctx context.Context, tx *retry.Tx) error {
			begun++
			defer e.Exec(e.Other, "UPDATE accounts SET version = version + 1")
			return errorOf(tx.ExecContext(ctx, "SELECT count(*) FROM accounts"))
		}})
		must(e.Lab.Accounts.Modify(e.Ctx, 1, deposit(1)))(e)
		require.LessOrEqual(e, begun, 2)
	})
}
