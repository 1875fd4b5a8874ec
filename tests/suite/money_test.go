package suite

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/club"
	"github.com/sqlock/sqlock/tests/lab/gen/native"
	"github.com/sqlock/sqlock/tests/lab/stay"
)

func requireRefusedBy(e *env, err error, column string) {
	e.Helper()
	refused, ok := errors.AsType[*sqlock.ConditionError](err)
	require.True(e, ok, "%v", err)
	require.Equal(e, column, refused.Column)
}

func TestADecimalCounterIsExactWhereAFloatIsNot(t *testing.T) {
	inClub(t, harness.All, func(c *clubEnv, e *env) {
		c.join(1)
		require.Equal(e, long(e, "900000000000000.0001"), must(c.Members.AddBalance(e.Ctx, 1, long(e, "900000000000000.0001")))(e))
		require.Equal(e, long(e, "900000000000000.0002"), must(c.Members.AddBalance(e.Ctx, 1, "0.0001"))(e))
		require.Equal(e, long(e, "900000000000000.0003"), must(c.Members.Patch(e.Ctx, 1, member.Balance.Is(long(e, "900000000000000.0002")), member.Balance.Add("1e-4")))(e).Balance)
		require.Equal(e, long(e, "900000000000000.0002"), must(c.Members.ClaimCharge(e.Ctx, 1, club.ClaimChargeMemberParams{Fee: "0.0001"}))(e)[0].Balance)
		requireRefusedBy(e, errorOf(c.Members.AddBalance(e.Ctx, 1, long(e, "-900000000000000.0003"))), "balance")
		require.Equal(e, "0.0000", must(c.Members.AddBalance(e.Ctx, 1, long(e, "-900000000000000.000200")))(e))
	})
}

func TestADeltaThatTheColumnCannotHoldChangesNothing(t *testing.T) {
	inClub(t, harness.All, func(c *clubEnv, e *env) {
		c.join(1)
		if !e.Postgres() {
			e.DB = e.Pool(e.Front.With("sql_mode=''")) // The server would clamp.
			c.use(retry.Config{})
		}
		for delta, message := range map[string]string{"0.00001": "steps of 0.0001", "NaN": "not a finite number", "1/3": "not a finite number", "": "not a finite number"} {
			require.ErrorContains(e, errorOf(c.Members.AddBalance(e.Ctx, 1, delta)), message)
			require.ErrorContains(e, errorOf(c.Members.Patch(e.Ctx, 1, member.Balance.Add(delta))), message)
		}
		// MySQL would read these as 0.
		require.Error(e, errorOf(c.Members.PatchMany(e.Ctx, []int64{1}, member.Balance.AtLeast("$100"))))
		require.Error(e, errorOf(c.Members.Patch(e.Ctx, 1, member.Balance.Is("abc"))))
		must(c.Members.AddBalance(e.Ctx, 1, long(e, "999999999999999.9999")))(e)
		for _, delta := range []string{"0.0001", "1e15", "1e999"} {
			require.ErrorIs(e, errorOf(c.Members.AddBalance(e.Ctx, 1, delta)), sqlock.ErrOverflow, delta)
		}
		require.ErrorIs(e, errorOf(c.Members.Patch(e.Ctx, 1, member.Balance.To(long(e, "999999999999999.99995")))), sqlock.ErrOverflow)
		require.ErrorContains(e, errorOf(c.Members.Patch(e.Ctx, 1, member.Balance.To("NaN"))), "not a finite number")
		require.EqualValues(e, 2, c.member(1).Version)
	})
}

