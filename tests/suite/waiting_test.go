package suite

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/club"
)

func TestHotRowsCountsCallsInQueuesBatchesAndTransactions(t *testing.T) {
	inClub(t, harness.All, func(c *clubEnv, e *env) {
		c.join(2)
		c.addSeats(1, 2)
		rival := e.Hold("UPDATE members SET name = 'held' WHERE id = 1", "UPDATE seats SET state = 'held' WHERE id = 2")
		var calls []func() error
		start := func(call func() error) { calls = append(calls, harness.Go(call)) }
		for range 3 {
			start(func() error { return errorOf(c.Members.AddBalance(e.Ctx, 1, "1")) })
		}
		start(func() error {
			return errorOf(c.Members.Modify(e.Ctx, 1, func(m *club.Member) error { m.Name += "!"; return nil }))
		})
		start(func() error { return errorOf(c.Seats.PatchMany(e.Ctx, []int64{2, 1, 2}, seat.State.To("sold"))) })
		start(func() error {
			return c.Tx(e.Ctx, func(ctx context.Context, tx *club.Tx) error { return errorOf(tx.Seats.Lock(ctx, 2)) })
		})
		want := []retry.HotRow{{Table: "members", Key: int64(1), Waiting: 4}, {Table: "seats", Key: int64(2), Waiting: 2}, {Table: "seats", Key: int64(1), Waiting: 1}}
		e.AwaitInProcess("all six calls wait", func() bool { return fmt.Sprint(e.Runner.HotRows(10)) == fmt.Sprint(want) })
		require.Equal(e, want[:2], e.Runner.HotRows(2))
		require.Empty(e, e.Runner.HotRows(-1))

		e.Must(rival.Commit())
		for _, wait := range calls {
			e.Must(wait())
		}
		require.Empty(e, e.Runner.HotRows(10))

		e.Must(c.CombinedTx(e.Ctx, club.CombinedKeys{Members: []int64{2}}, func(*club.CombinedTx) error {
			require.Equal(e, []retry.HotRow{{Table: "members", Key: int64(2), Waiting: 1}}, e.Runner.HotRows(10))
			return nil
		}))
		require.Panics(e, func() { _, _ = c.Seats.Modify(e.Ctx, 1, func(*club.Seat) error { panic("bug") }) })
		require.Empty(e, e.Runner.HotRows(10))
	})
}

// An errorList cannot be compared.
type errorList []error

func (l errorList) Error() string   { return errors.Join(l...).Error() }
func (l errorList) Unwrap() []error { return l }

func TestErrLockedNamesTheRowOfTheCall(t *testing.T) {
	inClub(t, harness.All, func(c *clubEnv, e *env) {
		c.join(2)
		c.addSeats(1)
		rival := e.Hold("UPDATE members SET name = 'held' WHERE id = 1")
		details := func(call func(ctx context.Context, tx *club.Tx) error) sqlock.LockedError {
			err := c.Tx(e.Ctx, call)
			require.ErrorIs(e, err, sqlock.ErrLocked)
			require.NotContains(e, err.Error(), emailOf(2))
			locked, ok := errors.AsType[*sqlock.LockedError](err)
			require.True(e, ok, err)
			return *locked
		}
		lockFirst := func(ctx context.Context, tx *club.Tx) error {
			return errorOf(tx.Members.Lock(ctx, 1, pessimistic.NoWait))
		}
		first := sqlock.LockedError{Table: "members", Key: int64(1)}
		require.Equal(e, first, details(lockFirst))
		require.Equal(e, sqlock.LockedError{Table: "members", Key: emailOf(2)}, details(func(ctx context.Context, tx *club.Tx) error {
			return errorOf(tx.Members.ByEmail.Lock(ctx, emailOf(2), pessimistic.NoWait))
		}))
		require.Equal(e, sqlock.LockedError{Table: "members"}, details(func(ctx context.Context, tx *club.Tx) error {
			return errorOf(tx.Members.LockMany(ctx, []int64{1, 2}, pessimistic.NoWait))
		}))
		require.Equal(e, first, details(func(ctx context.Context, tx *club.Tx) error {
			return errorOf(tx.Seats.Modify(ctx, 1, func(*club.Seat) error { return errorList{c.Tx(retry.Detach(e.Ctx), lockFirst)} }))
		}), "a callback's error is not about the row that it edits")
		err := c.Tx(e.Ctx, func(ctx context.Context, tx *club.Tx) error {
			require.ErrorIs(e, lockFirst(ctx, tx), sqlock.ErrLocked)
			return errorOf(tx.Seats.Patch(ctx, 1, seat.State.To("sold")))
		})
		require.NotErrorAs(e, err, new(*sqlock.LockedError), "a call that was not run waited for nothing")

		var timedOut *sqlock.LockedError
		require.ErrorAs(e, errorOf(c.Members.With(retry.LockTimeout(time.Millisecond)).AddBalance(e.Ctx, 1, "1")), &timedOut)
		require.Equal(e, first, *timedOut)
		again := newMember(3)
		again.ID = new(int64(1))
		require.ErrorAs(e, errorOf(c.Members.With(retry.LockTimeout(time.Millisecond)).Insert(e.Ctx, again)), &timedOut)
		require.Equal(e, first, *timedOut)
		e.Must(rival.Rollback())
	})
}

func TestARefusalHasTheValueThatRefusedIt(t *testing.T) {
	inClub(t, harness.All, func(c *clubEnv, e *env) {
		c.join(1)
		c.addSeats(1)
		must(c.Members.AddBalance(e.Ctx, 1, "73.5"))(e)
		current := func(err error) any {
			var refused *sqlock.ConditionError
			require.ErrorAs(e, err, &refused)
			require.NotContains(e, err.Error(), "73.5")
			return refused.Current
		}
		overdraw := func(m *club.Member) error { m.Balance = "-1"; return nil }
		require.Equal(e, "73.5000", current(errorOf(c.Members.AddBalance(e.Ctx, 1, "-74"))))
		require.Equal(e, "73.5000", current(errorOf(c.Members.Patch(e.Ctx, 1, member.Balance.To("-1")))))
		require.Equal(e, "73.5000", current(errorOf(c.Members.Modify(e.Ctx, 1, overdraw))))
		require.Equal(e, "0.00", current(errorOf(c.Members.AddHeld(e.Ctx, 1, "74"))))
		require.Equal(e, club.Seat{}.Holder, current(errorOf(c.Seats.Patch(e.Ctx, 1, seat.Holder.IsNot(club.Seat{}.Holder)))))
		require.Equal(e, "70.0000", current(c.CombinedTx(e.Ctx, club.CombinedKeys{Members: []int64{1}}, func(tx *club.CombinedTx) error {
			return errors.Join(errorOf(tx.Members.AddBalance(1, "-3.5")), errorOf(tx.Members.AddBalance(1, "-71")))
		})))
		overdrawn := newMember(2)
		overdrawn.Balance = new("-1")
		require.Nil(e, current(errorOf(c.Members.Insert(e.Ctx, overdrawn))))
	})
}
