package suite

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/reused"
)

func TestAStaleWriteDoesNotMatchANewRowWithItsKey(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.AddLabTables("reused")
		s, B := reused.New(e.Runner), reused.BasketColumns
		for name, insert := range map[string]func(reused.InsertBasketParams) error{
			"Insert": func(p reused.InsertBasketParams) error { return errorOf(s.Baskets.Insert(e.Ctx, p)) },
			"InsertMany": func(p reused.InsertBasketParams) error {
				return errorOf(s.Baskets.InsertMany(e.Ctx, []reused.InsertBasketParams{p}))
			},
			"Put": func(p reused.InsertBasketParams) error { return errorOf(s.Baskets.Put(e.Ctx, p)) },
			"GetOrInsert": func(p reused.InsertBasketParams) error {
				_, _, err := s.Baskets.GetOrInsert(e.Ctx, p)
				return err
			},
			"CombinedTx": func(p reused.InsertBasketParams) error {
				return s.CombinedTx(e.Ctx, reused.CombinedKeys{}, func(tx *reused.CombinedTx) error {
					tx.Baskets.Insert(p)
					return nil
				})
			},
		} {
			e.Must(insert(reused.InsertBasketParams{UserID: 1, Items: 100}))
			old := must(s.Baskets.Get(e.Ctx, 1))(e)
			require.Less(e, old.Version, int32(math.MaxInt32/2+2), "half of the column is left for writes")
			e.Exec(e.Other, "DELETE FROM baskets")
			e.Must(insert(reused.InsertBasketParams{UserID: 1, Items: 5}))

			require.ErrorIs(e, errorOf(s.Baskets.Update(e.Ctx, old)), sqlock.ErrStale, name)
			require.ErrorIs(e, errorOf(s.Baskets.Patch(e.Ctx, 1, B.Version.Is(old.Version), B.Items.To(101))), sqlock.ErrStale, name)
			require.ErrorIs(e, s.Baskets.Delete(e.Ctx, old), sqlock.ErrStale, name)
			require.ErrorIs(e, s.Tx(e.Ctx, func(ctx context.Context, tx *reused.Tx) error { return tx.Baskets.Verify(ctx, old) }), sqlock.ErrStale, name)

			current := must(s.Baskets.Get(e.Ctx, 1))(e)
			require.EqualValues(e, 5, current.Items, name)
			overwritten := must(s.Baskets.Put(e.Ctx, reused.InsertBasketParams{UserID: 1, Items: 6}))(e)
			require.Equal(e, current.Version+1, overwritten.Version, "only a new row's version is random")
			e.Must(s.Baskets.Delete(e.Ctx, overwritten))
		}
	})
}

func TestAStaleWriteDoesNotMatchANewRowWithItsFurtherKey(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.AddLabTables("reused")
		coupons, C := reused.New(e.Runner).Coupons, reused.CouponColumns
		old := must(coupons.Insert(e.Ctx, reused.InsertCouponParams{Code: "spring", Worth: 100}))(e)
		e.Must(coupons.Delete(e.Ctx, old))
		must(coupons.Insert(e.Ctx, reused.InsertCouponParams{Code: "spring", Worth: 5}))(e)
		require.ErrorIs(e, errorOf(coupons.ByCode.Patch(e.Ctx, "spring", C.Version.Is(old.Version), C.Worth.To(101))), sqlock.ErrStale)
	})
}

func TestARowThatTheServerNumbersStartsAtTheDefaultVersion(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.AddLabTables("reused")
		invoices := reused.New(e.Runner).Invoices
		old := must(invoices.Insert(e.Ctx, reused.InsertInvoiceParams{Total: 100}))(e)
		require.EqualValues(e, 1, old.Version)
		e.Must(invoices.Delete(e.Ctx, old))
		must(invoices.Insert(e.Ctx, reused.InsertInvoiceParams{ID: &old.ID, Total: 5}))(e)
		require.ErrorIs(e, errorOf(invoices.Update(e.Ctx, old)), sqlock.ErrStale, "the program has given the number again")
	})
}
