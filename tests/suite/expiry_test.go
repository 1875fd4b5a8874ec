package suite

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/optlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/club"
)

func TestInAndAnyHoldIfOneAlternativeDoes(t *testing.T) {
	inClub(t, harness.All, func(c *clubEnv, e *env) {
		c.join(1)
		c.addSeats(1)
		nobody, somebody := sql.NullInt64{}, sql.NullInt64{Int64: 1, Valid: true}
		patch := func(condition optlock.Condition[club.Seat]) error { return errorOf(c.Seats.Patch(e.Ctx, 1, condition)) }
		e.Must(patch(seat.State.In("held", "free")))
		e.Must(patch(seat.Holder.In(somebody, nobody)))
		e.Must(patch(optlock.Any(seat.State.In(), optlock.Any(seat.Holder.IsNot(nobody), seat.Price.AtLeast("1")))))
		others := 9_999
		if e.SQLite() && !harness.Thorough() {
			others = 1_100 // More than it nests. The race detector makes it slow.
		}
		e.Must(patch(seat.ID.In(append(slices.Repeat([]int64{7}, others), 1)...)))
		requireRefusedBy(e, patch(seat.State.In("FREE", "free ")), "state")
		requireRefusedBy(e, patch(seat.State.In()), "state")
		requireRefusedBy(e, patch(optlock.Any[club.Seat]()), "")
		requireRefusedBy(e, patch(optlock.Any(seat.Holder.Is(somebody), seat.State.Is("held"))), "holder")
		require.ErrorContains(e, patch(seat.ID.In(make([]int64, 10_001)...)), "at most 10000")
		require.ErrorContains(e, patch(optlock.Any(optlock.Condition[club.Seat]{})), "a clause is empty")

		require.ErrorIs(e, errorOf(c.Members.Patch(e.Ctx, 1, member.Version.In(2, 3))), sqlock.ErrStale)
		requireRefusedBy(e, errorOf(c.Members.Patch(e.Ctx, 1, optlock.Any(member.Version.Is(2), member.Name.Is("x")))), "name")
	})
}

func TestHoldsExpireByTheServersClockInAnyZone(t *testing.T) {
	inClub(t, harness.Direct(harness.Plain), func(c *clubEnv, e *env) {
		e.DB = e.Pool(e.Front.With(e.Pick("timezone=Etc%2FGMT-13", "time_zone=%27%2B13%3A00%27")))
		c.use(retry.Config{})
		c.addSeats(1)
		for _, column := range []optlock.OrderedColumn[club.Seat, sql.NullTime]{seat.HeldUntil, seat.ShownAt} {
			holds := func() (before, after bool) {
				return errorOf(c.Seats.Patch(e.Ctx, 1, column.BeforeNow())) == nil, errorOf(c.Seats.Patch(e.Ctx, 1, column.AfterNow())) == nil
			}
			before, after := holds()
			require.False(e, before || after, "NULL is neither")
			for _, offset := range []time.Duration{10 * time.Minute, -10 * time.Minute} {
				must(c.Seats.Patch(e.Ctx, 1, column.ToNow(offset)))(e)
				before, after = holds()
				require.Equal(e, []bool{offset < 0, offset > 0}, []bool{before, after})
				near := "SELECT count(*) FROM seats WHERE " + string(column) + " BETWEEN CURRENT_TIMESTAMP - INTERVAL '11' MINUTE AND CURRENT_TIMESTAMP + INTERVAL '11' MINUTE"
				near = e.Pick(near, near, "SELECT count(*) FROM seats WHERE abs(unixepoch(substr("+string(column)+", 1, 19)) - unixepoch()) < 660")
				require.Equal(e, []int{1}, harness.Column[int](e, e.Runner, near))
			}
		}
		priceAsTime := optlock.OrderedColumn[club.Seat, string](seat.Price)
		require.ErrorContains(e, errorOf(c.Seats.Patch(e.Ctx, 1, priceAsTime.BeforeNow())), "price is not a time")
		require.ErrorContains(e, errorOf(c.Seats.Patch(e.Ctx, 1, priceAsTime.ToNow(0))), "price is not a time")

		// The clock is the statement's, not the transaction's.
		e.Must(c.Tx(e.Ctx, func(ctx context.Context, tx *club.Tx) error {
			return errors.Join(errorOf(tx.Seats.Patch(ctx, 1, seat.HeldUntil.ToNow(0))), errorOf(tx.Seats.Patch(ctx, 1, seat.HeldUntil.BeforeNow())))
		}))
	})
}

func TestOneOfManyRacersTakesASeatThatIsFreeOrExpired(t *testing.T) {
	inClub(t, harness.Plain, func(c *clubEnv, e *env) {
		c.join(16)
		c.addSeats(1)
		for range 2 {
			errs := harness.Together(16, func(i int) error {
				me := sql.NullInt64{Int64: int64(i + 1), Valid: true}
				return errorOf(c.Seats.Patch(e.Ctx, 1, optlock.Any(seat.Holder.Is(sql.NullInt64{}), seat.HeldUntil.BeforeNow()), seat.Holder.To(me), seat.HeldUntil.ToNow(time.Hour)))
			})
			require.Equal(e, []int{1, 15}, []int{count(errs, nil), count(errs, sqlock.ErrCondition)})
			must(c.Seats.Patch(e.Ctx, 1, seat.HeldUntil.ToNow(-time.Second)))(e)
		}
	})
}

