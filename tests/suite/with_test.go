package suite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/club"
	"github.com/sqlock/sqlock/tests/proxy"
)

func TestWithGivesAnyMethodOptions(t *testing.T) {
	inClub(t, harness.Plain, func(c *clubEnv, e *env) {
		e.Install()
		once := c.Members.With(retry.IdempotencyKey("join"))
		m := must(once.Insert(e.Ctx, newMember(1)))(e)
		require.ErrorIs(e, errorOf(once.Insert(e.Ctx, newMember(2))), sqlock.ErrAlreadyApplied)
		require.ErrorIs(e, errorOf(once.ByEmail.Patch(e.Ctx, emailOf(1))), sqlock.ErrAlreadyApplied)
		require.ErrorIs(e, errorOf(once.AddBalance(e.Ctx, m.ID, "1", retry.MaxAttempts(2))), sqlock.ErrAlreadyApplied)
		require.ErrorIs(e, c.Events.With(retry.IdempotencyKey("join")).Append(e.Ctx, club.InsertEventParams{}), sqlock.ErrAlreadyApplied)
		require.ErrorContains(e, errorOf(c.Members.With(retry.MaxAttempts(0)).Get(e.Ctx, m.ID)), "MaxAttempts is 0")
		require.Equal(e, m, c.member(m.ID), "the store itself has no options")

		// A version that came from outside is still not sent twice.
		stale := errorOf(c.Members.With(retry.MaxAttempts(5)).Patch(e.Ctx, m.ID, member.Version.Is(9)))
		require.Equal(e, &sqlock.StaleError{Table: "members", Key: m.ID, Expected: 9, Current: 1}, stale)

		if e.SQLite() { // No transaction could begin beside the holder.
			return
		}
		e.Hold("UPDATE members SET name = 'held'")
		e.Must(c.Tx(e.Ctx, func(ctx context.Context, tx *club.Tx) error {
			require.ErrorIs(e, errorOf(tx.Members.With(retry.LockTimeout(time.Millisecond)).ByEmail.Lock(ctx, emailOf(1))), sqlock.ErrLocked)
			return tx.Events.Append(ctx, club.InsertEventParams{What: "usable"})
		}))
	})
}

func TestAppendAddsAllRowsInOrderOrNone(t *testing.T) {
	inClub(t, harness.All, func(c *clubEnv, e *env) {
		rows, want := make([]club.InsertEventParams, 2500), make([]string, 2500)
		for i := range rows {
			rows[i].What, want[i] = fmt.Sprint(i), fmt.Sprint(i)
		}
		e.Must(errors.Join(c.Events.Append(e.Ctx), c.Events.Append(e.Ctx, rows...)))
		rows[2400].What = "much too long"
		require.Error(e, c.Tx(e.Ctx, func(ctx context.Context, tx *club.Tx) error { _ = tx.Events.Append(ctx, rows...); return nil }))
		require.Equal(e, want, harness.Column[string](e, e.Other, "SELECT what FROM events ORDER BY place"))
	})
}

func TestChecksAndForeignKeysAreNamed(t *testing.T) {
	inClub(t, harness.All, func(c *clubEnv, e *env) {
		c.join(1)
		c.addSeats(1)
		holder := func(id int64) error {
			return errorOf(c.Seats.Patch(e.Ctx, 1, seat.Holder.To(sql.NullInt64{Int64: id, Valid: true})))
		}
		err := errorOf(c.Seats.Patch(e.Ctx, 1, seat.Price.To("0")))
		require.ErrorIs(e, err, sqlock.ErrCheck)
		requireDriverError(e, err)
		check, _ := errors.AsType[*sqlock.CheckError](err)
		require.Equal(e, []string{"seats", "seats_priced"}, []string{check.Table, check.Constraint})

		e.Must(holder(1))
		for _, err := range []error{holder(404), sqlock.Classify(errorOf(e.Runner.ExecContext(e.Ctx, "DELETE FROM members")))} {
			require.ErrorIs(e, err, sqlock.ErrForeignKey)
			reference, _ := errors.AsType[*sqlock.ForeignKeyError](err)
			require.Equal(e, e.Pick("seats seats_holder", "seats seats_holder", " "), reference.Table+" "+reference.Constraint, "SQLite names neither")
		}
	})
}

func TestAServerThatCannotBeReachedIsUnavailableUnlessACommitWasSent(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		p := e.ThroughProxy(retry.Config{MaxAttempts: 2})
		p.Set(proxy.Once(proxy.IsCommit, proxy.CutAfter, nil))
		require.NotErrorIs(e, errorOf(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1)), sqlock.ErrUnavailable)

		p.Set(&proxy.Rule{Choose: func([]byte) proxy.Fault { return proxy.CutBefore }})
		defer p.Set(nil)
		require.ErrorIs(e, errorOf(e.Lab.Accounts.Get(e.Ctx, 1)), sqlock.ErrUnavailable)
		require.ErrorIs(e, errorOf(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1)), sqlock.ErrUnavailable)
		require.ErrorIs(e, errorOf(e.Runner.ExecContext(e.Ctx, harness.Touch(1))), sqlock.ErrUnavailable)
	})
}
