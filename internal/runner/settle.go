package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/ledger"
	"github.com/sqlock/sqlock/internal/session"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/observe"
)

// maxSettleTry is how long settling waits on one connection, which may have gone silent, before it takes another.
const maxSettleTry = 10 * time.Second

// Settle finds out whether the nth attempt's unanswered COMMIT took effect, and returns that
// outcome. If the server gives no answer in time, the error is still a CommitUnknownError.
func (r *Runner) Settle(ctx context.Context, n int, token *ledger.Token, doubt *sqlock.CommitUnknownError) error {
	clock := r.pool.Observer().Start(ctx, observe.Event{Kind: observe.Settle, Attempts: n})
	err := r.askUntilAnswered(ctx, token, doubt)
	clock.End(err)
	return err
}

// SettleShared returns the outcome of a shared transaction. If the reply to COMMIT was lost and the
// transaction had no token of its own, it uses a call's idempotency key to find out whether it committed.
func (r *Runner) SettleShared(ctx context.Context, shares []*ledger.Share, err error) error {
	var doubt *sqlock.CommitUnknownError
	if r.ledger || !errors.As(err, &doubt) {
		return err
	}
	for _, share := range shares {
		if share.Commits {
			return r.Settle(ctx, 1, share.Token, doubt)
		}
	}
	return err
}

func (r *Runner) askUntilAnswered(caller context.Context, token *ledger.Token, doubt *sqlock.CommitUnknownError) error {
	ctx, cancel := context.WithTimeout(txn.Unfenced(context.WithoutCancel(caller)), r.limits.settleTimeout)
	defer cancel()
	for asked := 1; ; asked++ {
		err := r.askLedger(ctx, token)
		switch {
		case err == nil, errors.Is(err, sqlock.ErrAlreadyApplied), errors.Is(err, sqlock.ErrKeyReused):
			return err
		case errors.Is(err, ledger.ErrNotCommitted):
			return backend.MatchContext(caller, fmt.Errorf("%w, and the transaction did not commit: %w", session.ErrDisconnected, doubt.Cause))
		}
		if Sleep(ctx, min(r.limits.backoff(asked), defaultMaxBackoff)) != nil {
			return &sqlock.CommitUnknownError{Cause: fmt.Errorf("%w; settling gave up after %v: %w", doubt.Cause, r.limits.settleTimeout, err)}
		}
	}
}

func (r *Runner) askLedger(ctx context.Context, token *ledger.Token) error {
	ctx, cancel := context.WithTimeout(ctx, maxSettleTry)
	defer cancel()
	return token.Settle(ctx, r.pool, r.pool.RunBegin)
}