func TestDecimalCountersTakeShopspringsTypesAndDecimalBounds(t *testing.T) {
	inClub(t, harness.All, func(c *clubEnv, e *env) {
		amount := decimal.RequireFromString
		must(c.Pots.Insert(e.Ctx, club.InsertPotParams{ID: 1}))(e)
		require.Equal(e, "-0.5", must(c.Pots.AddAmount(e.Ctx, 1, amount("-0.50")))(e).String())
		requireRefusedBy(e, errorOf(c.Pots.AddAmount(e.Ctx, 1, amount("-0.01"))), "amount")
		require.Equal(e, "1000.25", must(c.Pots.AddAmount(e.Ctx, 1, amount("1000.75")))(e).String())
		requireRefusedBy(e, errorOf(c.Pots.AddAmount(e.Ctx, 1, amount("0.01"))), "amount")
		// A value is checked as it would be stored.
		must(c.Pots.Patch(e.Ctx, 1, club.PotColumns.Amount.To(amount("1000.254"))))(e)
		requireRefusedBy(e, errorOf(c.Pots.Patch(e.Ctx, 1, club.PotColumns.Amount.To(amount("1000.255")))), "amount")
		requireRefusedBy(e, errorOf(c.Pots.Insert(e.Ctx, club.InsertPotParams{ID: 2, Amount: new(amount("-1"))})), "amount")

		require.Equal(e, "1.25", must(c.Pots.AddTips(e.Ctx, 1, decimal.NewNullDecimal(amount("1.25"))))(e).Decimal.String(), "NULL counts as 0")
		require.ErrorContains(e, errorOf(c.Pots.AddTips(e.Ctx, 1, decimal.NullDecimal{})), "is NULL")
		if !e.Postgres() && !e.SQLite() {
			require.ErrorIs(e, errorOf(c.Pots.AddTips(e.Ctx, 1, decimal.NewNullDecimal(amount("-2")))), sqlock.ErrOverflow, "it is unsigned")
		}
	})
}

func TestADecimalCounterTakesPgxsNumeric(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		numeric := func(text string) (n pgtype.Numeric) { e.Must(n.Scan(text)); return n }
		errs := harness.Together(30, func(int) error { return errorOf(e.store.Tills.AddTakings(e.Ctx, 1, numeric("0.1"))) })
		e.Must(errors.Join(errs...))
		require.Equal(e, numeric("2.99"), must(e.store.Tills.AddTakings(e.Ctx, 1, numeric("-0.01")))(e.env))
		requireRefusedBy(e.env, errorOf(e.store.Tills.Patch(e.Ctx, 1, native.TillColumns.Takings.Add(numeric("-3")))), "takings")
		require.ErrorContains(e, errorOf(e.store.Tills.AddTakings(e.Ctx, 1, numeric("0.001"))), "more decimals")
		require.ErrorContains(e, errorOf(e.store.Tills.AddTakings(e.Ctx, 1, numeric("NaN"))), "not a finite number")
	})
}

