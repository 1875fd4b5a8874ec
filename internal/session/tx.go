package session

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
)

// A Tx is a transaction on a session. A Tx from Begin must be committed or rolled back, which gives up the session.
type Tx struct {
	*Session
	tx       backend.Tx
	readOnly bool
	began    time.Time
	// timeLimit is the server's bound on the transaction's length, or 0.
	timeLimit time.Duration
	// interrupt cancels the context that the driver holds for the transaction.
	interrupt context.CancelFunc
	alarm     alarm
	// undoing is an Undoing. A rollback that is not waited for may still set it.
	undoing atomic.Int32
}

// Options are those of a transaction.
type Options struct {
	backend.Terms
	// OnlyOwn is set if all its statements will be sqlock's, so that BEGIN can go with the first of them.
	OnlyOwn bool
}

// Begin takes a session and begins a transaction on it.
func (p *Pool) Begin(ctx context.Context, options Options) (*Tx, error) {
	t := newTx(ctx, options)
	_, err := p.takeWith(ctx, &t.alarm, func(ctx context.Context, s *Session) error { return t.beginOn(ctx, s, options) })
	if err != nil {
		t.forget()
		return nil, p.explainBegin(ctx, err)
	}
	return t, nil
}

func newTx(ctx context.Context, options Options) *Tx {
	t := &Tx{readOnly: options.ReadOnly, interrupt: func() {}}
	t.alarm.watch(ctx)
	return t
}

// beginOn begins the transaction on s. The driver's context ends with ctx only during BEGIN. If it
// ended later, the driver would race with our own rollback, and pgx would abandon a COMMIT in flight.
func (t *Tx) beginOn(ctx context.Context, s *Session, options Options) (err error) {
	t.Session, t.began, t.timeLimit = s, time.Now(), s.facts.TimeLimit
	s.levelChanged = s.levelChanged || options.Isolation != sql.LevelDefault && s.pool.engine.Sessions.RestoreIsolation != ""
	if queued, ok := s.conn.(backend.Queued); ok {
		t.tx, err = queued.BeginOnTerms(options.Terms)
		return err
	}
	// BEGIN also finds a connection that has died in the pool, so it is put off only on one that is likely to answer.
	if late, ok := s.conn.(backend.LateBeginner); ok && options.OnlyOwn && s.IsLikelyAlive(false) {
		if t.tx = late.BeginLate(options.TxOptions); t.tx != nil {
			return nil
		}
	}
	if caller := ctx; caller.Done() != nil {
		ctx, t.interrupt = context.WithCancel(context.WithoutCancel(caller))
		defer context.AfterFunc(caller, t.interrupt)()
	}
	if t.tx, err = s.conn.Begin(ctx, options.TxOptions); err != nil || s.facts.AfterBegin == "" {
		return err
	}
	if _, err = t.tx.Send(ctx, backend.Statement{Text: s.facts.AfterBegin, Limit: 1}); err != nil {
		_ = t.tx.Rollback(ctx) // The caller discards the connection.
	}
	return err
}

func (p *Pool) explainBegin(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil || errors.Is(err, ErrDisconnected):
		return err
	case backend.IsNetworkError(err):
		return fmt.Errorf("%w: %w", ErrDisconnected, err)
	case engine.Has(err, engine.Unsupported) || RefusedWrite(err): // A standby refused a wrapped lib/pq's READ WRITE, or SERIALIZABLE.
		return p.Demoted(ctx, err)
	case engine.Has(err, engine.Conflict): // A group is changing its primary.
		return sqlock.Classify(err)
	}
	return err
}

// forget lets go of the caller's context, once the transaction is over.
func (t *Tx) forget() {
	t.interrupt()
	t.alarm.close()
}

// Watch has action called as soon as the context that the transaction began with ends.
func (t *Tx) Watch(action func()) { t.alarm.set(0, calling(action)) }

// Unwatch cancels Watch, and must be called before Commit. It reports whether it was in
// time to keep the action from being called.
func (t *Tx) Unwatch() (inTime bool) { return t.alarm.clear() }

// Sender returns the transaction.
func (t *Tx) Sender() backend.Sender { return t.tx }

// HasRolledBack follows a statement's error, and reports whether that is found to have ended the transaction.
func (t *Tx) HasRolledBack() bool {
	fragile, ok := t.tx.(backend.SelfEnding)
	return ok && fragile.HasRolledBack()
}

// SuggestsDemotion reports whether err may mean that the transaction is on the wrong server.
func (t *Tx) SuggestsDemotion(err error) bool {
	return !t.Adopted() && (errors.Is(err, ErrDemoted) || !t.readOnly && RefusedWrite(err))
}

// SetTimeLimit records a new bound that the server has on the transaction's length.
func (t *Tx) SetTimeLimit(limit time.Duration) { t.timeLimit = limit }

// ExplainLoss adds the reason to a lost connection if the transaction outlasted the
// server's transaction_timeout. Drivers do not pass that reason on.
func (t *Tx) ExplainLoss(err error) error {
	if t.timeLimit == 0 || time.Since(t.began) < t.timeLimit || !backend.IsNetworkError(err) {
		return err
	}
	return &backend.OwnFault{Reason: fmt.Sprintf("the transaction ran longer than the server's transaction_timeout of %v", t.timeLimit), Cause: err}
}

// MayBeDropped is called after a statement whose own context has ended. It reports
// whether the driver may have dropped the connection without telling the server.
func (t *Tx) MayBeDropped() bool {
	if t.Adopted() {
		return t.link.Described
	}
	return !t.pool.engine.CancelRequests || t.wasCut()
}
