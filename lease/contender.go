package lease

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/session"
	"github.com/sqlock/sqlock/internal/txn"
)

const (
	// While a name is taken, a contender waits between tries. The wait starts at firstLook and doubles up to lookEvery.
	firstLook, lookEvery = 5 * time.Millisecond, 400 * time.Millisecond
	// maxTry bounds one try at the name, so that a silent connection is given up.
	maxTry = 5 * time.Second
	// maxRelease bounds the time spent giving the name up. If the release fails, the name is free when the term runs out.
	maxRelease = 2 * time.Second
)

var errTaken = fmt.Errorf("%w: the lease has a holder", sqlock.ErrLocked)

// A contender is one call of Hold.
type contender struct {
	runner *runner.Runner
	name   string
	sql    engine.Lease
	// db sends statements outside any transaction, unfenced and without Config.Begin.
	db txn.Lookups

	// mayHold is set once a statement that takes the name has been sent, unless it is known to have done nothing.
	mayHold bool
	// These fields are set once the contender has the name. sent is no later than the start of the term.
	token  int64
	origin []byte
	sent   time.Time
}

// newContender returns a contender for a name. The way that a name becomes an id must
// never change, because two releases that run side by side have to exclude each other.
func newContender(core *runner.Runner, name string, term time.Duration) *contender {
	id, holder := sha256.Sum256([]byte(name)), make([]byte, 16)
	_, _ = rand.Read(holder) // It never returns an error.
	pool := core.Pool()
	if pool.IsConfined() {
		term = maxTerm // A test's runner has one connection, which a renewal could not get during a transaction.
	}
	return &contender{runner: core, name: name, db: txn.Lookups{Pool: pool}, sql: engine.Lease{Engine: pool.Engine(), ID: id[:], Holder: holder, Term: term}}
}

// acquire returns nil once the contender has the name.
func (c *contender) acquire(ctx context.Context, wait bool) error {
	err := c.tryUntilTaken(ctx, wait)
	if err != nil && c.mayHold {
		c.release(ctx)
	}
	return c.sql.Engine.ExplainMissing(err)
}

func (c *contender) tryUntilTaken(ctx context.Context, wait bool) error {
	for pause := firstLook; ; pause = min(2*pause, lookEvery) {
		err := c.runner.Persist(ctx, c.try)
		if !wait || !errors.Is(err, errTaken) {
			return err
		}
		if err := runner.Sleep(ctx, pause/2+mathrand.N(pause/2)); err != nil {
			return err
		}
	}
}

// try makes one attempt to take the name. It returns nil, errTaken, or an error after which it is safe to try again.
func (c *contender) try(caller context.Context) error {
	limit := maxTry
	if c.db.Pool.IsConfined() {
		limit = maxTerm // It may wait for another test that has used the name, and giving up would end its own.
	}
	ctx, cancel := context.WithTimeout(backend.Urgent(caller), limit)
	defer cancel()
	err := c.take(ctx)
	if err == nil && time.Since(c.sent) > c.sql.Term/2 {
		err = c.take(ctx) // The function should not begin with its term nearly over.
	}
	if caller.Err() != nil {
		return caller.Err()
	}
	if err == nil && time.Now().After(c.deadline(c.sent)) {
		return fmt.Errorf("%w: the server took longer to answer than the lease's term of %v", session.ErrDisconnected, c.sql.Term)
	}
	return forRetry(ctx, err)
}

func (c *contender) take(ctx context.Context) error {
	row, err := c.readOrCreate(ctx)
	if err != nil {
		return err
	}
	c.origin, c.token, c.sent = row.Origin, row.Token, time.Now()
	var taken bool
	switch {
	case bytes.Equal(row.Holder, c.sql.Holder): // An earlier try has taken it.
		taken, err = c.sql.Renew(ctx, c.db)
	case !row.Running:
		c.token++
		taken, err = c.sql.Take(ctx, c.db, row.Token)
		c.mayHold = c.mayHold || taken || err != nil
	}
	if err == nil && !taken {
		return errTaken
	}
	return err
}

func (c *contender) readOrCreate(ctx context.Context) (row engine.LeaseRow, err error) {
	if c.sql.Table == (engine.LeaseTable{}) {
		if c.sql.Table, err = c.db.Pool.FindLeaseTable(ctx); err != nil {
			return row, err
		}
	}
	if row, err = c.sql.ReadTerm(ctx, c.db); err != nil || row.Origin != nil {
		return row, err
	}
	if err := c.sql.Create(ctx, c.db, c.name); err != nil {
		return row, err
	}
	if row, err = c.sql.ReadTerm(ctx, c.db); err == nil && row.Origin == nil {
		err = errBehind
	}
	return row, err
}

// release gives the name up, if the contender has it.
func (c *contender) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(backend.Urgent(context.WithoutCancel(ctx)), maxRelease)
	defer cancel()
	_ = c.runner.Persist(ctx, func(ctx context.Context) error { return forRetry(ctx, c.sql.Release(ctx, c.db)) })
}

// forRetry marks the errors that another try may get past. Each statement on a lease
// is safe to repeat, so an unknown outcome counts as a lost connection, and is kept only as text.
func forRetry(ctx context.Context, err error) error {
	var unknown *sqlock.CommitUnknownError
	switch {
	case err == nil || errors.Is(err, errTaken):
		return err
	case errors.As(err, &unknown):
		return fmt.Errorf("%w: %s", session.ErrDisconnected, unknown.Cause.Error())
	case ctx.Err() != nil:
		return fmt.Errorf("%w: it did not answer in time", session.ErrDisconnected)
	case session.RefusedWrite(err):
		return fmt.Errorf("%w: %w", session.ErrDemoted, err)
	case backend.IsNetworkError(err):
		return session.MarkIfGone(ctx, err)
	}
	return sqlock.Classify(err)
}