func TestABoundThatNamesAColumnIsCheckedWhenEitherChanges(t *testing.T) {
	inClub(t, harness.All, func(c *clubEnv, e *env) {
		c.join(1)
		guests := func(n int32) sql.NullInt32 { return sql.NullInt32{Int32: n, Valid: true} }
		edit := func(change func(*club.Member)) error {
			return errorOf(c.Members.Modify(e.Ctx, 1, func(m *club.Member) error { change(m); return nil }))
		}
		start := must(c.Members.Patch(e.Ctx, 1, member.Balance.Add("10"), member.Held.Add("10"), member.Guests.Add(2)))(e)
		lower, rich, unset := start, newMember(2), newMember(1)
		lower.Balance, rich.Held, unset.Held = "9.9999", new("0.01"), new("5")
		for name, err := range map[string]error{
			"adding to the counter":    errorOf(c.Members.AddHeld(e.Ctx, 1, "0.01")),
			"taking from its bound":    errorOf(c.Members.AddBalance(e.Ctx, 1, "-0.0001")),
			"adding to both":           errorOf(c.Members.Patch(e.Ctx, 1, member.Balance.Add("1"), member.Held.Add("1.01"))),
			"setting the bound":        errorOf(c.Members.Patch(e.Ctx, 1, member.Balance.To("9"))),
			"a value that rounds up":   errorOf(c.Members.Patch(e.Ctx, 1, member.Held.To("10.005"), member.Balance.To("10.006"))),
			"PatchMany":                errorOf(c.Members.PatchMany(e.Ctx, []int64{1}, member.Held.To("11"))),
			"Update":                   errorOf(c.Members.Update(e.Ctx, lower)),
			"CompareAndSwap":           errorOf(c.Members.CompareAndSwap(e.Ctx, start, lower)),
			"Modify":                   edit(func(m *club.Member) { m.Balance = "1" }),
			"Insert, with a default":   errorOf(c.Members.Insert(e.Ctx, rich)),
			"Put, back to a default":   errorOf(c.Members.ByEmail.Put(e.Ctx, unset)),
			"GetOrInsert of a new one": func() error { _, _, err := c.Members.ByEmail.GetOrInsert(e.Ctx, rich); return err }(),
		} {
			require.Error(e, err, name)
			requireRefusedBy(e, err, "held")
		}
		requireRefusedBy(e, errorOf(c.Members.AddGuests(e.Ctx, 1, 1)), "guests")
		requireRefusedBy(e, errorOf(c.Members.Patch(e.Ctx, 1, member.Allowance.Add(-1))), "guests")
		require.Empty(e, must(c.Members.ClaimCharge(e.Ctx, 1, club.ClaimChargeMemberParams{Fee: "0.0001"}))(e))
		require.Equal(e, start, c.member(1))

		must(c.Members.Patch(e.Ctx, 1, member.Balance.Add("-4"), member.Held.Add("-4"), member.Allowance.Add(-2), member.Guests.To(guests(-1))))(e)
		e.Must(edit(func(m *club.Member) { m.Held, m.Guests = "5.999", sql.NullInt32{} }))
	})
}

func TestRacersNeverHoldMoreThanTheBalance(t *testing.T) {
	inClub(t, harness.Plain, func(c *clubEnv, e *env) {
		c.join(1)
		must(c.Members.AddBalance(e.Ctx, 1, "2"))(e)
		errs := harness.Together(60, func(i int) error {
			if i%2 == 0 {
				return errorOf(c.Members.AddHeld(e.Ctx, 1, "0.10"))
			}
			return c.Tx(e.Ctx, func(ctx context.Context, tx *club.Tx) error { return errorOf(tx.Members.AddBalance(ctx, 1, "-0.1")) })
		})
		require.Equal(e, []int{20, 40}, []int{count(errs, nil), count(errs, sqlock.ErrCondition)})
		end := c.member(1)
		require.Equal(e, end.Balance, end.Held+"00")
	})
}

func TestAJSONStructAndADurationNeedNoMethodsOnAnyDriver(t *testing.T) {
	inClub(t, harness.All, func(c *clubEnv, e *env) {
		want := club.InsertPotParams{ID: 1, Terms: stay.Details{Wishes: map[string]string{"a": "é"}}, Notice: -90*time.Minute - time.Microsecond}
		got := must(c.Pots.Insert(e.Ctx, want))(e)
		require.Equal(e, []any{want.Terms, want.Notice}, []any{got.Terms, got.Notice})
		must(c.Pots.Patch(e.Ctx, 1, club.PotColumns.Notice.Is(want.Notice)))(e)
		if e.Postgres() {
			e.Exec(e.Other, "UPDATE pots SET notice = '1 mon -2 days 00:00:01.5'")
			require.Equal(e, 28*24*time.Hour+1500*time.Millisecond, must(c.Pots.Get(e.Ctx, 1))(e).Notice)
		}
	})
}

// long returns a decimal of many digits, or on SQLite, which has room for 15, one of four fewer.
func long(e *env, number string) string {
	if !e.SQLite() {
		return number
	}
	sign, digits := "", number
	if number[0] == '-' {
		sign, digits = "-", number[1:]
	}
	return sign + digits[:1] + digits[5:]
}
