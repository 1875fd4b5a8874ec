//go:build cluster

package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

// In these tests a row is a room with one seat, and each audit row is a booking of it. No booker writes the room.

var errFull = errors.New("the room is full")

type roomLock func(ctx context.Context, tx *lab.Tx) error

func errorOf[T any](_ T, err error) error { return err }

var (
	byKey     roomLock = func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Accounts.Lock(ctx, 1)) }
	byKeys    roomLock = func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Accounts.LockMany(ctx, []int64{2, 1})) }
	byVariant roomLock = func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Queries.FindAccountForUpdate(ctx, 1)) }
	byClaim   roomLock = func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Tasks.ClaimAny(ctx, 1)) }
)

func (c *cluster) book(ctx context.Context, tx *lab.Tx, lock roomLock) error {
	if err := lock(ctx, tx); err != nil {
		return err
	}
	var taken int
	if err := tx.QueryRowContext(ctx, "SELECT count(*) FROM audits").Scan(&taken); err != nil {
		return err
	}
	if taken > 0 {
		return errFull
	}
	return c.Audit(ctx, tx, rand.Text())
}

func oneHolderOfARowsLockCommits(c *cluster) {
	c.Exec(c.Other, "INSERT INTO tasks (id, queue, a, b) VALUES (1, '', 0, 0)")
	for name, locks := range map[string][]roomLock{
		"Lock": {byKey}, "LockMany": {byKeys}, "FOR UPDATE": {byVariant}, "a claim": {byClaim}, "one of each": {byKey, byKeys, byVariant},
	} {
		c.Exec(c.Other, "DELETE FROM audits")
		c.awaitNodes()
		allHaveBooked := harness.NewBarrier(len(c.runners))
		errs := harness.Together(len(c.runners), func(i int) error {
			hold := sync.OnceFunc(allHaveBooked.Wait)
			return lab.New(c.runners[i]).Tx(c.Ctx, func(ctx context.Context, tx *lab.Tx) error {
				defer hold()
				return c.book(ctx, tx, locks[i%len(locks)])
			})
		})
		require.Len(c, c.Audits(), 1, "%s: %v", name, errs)
		require.ElementsMatch(c, []error{nil, errFull, errFull}, errs, name)
	}
}

// The rival's commit has been applied before ours begins, so certification alone would let both pass.
func aLockThatAnotherNodeHeldFirstIsTakenAgain(c *cluster) {
	rivals := map[string]func() error{
		"Do": func() error {
			return lab.New(c.runners[1]).Tx(c.Ctx, func(ctx context.Context, tx *lab.Tx) error { return c.book(ctx, tx, byKey) })
		},
		"Join": func() error {
			db := c.pool(c.addresses[1])
			runner := c.RunnerOn(db, retry.Config{})
			own, err := db.BeginTx(c.Ctx, nil)
			c.Must(err)
			ctx, _ := runner.Join(c.Ctx, own)
			return errors.Join(lab.New(runner).Tx(ctx, func(ctx context.Context, tx *lab.Tx) error { return c.book(ctx, tx, byKey) }), own.Commit())
		},
	}
	for name, rival := range rivals {
		c.Exec(c.Other, "DELETE FROM audits")
		c.awaitNodes()
		overtake := sync.OnceFunc(func() {
			c.Must(rival())
			c.awaitNodes()
		})
		require.ErrorIs(c, lab.New(c.runners[0]).Tx(c.Ctx, func(ctx context.Context, tx *lab.Tx) error {
			defer overtake()
			return c.book(ctx, tx, byKey)
		}), errFull, name)
	}
}

func locksOnOneNodeCostEachOtherNoAttempt(c *cluster) {
	lock := func(id int, held func()) error {
		return c.runners[0].Do(c.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			defer held()
			return errorOf(tx.ExecContext(ctx, "SELECT * FROM accounts WHERE id = ? FOR UPDATE", id))
		}, retry.MaxAttempts(1))
	}
	c.Must(lock(1, func() {})) // This node is now the last to have written the stripes.
	bothHold := harness.NewBarrier(2)
	c.Must(errors.Join(harness.Together(2, func(i int) error { return lock(1+i, bothHold.Wait) })...))
}

func withoutTheLedgersTableALockIsRefused(c *cluster) {
	c.Alter("DROP TABLE sqlock_ledger")
	store := lab.New(c.RunnerOn(c.pool(c.addresses[0]), retry.Config{}))
	for _, lock := range []roomLock{byKey, byVariant} {
		require.ErrorContains(c, store.Tx(c.Ctx, func(ctx context.Context, tx *lab.Tx) error { return c.book(ctx, tx, lock) }), "Runner.Install")
	}
	require.Empty(c, c.Audits())
}
