package suite

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/lease"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/club"
)

// 36 minutes have more microseconds than fit in 32 bits, and a century has more seconds.
func TestLongDurationsWorkWhereAnIntervalsNumbersHave32Bits(t *testing.T) {
	const year = 365 * 24 * time.Hour
	harness.OnOldPostgreSQL(t, harness.Direct(harness.Only(harness.Plain, sqlock.PostgreSQL)), func(e *env) {
		e.Alter(readLab(e, "club/postgresql/club.sql"))
		c := &clubEnv{e, club.New(e.Runner)}
		c.Install()
		c.addSeats(1)
		minutesUntil := func(column, table string) time.Duration {
			query := "SELECT round(extract(epoch FROM max(" + column + ") - now()) / 60)::bigint FROM " + table
			return time.Duration(e.Int(query)) * time.Minute
		}

		for _, term := range []time.Duration{36 * time.Minute, year} {
			e.Must(lease.Hold(e.Ctx, e.Runner, "nightly", term, func(context.Context, int64) error {
				require.Equal(e, term, minutesUntil("expires_at", "sqlock_leases"))
				return nil
			}))
		}
		for _, age := range []time.Duration{36 * time.Minute, 100 * year} {
			e.Must(e.Runner.Do(e.Ctx, func(context.Context, *retry.Tx) error { return nil },
				retry.IdempotencyKey("key"), retry.LockTimeout(24*24*time.Hour)))
			e.Exec(e.Other, "UPDATE sqlock_ledger SET created_at = now() - make_interval(mins => ?)", int64(age.Minutes())+1)
			require.Zero(e, must(e.Runner.Prune(e.Ctx, age+10*time.Minute))(e))
			require.EqualValues(e, 1, must(e.Runner.Prune(e.Ctx, age))(e))

			must(c.Seats.Patch(e.Ctx, 1, seat.HeldUntil.ToNow(age)))(e)
			require.Equal(e, age, minutesUntil("held_until", "seats"))
		}
		for id, notice := range []time.Duration{0, -time.Microsecond, 36 * time.Minute, -100*year - 1500*time.Millisecond} {
			pot := must(c.Pots.Insert(e.Ctx, club.InsertPotParams{ID: int64(id), Notice: notice}))(e)
			require.Equal(e, notice, pot.Notice)
		}
	})
}