func TestAHoldThatExpiresDuringTheWaitIsNotTakenForATriggersDoing(t *testing.T) {
	inClub(t, harness.Plain, func(c *clubEnv, e *env) {
		// With a trigger, the row is locked and checked before its UPDATE.
		e.Alter(trigger{"seats", "BEFORE UPDATE", "", ""}.sql(e))
		c.addSeats(1)
		must(c.Seats.Patch(e.Ctx, 1, seat.HeldUntil.ToNow(time.Second)))(e)
		holder := e.Hold("SELECT id FROM seats FOR UPDATE")
		wait := harness.Go(func() error {
			return errorOf(c.Seats.Patch(e.Ctx, 1, seat.HeldUntil.AfterNow(), seat.State.To("sold")))
		})
		e.AwaitWaiters(1)
		e.Await("the hold has expired", func() bool { return e.Int("SELECT count(*) FROM seats WHERE held_until < CURRENT_TIMESTAMP(6)") == 1 })
		e.Must(holder.Commit())
		// Only on a very slow machine had it expired before the call began.
		if err := wait(); !errors.Is(err, sqlock.ErrCondition) {
			e.Must(err)
		}
	})
}

func TestPatchManyIsAllOrNothingAndPatchesEachRowOnce(t *testing.T) {
	inClub(t, harness.All, func(c *clubEnv, e *env) {
		c.join(3)
		rows := must(c.Members.PatchMany(e.Ctx, []int64{3, 1, 3}, member.Name.Is(""), member.Balance.Add("1.5")))(e)
		require.Equal(e, []club.Member{c.member(3), c.member(1), c.member(3)}, rows)
		require.Equal(e, []any{"1.5000", int64(2)}, []any{rows[0].Balance, rows[0].Version})
		require.Empty(e, must(c.Members.PatchMany(e.Ctx, nil, member.Name.To("x")))(e))

		e.Must(c.Tx(e.Ctx, func(ctx context.Context, tx *club.Tx) error {
			require.Equal(e, &sqlock.ConditionError{Table: "members", Key: int64(2), Column: "balance", Current: "0.0000"}, errorOf(tx.Members.PatchMany(ctx, []int64{1, 2, 3}, member.Balance.Add("-1"))))
			require.ErrorIs(e, errorOf(tx.Members.PatchMany(ctx, []int64{1, 4}, member.Name.To("x"))), sqlock.ErrNotFound)
			require.ErrorIs(e, errorOf(tx.Members.PatchMany(ctx, []int64{1, 2}, member.Version.Is(2))), sqlock.ErrStale)
			return nil
		}))
		require.ErrorIs(e, errorOf(c.Members.PatchMany(e.Ctx, []int64{1, 2}, member.Email.To("same"))), sqlock.ErrExists)
		require.ErrorContains(e, errorOf(c.Members.PatchMany(e.Ctx, make([]int64, 5001))), "at most 5000")

		undo := trigger{"members", "BEFORE UPDATE", "IF NEW.id = 2 THEN RETURN NULL; END IF;", "IF NEW.id = 2 THEN SET NEW.version = OLD.version; END IF;"}
		e.Alter(undo.sql(e))
		c.use(retry.Config{})
		require.ErrorContains(e, errorOf(c.Members.PatchMany(e.Ctx, []int64{1, 2}, member.Name.To("x"))), "a trigger")
		require.EqualValues(e, 5, e.Int("SELECT SUM(version) FROM members"))

		must(c.Profiles.Insert(e.Ctx, club.InsertProfileParams{Handle: "a"}))(e)
		twice := must(c.Profiles.PatchMany(e.Ctx, []string{e.Pick("a", "A", "a"), "a"}, club.ProfileColumns.Visits.Add(1)))(e)
		require.EqualValues(e, []int64{1, 1}, []int64{twice[0].Visits, twice[1].Visits})
	})
}

func TestPatchManyAndLockManyNeverDeadlock(t *testing.T) {
	inClub(t, harness.Plain, func(c *clubEnv, e *env) {
		c.join(4)
		e.Must(errors.Join(harness.Together(24, func(i int) error {
			ids := [][]int64{{1, 2, 3, 4}, {4, 3, 2, 1}, {3, 1, 4, 2}}[i%3]
			return c.Tx(e.Ctx, func(ctx context.Context, tx *club.Tx) error {
				if i%4 == 0 {
					return errorOf(tx.Members.LockMany(ctx, ids))
				}
				return errorOf(tx.Members.PatchMany(ctx, ids, member.Allowance.Add(1)))
			}, retry.MaxAttempts(1))
		})...))
		require.EqualValues(e, 4*(2+18), e.Int("SELECT SUM(allowance) FROM members"))
	})
}

func TestAClaimAddsADurationToTheServersClock(t *testing.T) {
	inClub(t, harness.All, func(c *clubEnv, e *env) {
		c.addSeats(1)
		claim := func(grace, hold time.Duration) []club.Seat {
			return must(c.Seats.ClaimLapsed(e.Ctx, 5, club.ClaimLapsedSeatParams{Grace: grace, Hold: hold}))(e)
		}
		require.Len(e, claim(0, -time.Hour), 1)
		require.Empty(e, claim(61*time.Minute, 0))
		const years = 3 * 365 * 24 * time.Hour
		require.Len(e, claim(59*time.Minute, years), 1)
		require.Empty(e, claim(2*time.Hour-years, 0)) // The server's zone may change its clocks in between.
		require.Len(e, claim(-2*time.Hour-years, 0), 1)
	})
}
