package txn

import (
	"context"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
)

// Where a SAVEPOINT can hide that the cluster has aborted a transaction, the transaction
// begins with a savepoint that any abort removes. It commits only if this witness is still there.

func (a *Attempt) needsWitness() bool {
	return a.pool.Engine().SavepointsHideAborts && !a.options.ReadOnly && !a.pool.IsConfined()
}

// placeWitness makes the witness savepoint. It must run before the transaction takes a
// lock, since from then on the cluster can abort the transaction.
func placeWitness(ctx context.Context, root *Scope) error {
	if !root.attempt.needsWitness() {
		return nil
	}
	return engine.ExecAll(ctx, root, engine.PlaceWitnessSQL...)
}

// askWitness fails if the cluster has aborted the transaction. It runs just before
// COMMIT, which itself reports any later abort.
func (a *Attempt) askWitness() error {
	if !a.needsWitness() {
		return nil
	}
	err := a.root.tidy(backend.Statement{Text: engine.AskWitnessSQL})
	// A missing savepoint is not an abort. After an abort the server still knows the savepoint's
	// name, and it forgets the name only when the transaction ends in some other way.
	if err == nil || engine.Has(err, engine.MissingSavepoint) {
		return nil
	}
	a.Lose(err)
	return sqlock.Classify(err)
}
