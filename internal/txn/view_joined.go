package txn

import (
	"context"

	"github.com/sqlock/sqlock/internal/engine"
)

// A callersView is about the statements of a joined transaction that sqlock has not seen.
type callersView struct {
	asked bool
	// selects is what the session's count of SELECTs would be if the caller had sent no more.
	selects int64
}

// catchUpWithCaller finds out whether the caller has begun a snapshot in its own transaction, before Join or since.
func (a *Attempt) catchUpWithCaller(ctx context.Context, db engine.Querier) (err error) {
	v := &a.view
	if !a.tx.Adopted() || v.begun {
		return nil
	}
	if !v.caller.asked {
		if v.begun, err = engine.HasUsedTables(ctx, db); err != nil || v.begun {
			return err
		}
	}
	selects, err := engine.CountSelects(ctx, db)
	v.begun = selects < 0 || v.caller.asked && selects != v.caller.selects
	v.caller = callersView{asked: true, selects: selects}
	return err
}

// countSelects keeps up with the SELECTs that have gone through sqlock.
func (a *Attempt) countSelects(r request) {
	for _, statement := range r.flight {
		if a.view.caller.asked && a.pool.Engine().IsSelect(statement.Text) {
			a.view.caller.selects++
		}
	}
}
