package suite

import (
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/club"
)

// tests/schemas has every type at its edges. These are the cases where engines must agree, or a key is odd.

func TestEveryEngineStoresTheSameDayAndTheSameRoundedTime(t *testing.T) {
	inClub(t, harness.All, func(c *clubEnv, e *env) {
		night := time.Date(2030, 5, 1, 0, 30, 15, 750e6, time.FixedZone("east", 9*3600))
		for want := int64(1); want <= 2; want++ {
			row := must(c.TalliesByDay.Put(e.Ctx, club.InsertTalliesByDayParams{Day: night, FirstAt: night, Hits: 1}, club.TalliesByDayColumns.Hits.Add(1)))(e)
			require.Equal(e, []any{want, "2030-05-01", "2030-04-30 15:30:16"}, []any{row.Hits, row.Day.Format(time.DateOnly), row.FirstAt.UTC().Format(time.DateTime)})
		}
	})
}

func TestPutAndGetOrInsertRefuseNullInTheKey(t *testing.T) {
	inClub(t, harness.Plain, func(c *clubEnv, e *env) {
		require.ErrorContains(e, errorOf(c.Prices.Put(e.Ctx, club.InsertPriceParams{Item: 1})), "region is NULL")
		_, _, err := c.Prices.GetOrInsert(e.Ctx, club.InsertPriceParams{Item: 1})
		require.ErrorContains(e, err, "region is NULL")
		require.Zero(e, e.Int("SELECT count(*) FROM prices"))
	})
}

func TestPutByANaturalKeyKeepsAGeneratedPrimaryKey(t *testing.T) {
	inClub(t, harness.Plain, func(c *clubEnv, e *env) {
		first := must(c.Profiles.Put(e.Ctx, club.InsertProfileParams{Handle: "a", Visits: new(int64(5))}))(e)
		second := must(c.Profiles.Put(e.Ctx, club.InsertProfileParams{Handle: "a"}))(e)
		require.Equal(e, []any{first.ID, int64(0)}, []any{second.ID, second.Visits})
	})
}

func TestZeroInANumberedKeyNeverMakesTwoRows(t *testing.T) {
	inClub(t, innoDBTargets, func(c *clubEnv, e *env) {
		with := func(n int, id *int64) club.InsertMemberParams { p := newMember(n); p.ID = id; return p }
		zero := new(int64(0))
		require.ErrorContains(e, errorOf(c.Members.Put(e.Ctx, with(1, zero))), "takes 0 in id as a request for a new number")
		require.Zero(e, e.Int("SELECT count(*) FROM members"))

		e.DB = e.Pool(e.Front.With("sql_mode=%27NO_AUTO_VALUE_ON_ZERO%27"))
		c.use(retry.Config{})
		rows := must(c.Members.InsertMany(e.Ctx, []club.InsertMemberParams{with(1, new(int64(50))), with(2, nil), with(3, zero), with(4, nil)}))(e)
		require.Equal(e, []int64{50, 0}, []int64{rows[0].ID, rows[2].ID})
		require.Greater(e, min(rows[1].ID, rows[3].ID), int64(50))
		require.EqualValues(e, 2, must(c.Members.Put(e.Ctx, with(3, zero)))(e).Version)
	})
}

func TestAWriteOfAnotherColumnNeverChangesAZeroDate(t *testing.T) {
	inClub(t, innoDBTargets, func(c *clubEnv, e *env) {
		c.addSeats(1)
		e.Alter("SET sql_mode = ''; UPDATE seats SET shown_at = '0000-00-00'")
		// A strict server may refuse the write instead.
		_, _ = c.Seats.Put(e.Ctx, club.InsertSeatParams{ID: 1, ShownAt: sql.NullTime{Valid: true}})
		require.Equal(e, []string{"0000"}, harness.Column[string](e, e.Other, "SELECT LEFT(shown_at, 4) FROM seats"))
	})
}

func TestTheEndOfARangeOfTimesIsNotRounded(t *testing.T) {
	inClub(t, harness.Plain, func(c *clubEnv, e *env) {
		at, T := time.Date(2030, 5, 1, 12, 0, 1, 0, time.UTC), club.TalliesByDayColumns
		must(c.TalliesByDay.Insert(e.Ctx, club.InsertTalliesByDayParams{Day: at, FirstAt: at}))(e)
		key, little := club.TalliesByDayKey{Day: at, FirstAt: at}, 400*time.Millisecond
		requireRefusedBy(e, errorOf(c.TalliesByDay.Patch(e.Ctx, key, T.FirstAt.AtMost(at.Add(-little)))), "first_at")
		requireRefusedBy(e, errorOf(c.TalliesByDay.Patch(e.Ctx, key, T.FirstAt.AtLeast(at.Add(little)))), "first_at")
		must(c.TalliesByDay.Patch(e.Ctx, key, T.FirstAt.Is(at.Add(little)), T.FirstAt.AtLeast(at)))(e)
	})
}

func TestTheZeroTimeComesBackInAnyZoneOfTheDriver(t *testing.T) {
	inClub(t, innoDBTargets, func(c *clubEnv, e *env) {
		e.DB = e.Pool(e.Front.With("loc=Asia%2FTokyo"))
		c.use(retry.Config{})
		row := must(c.TalliesByDay.Insert(e.Ctx, club.InsertTalliesByDayParams{}))(e)
		require.True(e, row.Day.IsZero() && row.FirstAt.IsZero())
	})
}
